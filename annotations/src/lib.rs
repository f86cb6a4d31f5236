//! Tells bsan what it cannot see for itself: the blocks of a pool or an arena, and the contracts of
//! raw pointers. It is `bsan.h` for Rust.
//!
//! In a build that bsan does not check, every function returns its pointer and does nothing.
//!
//! A result has the address of its argument, but other rights. Use it in the argument's place. A null
//! pointer is returned as it is.
//!
//! ```
//! let mut pool = [0u8; 64];
//! let start = pool.as_mut_ptr();
//! let block = bsan::block_begin(start, 16);
//! assert_eq!(block, start);
//! unsafe { block.write(7) };
//! bsan::block_end(block);
//! assert_eq!(pool[0], 7);
//! ```

#![no_std]

/// Whether this build is checked.
pub const ENABLED: bool = cfg!(bsan);

/// A checked build calls the runtime with nothing in between, so that reports name the caller's line.
macro_rules! functions {
    ($($(#[$doc:meta])* fn $name:ident $parameters:tt $(-> $result:ty)? $inert:block)*) => {$(
        #[cfg(bsan)]
        checked!($(#[$doc])* $name $parameters $(-> $result)?);

        $(#[$doc])*
        #[cfg(not(bsan))]
        #[inline(always)]
        #[allow(unused_variables)]
        pub extern "C" fn $name $parameters $(-> $result)? $inert
    )*};
}

/// Apart, because older compilers cannot parse it.
#[cfg(bsan)]
macro_rules! checked {
    ($(#[$doc:meta])* $name:ident $($signature:tt)*) => {
        unsafe extern "C" {
            $(#[$doc])*
            #[link_name = concat!("__bsan_", stringify!($name))]
            pub safe fn $name $($signature)*;
        }
    };
}

functions! {
    /// Makes these bytes of a pool an allocation of their own, and returns the pointer to hand out.
    #[must_use]
    fn block_begin(start: *mut u8, size: usize) -> *mut u8 { start }

    /// Ends a block. Returns a pointer with the pool's rights, for the allocator's own bookkeeping.
    fn block_end(block: *mut u8) -> *mut u8 { block }

    /// Ends every block that starts in these bytes of a pool, as when an arena is reset.
    fn blocks_end(start: *mut u8, size: usize) {}

    /// Until the borrow ends, nothing may change or free these bytes. The result may only read them.
    #[must_use]
    fn borrow_shared(start: *const u8, size: usize) -> *const u8 { start }

    /// Until the borrow ends, only the result may read or write these bytes, and nothing may free them.
    #[must_use]
    fn borrow_unique(start: *mut u8, size: usize) -> *mut u8 { start }

    /// Ends a borrow, and with it every pointer that came from it.
    fn borrow_end(borrow: *const u8) {}

    /// Gives a pointer into a block or a borrow the rights of the pointer that it was declared through.
    #[must_use]
    fn outer_pointer(pointer: *const u8) -> *mut u8 { pointer.cast_mut() }

    /// Draws the borrow tree of the pointer's allocation on standard error.
    fn print_tree(pointer: *const u8) {}
}
