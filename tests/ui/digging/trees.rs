// The trees that reports draw. Their output is what is tested.
include!("../../support/cases.rs");

use std::cell::Cell;

#[path = "../../../annotations/src/lib.rs"]
mod bsan;

/// Keeps a reference from being simplified away.
#[inline(never)]
fn keep<T>(pointer: *const T) -> *mut T {
    pointer.cast_mut()
}

fn siblings() {
    let mut total = 0u32;
    let base = &raw mut total;
    let first = keep(unsafe { &mut *base } as *mut u32);
    let second = keep(unsafe { &mut *base } as *mut u32);
    unsafe { *second = 1 };
    observe(unsafe { *first }); //~ ERROR: invalidated
}

fn only_a_later_byte_is_invalid() {
    let mut bytes = [0u8; 200];
    let view = keep(&bytes);
    bytes[150] = 1;
    observe(unsafe { *view }); //~ ERROR: invalidated
}

fn frozen_by_a_reborrow() {
    let mut level = 0u8;
    let writer = keep(&mut level as *mut u8);
    unsafe { *writer = 1 };
    let reader = keep(&level);
    unsafe { *writer = 2 }; //~ ERROR: read-only
    observe(reader);
}

fn held_by_a_call() {
    #[inline(never)]
    fn hold(_pair: &(Cell<u32>, u32), other: *mut u64) {
        unsafe { other.write_unaligned(0) }; //~[held_by_a_call] ERROR: running call
    }
    let mut pair = (Cell::new(1), 2);
    let raw = &raw mut pair;
    hold(unsafe { &*raw }, raw.cast());
}

fn long_chain() {
    #[inline(never)]
    fn descend(cursor: &mut u8, depth: u32) -> *mut u8 {
        let next = keep(&mut *cursor as *mut u8);
        if depth == 0 { next } else { descend(unsafe { &mut *next }, depth - 1) }
    }
    let mut cell = 0;
    let deep = descend(&mut cell, 6);
    cell = 1;
    observe(unsafe { *deep }); //~ ERROR: invalidated
}

fn through_integers() {
    let mut total = 0u32;
    let base = &raw mut total;
    let first = unsafe { &mut *base } as *mut u32 as usize;
    let second = unsafe { &mut *base } as *mut u32 as usize;
    unsafe { *(second as *mut u32) += 1 };
    total = 2;
    observe(unsafe { *(first as *const u32) }); //~ ERROR: no exposed pointer allows
}

fn printed_on_request() {
    let mut counter = Cell::new(0u8);
    let early = keep(&mut counter as *mut Cell<u8>);
    let shared = keep(&counter);
    let unique = keep(&mut counter as *mut Cell<u8>);
    unsafe { *unique.cast::<u8>() = 1 };
    bsan::print_tree(shared.cast());
    observe((early, unique));
}

fn printed_without_a_tree() {
    let dangling = keep(Box::into_raw(Box::new(0u8)));
    drop(unsafe { Box::from_raw(dangling) });
    bsan::print_tree(dangling);
    bsan::print_tree(std::ptr::without_provenance(1 << 20));
    bsan::print_tree(std::ptr::with_exposed_provenance(1 << 20));
}

cases![
    siblings,
    only_a_later_byte_is_invalid,
    frozen_by_a_reborrow,
    held_by_a_call,
    long_chain,
    through_integers,
    printed_on_request,
    printed_without_a_tree,
];
