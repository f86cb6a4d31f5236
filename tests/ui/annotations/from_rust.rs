// The crate `bsan`, and Rust that calls C++ with declared borrows.
//@checked: auxiliary/sorter.cpp
include!("../../support/cases.rs");

#[path = "../../../annotations/src/lib.rs"]
mod bsan;

use std::cell::{Cell, UnsafeCell};

unsafe extern "C" {
    fn negate(items: *mut i32, count: usize, progress: extern "C" fn(*mut i32), context: *mut i32);
}

extern "C" fn count(calls: *mut i32) {
    unsafe { *calls += 1 }; //~[callback_touches_the_items] ERROR: a declared unique borrow holds
}

fn callback_keeps_out() {
    let (mut items, mut calls) = ([1, 2], 0);
    unsafe { negate(items.as_mut_ptr(), 2, count, &mut calls) };
    assert_eq!((items, calls, bsan::ENABLED), ([-1, -2], 2, true));
}

fn callback_touches_the_items() {
    let mut items = [1, 2];
    let raw = items.as_mut_ptr();
    unsafe { negate(raw, 2, count, raw) };
}

fn lent_from_shared() {
    let (items, mut calls) = (vec![1, 2], 0);
    unsafe { negate(items[..].as_ptr().cast_mut(), 2, count, &mut calls) };
}

#[derive(Default)]
struct Arena {
    words: UnsafeCell<[u64; 8]>,
    used: Cell<usize>,
}

impl Arena {
    fn add(&self, value: u64) -> &mut u64 {
        let index = self.used.replace(self.used.get() + 1);
        let slot = unsafe { &raw mut (*self.words.get())[index] };
        let block = bsan::block_begin(slot.cast(), size_of::<u64>()).cast::<u64>();
        unsafe { block.write(value) };
        unsafe { &mut *block }
    }

    fn reset(&mut self) {
        bsan::blocks_end(self.words.get().cast(), 8 * self.used.take());
    }
}

fn arena_reused() {
    let mut arena = Arena::default();
    for round in 0..20000 {
        let (first, second) = (arena.add(round), arena.add(1));
        *first += *second;
        assert_eq!(*first, round + 1);
        arena.reset();
    }
}

fn pointer_kept_over_a_reset() {
    let mut arena = Arena::default();
    let stale: *mut u64 = arena.add(1);
    arena.reset();
    arena.add(2);
    observe(unsafe { *stale }); //~ ERROR: use after free: read of a pool block
}

fn pointer_outlives_the_arena() {
    let stale: *mut u64 = Arena::default().add(1);
    observe(unsafe { *stale }); //~ ERROR: use after free: read of a pool block
}

cases![
    callback_keeps_out,
    callback_touches_the_items,
    lent_from_shared,
    arena_reused,
    pointer_kept_over_a_reset,
    pointer_outlives_the_arena,
];
