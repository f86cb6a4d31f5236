//! Where heap blocks begin and end: `malloc`, Rust's global allocator and `operator new`.

mod cxx;
pub mod hosted;
mod malloc;
mod moving;
mod next;
mod rust;
mod scratch;

use core::ptr;

use bsan_abi::entry::{self, HeapBlock, Request};

pub use self::malloc::{adopt, allocate};
pub use self::next::find_allocator;
pub use self::scratch::Scratch;
use crate::pointer::Pointer;

#[inline(always)]
fn begin(address: usize, request: &Request) -> Pointer {
    if address == 0 {
        return Pointer::NULL;
    }
    // SAFETY: an allocator has just returned the block.
    let provenance = unsafe { entry::__bsan_heap_begin(address, request, ptr::null()) };
    Pointer { address, provenance }
}

#[inline(always)]
fn check_end(block: Pointer, request: &Request) -> HeapBlock {
    // SAFETY: the core accepts any pointer.
    unsafe { entry::__bsan_heap_check(block.address, block.provenance, request, ptr::null()) }
}

#[inline(always)]
fn retire(block: HeapBlock) {
    // SAFETY: the core accepts any word.
    unsafe { entry::__bsan_heap_retire(block.owner, ptr::null()) }
}

/// Returns the size of the block, or zero if there was none.
#[inline(always)]
fn end(block: Pointer, request: &Request) -> usize {
    // SAFETY: the core accepts any pointer.
    unsafe { entry::__bsan_heap_end(block.address, block.provenance, request, ptr::null()) }
}
