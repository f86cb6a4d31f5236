//! A box is retagged whatever its allocator.
//@ cause: rustc emits no retag for a `Box` with a custom allocator.
#![feature(allocator_api)]

include!("../../support/cases.rs");

use std::alloc::{AllocError, Allocator, Layout};
use std::ptr::NonNull;

#[repr(C)]
struct Slab {
    live: usize,
    item: usize,
}

struct SlabAllocator;

unsafe impl Allocator for SlabAllocator {
    fn allocate(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Err(AllocError)
    }

    unsafe fn deallocate(&self, item: NonNull<u8>, _: Layout) {
        let live = unsafe { item.cast::<usize>().as_ptr().sub(1) };
        unsafe { *live -= 1 }; //~[header_reached_through_box] ERROR: invalidated
    }
}

/// Covers protect-19.
fn header_reached_through_box() {
    let slab = Box::into_raw(Box::new(Slab { live: 0, item: 7 }));
    let item = unsafe { Box::from_raw_in(&raw mut (*slab).item, SlabAllocator) };
    unsafe { (*slab).live += 1 };
    drop(item);
}

cases![header_reached_through_box];
