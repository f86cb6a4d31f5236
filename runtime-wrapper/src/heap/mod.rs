//! Where heap blocks begin and end: `malloc`, Rust's global allocator and `operator new`.

mod cxx;
mod malloc;
mod moving;
mod rust;
mod scratch;

use core::ptr;

use bsan_abi::entry::{self, HeapBlock, Request};

pub use self::malloc::{adopt, allocate};
pub use self::scratch::Scratch;
use crate::pointer::Pointer;
use crate::{switches, values};

#[inline(always)]
fn begin(address: usize, request: &Request) -> Pointer {
    if address == 0 {
        return Pointer::NULL;
    }
    // SAFETY: an allocator has just returned the block.
    let provenance = unsafe { entry::__bsan_heap_begin(address, request, ptr::null()) };
    if switches::finds_leaks() {
        entry::__bsan_block_made(address, provenance);
    }
    Pointer { address, provenance }
}

/// [`begin`], for a block that holds nothing yet past its first `kept` bytes.
#[inline(always)]
fn begin_unwritten(address: usize, request: &Request, kept: usize) -> Pointer {
    let block = begin(address, request);
    // A thread that the core does not follow may not be one whose stores are seen.
    if block.provenance.names_node() && kept < request.size {
        // SAFETY: an allocator has just returned the block, and has promised nothing of these bytes.
        unsafe { values::begin_unwritten(address + kept, request.size - kept) };
    }
    block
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
