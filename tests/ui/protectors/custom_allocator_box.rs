//! A box is retagged whatever its allocator.
#![feature(allocator_api)]

include!("../../support/cases.rs");

use std::alloc::{AllocError, Allocator, Layout, System};
use std::marker::PhantomPinned;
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

fn written_under_an_argument() {
    #[inline(never)]
    fn consume(_held: Box<u64, System>, alias: *mut u64) {
        unsafe { *alias = 1 }; //~[written_under_an_argument] ERROR: running call
    }
    let (raw, allocator) = Box::into_raw_with_allocator(Box::new_in(0, System));
    consume(unsafe { Box::from_raw_in(raw, allocator) }, raw);
}

fn used_properly() {
    fn grow<A: Allocator>(mut number: Box<u64, A>) -> Box<u64, A> {
        *number += 1;
        number
    }
    let (allocator, mut total) = (System, 0);
    for start in 0..3 {
        let mut number = grow(Box::new_in(start, &allocator));
        number = grow(number);
        let (raw, allocator) = Box::into_raw_with_allocator(number);
        unsafe { *raw += 1 };
        total += *unsafe { Box::from_raw_in(raw, allocator) };
    }
    assert_eq!(total, 12);
}

fn pinned_contents_may_be_aliased() {
    let (raw, _) = Box::into_raw_with_allocator(Box::new_in((0, PhantomPinned), System));
    let held = unsafe { Box::from_raw_in(raw, System) };
    unsafe { (*raw).0 = 1 };
    assert_eq!(held.0, 1);
}

fn memory_is_reused_during_the_call() {
    struct OnePlace(*mut u64);
    unsafe impl Allocator for &OnePlace {
        fn allocate(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
            Ok(NonNull::slice_from_raw_parts(NonNull::new(self.0.cast()).unwrap(), 8))
        }
        unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}
    }
    #[inline(never)]
    fn next<'a>(old: Box<u64, &'a OnePlace>, pool: &'a OnePlace) -> Box<u64, &'a OnePlace> {
        let value = *old;
        drop(old);
        Box::new_in(value + 1, pool)
    }
    let pool = OnePlace(Box::into_raw(Box::new(0)));
    assert_eq!(*next(Box::new_in(1, &pool), &pool), 2);
}

cases![
    memory_is_reused_during_the_call,
    header_reached_through_box,
    written_under_an_argument,
    used_properly,
    pinned_contents_may_be_aliased,
];
