//! The functions that checked code, the wrapper and the core call in one another.

use crate::checks::binding::Shape;
use crate::checks::{Claim, Rule, Switches};
use crate::signature::{entry_points, passed};
use crate::{CellLayout, Deferred, Provenance, RetagInfo, Site};

/// The allocator that a heap block belongs to.
#[repr(u8)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// The `malloc` family, called by checked code.
    Malloc,
    /// The `malloc` family, called by unchecked code. It matches every family.
    Unchecked,
    Rust,
    New,
    NewArray,
}

/// A request to an allocator. An alignment of zero means that size and alignment were not given.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub size: usize,
    pub align: usize,
    pub family: Family,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Extent {
    pub start: usize,
    pub size: usize,
}

/// A live heap block. All zeros stands for none.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct HeapBlock {
    pub owner: Provenance,
    pub size: usize,
}

passed!(Pair: Extent, HeapBlock, Switches);

/// Flags for [`__bsan_global`].
pub mod global {
    pub const READ_ONLY: u64 = 1;
    pub const THREAD_LOCAL: u64 = 2;
    /// The size is not to be trusted: only a definition elsewhere makes this an allocation.
    pub const DECLARATION: u64 = 4;
    /// The linker may overlap it with other constants, so its address does not identify it.
    pub const ANONYMOUS: u64 = 8;
    /// Unchecked code can reach it by its name.
    pub const EXPORTED: u64 = 16;
}

/// Codes for [`__bsan_fault`].
pub mod fault {
    /// Control reached code that the compiler takes to be unreachable.
    pub const UNREACHABLE: u64 = 0;
}

/// Set in the environment of a program that hosts checked modules, with the runtime preloaded. There a
/// pointer of unknown provenance is checked by its address.
pub const HOSTED_VARIABLE: &str = "BSAN_HOSTED";
/// The bytes that follow each block of `malloc` in a hosted process, and belong to nothing.
pub const HOSTED_PADDING: usize = 16;

entry_points! {
    // The wrapper has a weak default for each, which does nothing and returns zeros, or its first
    // argument if it is marked `[echoing]`. The core ignores a call made while `Thread::busy` is set,
    // and keeps `errno`.
    core {
        /// Called once, before any other, with the regions mapped and the process's environment.
        unsafe fn __bsan_start(environment: *const *const core::ffi::c_char);
        /// Called before each `dlclose`.
        unsafe fn __bsan_unloading();
        /// Called by the constructor of each checked module.
        unsafe fn __bsan_module_loaded();
        /// Called as late in a thread's life as the wrapper can manage.
        unsafe fn __bsan_thread_end();
        unsafe fn __bsan_before_fork();
        unsafe fn __bsan_after_fork(in_child: bool);

        [preserving]
        unsafe fn __bsan_read(address: usize, size: usize, pointer: Provenance, site: *const Site);
        [preserving]
        unsafe fn __bsan_write(address: usize, size: usize, pointer: Provenance, site: *const Site);
        /// In-bounds arithmetic from one address to another.
        [preserving]
        unsafe fn __bsan_offset(from: usize, to: usize, pointer: Provenance, site: *const Site);
        unsafe fn __bsan_fault(code: u64, site: *const Site);

        /// `frame` is the address of the caller's return address, if the retag is protected.
        unsafe fn __bsan_retag(
            address: usize,
            size: usize,
            parent: Provenance,
            site: *const Site,
            info: RetagInfo,
            frame: usize,
            cells: *const CellLayout,
        ) -> Provenance;
        /// Makes the nodes of a retag and of its deferred ancestors, unless they are awake already.
        [preserving]
        unsafe fn __bsan_wake(retag: *mut Deferred, frame: usize);
        /// Ends the protectors of `scope` and of everything inside it.
        [preserving]
        unsafe fn __bsan_leave(frame: usize, scope: u32, site: *const Site);
        /// Control came back into `scope` by unwinding or `longjmp`: ends the protectors inside it, and
        /// the stack slots below `stack_pointer`. Returns whether that is on a coroutine's stack or a
        /// signal stack, where nothing ends.
        unsafe fn __bsan_caught(frame: usize, scope: u32, stack_pointer: usize) -> bool;
        /// These bytes have become a coroutine's stack.
        unsafe fn __bsan_stack_made(start: usize, size: usize);
        /// The thread is about to leave the stack that it is on, with all its words above this address.
        unsafe fn __bsan_stack_left(stack_pointer: usize);

        unsafe fn __bsan_slot_begin(address: usize, size: usize, site: *const Site) -> Provenance;
        /// Does nothing if the slot has ended already.
        unsafe fn __bsan_slot_end(slot: Provenance, site: *const Site);
        unsafe fn __bsan_global(address: usize, size: usize, flags: u64, site: *const Site) -> Provenance;

        /// Checks that an allocator may be given this request at all.
        unsafe fn __bsan_heap_request(request: &Request, site: *const Site);
        unsafe fn __bsan_heap_begin(address: usize, request: &Request, site: *const Site) -> Provenance;
        /// Checks the pointer and ends its block. If its provenance is unknown, the block that starts
        /// at `address` ends, if there is one. Returns the size of what has ended.
        unsafe fn __bsan_heap_end(
            address: usize,
            pointer: Provenance,
            request: &Request,
            site: *const Site,
        ) -> usize;
        /// Makes the checks of [`__bsan_heap_end`], for a reallocation that may yet fail. Returns the
        /// block that it would end.
        unsafe fn __bsan_heap_check(
            address: usize,
            pointer: Provenance,
            request: &Request,
            site: *const Site,
        ) -> HeapBlock;
        /// Ends a block that [`__bsan_heap_check`] returned and that has been reallocated. Its address may
        /// be another's by now.
        unsafe fn __bsan_heap_retire(owner: Provenance, site: *const Site);
        /// In a [hosted](HOSTED_VARIABLE) process, takes a block of `malloc` that has been
        /// freed, unless the address is zero. Returns one that may go back to the allocator, or zero.
        [echoing]
        unsafe fn __bsan_quarantine(address: usize) -> usize;
        /// These bytes are gone, whatever allocations lay in them. So are the statics, if it was a library.
        unsafe fn __bsan_unmapped(start: usize, size: usize, was_library: bool);

        [preserving]
        unsafe fn __bsan_expose(address: usize, pointer: Provenance);
        /// The provenance of a pointer that C has cast back from an integer that it made of this one.
        unsafe fn __bsan_cast_back(pointer: Provenance) -> Provenance;
        /// Notes that the function at an address is unchecked, and is being given a pointer.
        unsafe fn __bsan_given_to(callee: usize);
        /// Notes that unchecked code has seen the pointer. Returns the bytes that it may have written,
        /// which are none if the allocation is unknown or the pointer is read-only.
        unsafe fn __bsan_escape(address: usize, pointer: Provenance) -> Extent;
        /// Notes that a pointer was stored at an address, through a `place` that names no node. Unless
        /// that is a wildcard into an allocation, the memory may be unchecked code's own.
        unsafe fn __bsan_publish(pointer: Provenance, address: usize, place: Provenance);

        /// Brackets a signal handler that has interrupted the core, unless that never goes back.
        safe fn __bsan_interrupted(has_begun: bool);
        /// The thread will run unchecked. The core stops trusting what it would have been told.
        safe fn __bsan_goes_unchecked();

        // These stand behind `bsan.h`. They accept any address with any word.
        safe fn __bsan_declare_block(address: usize, size: usize, pool: Provenance) -> Provenance;
        safe fn __bsan_declare_borrow(
            address: usize,
            size: usize,
            lender: Provenance,
            is_unique: bool,
        ) -> Provenance;
        safe fn __bsan_declare_end(address: usize, word: Provenance, is_borrow: bool) -> Provenance;
        safe fn __bsan_declare_reset(address: usize, size: usize, pool: Provenance);
        safe fn __bsan_declare_vacant(address: usize, size: usize, place: Provenance);
        safe fn __bsan_find_outer(word: Provenance) -> Provenance;
        safe fn __bsan_show_tree(address: usize, word: Provenance);
        safe fn __bsan_print_backtrace();
        safe fn __bsan_on_report(callback: extern "C" fn());

        /// Returns what the options ask of the wrapper. It is called again for each module.
        safe fn __bsan_switches() -> Switches;
        /// An address is null or lacks the alignment that is claimed for it.
        [preserving]
        unsafe fn __bsan_misaligned(address: usize, claim: Claim, site: *const Site);
        /// A value breaks its rule, or has bytes that were never written: those with a bit in `marks`.
        /// It was read at `address`, unless that is zero. `origin` is an [`crate::checks::Origin`].
        unsafe fn __bsan_bad_value(
            address: usize,
            value: u64,
            rule: &Rule,
            origin: u64,
            site: *const Site,
            marks: u64,
        );
        /// `promise` indexes [`crate::checks::Promise::ALL`].
        [preserving]
        unsafe fn __bsan_broken(promise: u64, site: *const Site);
        /// The standard library has found its precondition broken, and is about to abort with this text.
        unsafe fn __bsan_precondition(text: *const u8, length: usize, site: *const Site);
        /// A copy that must not overlap does: it writes at `to`, and reads at `from`.
        [preserving]
        unsafe fn __bsan_overlap(to: usize, from: usize, shared: usize, site: *const Site);
        /// The distance from one pointer to another is being taken.
        unsafe fn __bsan_distance(from: usize, to: usize, pointer: Provenance, site: *const Site);
        /// A call is about to reach a function that has a [`crate::checks::binding::Shape`] of its own.
        unsafe fn __bsan_binding(callee: usize, call: &Shape, site: *const Site);
        /// With [`Switches::finds_leaks`], follows [`__bsan_heap_begin`].
        safe fn __bsan_block_made(address: usize, owner: Provenance);
    }

    wrapper {
        /// Maps the regions and starts the core, the first time that it is called. Each checked module
        /// calls it from a constructor.
        unsafe fn __bsan_init();
        /// Brackets an ifunc resolver, which may call checked code while the loader is still relocating.
        unsafe fn __bsan_resolving(has_begun: bool);
        /// Fills in the calling thread's stack bounds, sets the cards of its stack and arranges for its
        /// end to be noticed. Does nothing the second time. May be called while `Thread::busy` is set.
        unsafe fn __bsan_thread_begin();
        /// Sets [`crate::NodeHeader::seen`] for each word in shadow memory outside the threads' stacks,
        /// while other threads run. Returns how many slots it looked at.
        unsafe fn __bsan_mark_shadow() -> usize;

        /// Follows a store of a word to shadow memory, if the card or the node's mark was clear, or if
        /// `place`, the provenance of the address, names no node.
        [preserving]
        unsafe fn __bsan_stored(address: usize, pointer: Provenance, place: Provenance);
        /// Follows a `memmove` of these bytes: moves the provenance stored in them. `place` is the
        /// provenance of `to`.
        unsafe fn __bsan_copy(to: usize, from: usize, size: usize, place: Provenance);
        /// [`__bsan_retag`], for the pointer that is stored at an address, which then has the new word.
        unsafe fn __bsan_retag_stored(
            address: usize,
            site: *const Site,
            info: RetagInfo,
            frame: usize,
            size: usize,
            cells: *const CellLayout,
        );
        /// Forgets the provenance stored in these bytes, which must be readable.
        [preserving]
        unsafe fn __bsan_clear(address: usize, size: usize);
        /// Goes before and after a call of unchecked code, once for each pointer that it is given.
        unsafe fn __bsan_forget(address: usize, pointer: Provenance);
        /// Likewise, for a pointer that is returned to unchecked code.
        unsafe fn __bsan_forget_result(address: usize, pointer: Provenance);
        /// Likewise, for the pointers in a struct that is passed or returned by value in memory.
        unsafe fn __bsan_forget_copied(address: usize, size: usize);
        /// Follows unwinding or `longjmp`: calls [`__bsan_caught`] and clears the dead stack's shadow.
        unsafe fn __bsan_landed(frame: usize, scope: u32, stack_pointer: usize);
        /// Follows `va_start`: gives the unnamed arguments their provenance. `call` is a copy of the
        /// thread's block from the function's entry, and `believed` says whether it named the function.
        unsafe fn __bsan_va_start(list: *mut (), call: *const crate::Thread, believed: bool);
        /// Precedes each return of a function that has called [`__bsan_va_start`] with this copy.
        unsafe fn __bsan_va_leave(call: *const crate::Thread);
        /// Brackets an atomic operation and its shadow update. The result goes to the unlock.
        unsafe fn __bsan_atomic_lock(address: usize) -> usize;
        unsafe fn __bsan_atomic_unlock(token: usize);

        /// Called by the constructor of each module of Rust. Until then nothing is marked as unwritten.
        safe fn __bsan_rust_loaded();
        /// Fills these bytes of a stack slot, and marks them as never written.
        unsafe fn __bsan_unwritten(address: usize, size: usize);
        /// Takes the marks off these bytes.
        [preserving]
        safe fn __bsan_written(address: usize, size: usize);
        /// A bit for each of at most 64 bytes that was never written. They must be readable.
        unsafe fn __bsan_marks(address: usize, size: usize) -> u64;
        /// Follows the store of a value that had these marks.
        unsafe fn __bsan_carry_marks(address: usize, marks: u64);
        /// Precedes Rust's comparison of two ranges, each with the rule and origin of [`__bsan_loaded`].
        unsafe fn __bsan_compared(
            size: usize, site: *const Site,
            left: usize, left_rule: &Rule, left_origin: u64,
            right: usize, right_rule: &Rule, right_origin: u64
        );
        /// Looks closely at a value that has just been loaded. See [`__bsan_bad_value`].
        [preserving]
        unsafe fn __bsan_loaded(address: usize, value: u64, rule: &Rule, origin: u64, site: *const Site);
        /// [`__bsan_misaligned`], for an access that is reported only on request.
        [preserving]
        unsafe fn __bsan_tolerated(address: usize, size: usize, claim: Claim, site: *const Site);
    }
}

/// Inline fast paths reach the entries that are marked `[preserving]` through a stub with this suffix,
/// which follows LLVM's `preserve_mostcc`: it keeps every general register but `r11`.
pub const PRESERVING_SUFFIX: &str = "_preserving";
