//! What a call's reference arguments still allow.

include!("../../support/cases.rs");

use std::alloc::{Layout, dealloc};
use std::cell::Cell;

/// Covers protect-2.
fn foreign_write_to_shared_cell() {
    fn watch(flag: &Cell<u32>, alias: *mut u32) -> u32 {
        let before = flag.get();
        unsafe { *alias = 5 };
        before + flag.get()
    }
    let mut flag = Cell::new(1);
    let raw = &raw mut flag;
    assert_eq!(watch(unsafe { &*raw }, raw.cast()), 6);
}

/// Covers protect-3: a mutable reference.
fn foreign_read_of_mutable() {
    fn compare(balance: &mut u32, alias: *const u32) -> bool {
        unsafe { *alias == *balance }
    }
    let mut balance = 1;
    let raw = &raw mut balance;
    assert!(compare(unsafe { &mut *raw }, raw));
}

/// Covers protect-3: a box.
fn foreign_read_of_box() {
    fn compare(balance: Box<u32>, alias: *const u32) -> Box<u32> {
        assert_eq!(unsafe { *alias }, *balance);
        balance
    }
    let raw = Box::into_raw(Box::new(1));
    assert_eq!(*compare(unsafe { Box::from_raw(raw) }, raw), 1);
}

/// Covers protect-7.
fn disjoint_arguments() {
    fn exchange(front: &mut [u8; 3], back: &mut [u8; 2]) {
        front[2] += back[0];
        back[0] += front[2];
        front[2] += back[0];
    }
    let mut bytes = [1u8; 5];
    let start = bytes.as_mut_ptr();
    unsafe { exchange(&mut *start.cast(), &mut *start.add(3).cast()) };
    assert_eq!(bytes, [1, 1, 5, 3, 1]);
}

/// Covers protect-8.
fn foreign_write_outside_argument() {
    fn fill(first: &mut u32, last: &u32, middle: *mut u32) {
        unsafe { *middle = *last };
        *first = *last;
    }
    let mut row = [1u32, 2, 3];
    let start = row.as_mut_ptr();
    unsafe { fill(&mut *start, &*start.add(2), start.add(1)) };
    assert_eq!(row, [3, 3, 3]);
}

/// Covers protect-10.
fn invalidated_after_return() {
    fn deposit(balance: &mut u32) -> *mut u32 {
        *balance += 1;
        balance
    }
    let mut balance = 1;
    let _stale = deposit(&mut balance);
    balance *= 10;
    assert_eq!(balance, 20);
}

/// Covers protect-11.
fn returned_activated_reborrow() {
    fn open(balance: &mut u32) -> &mut u32 {
        let account = &mut *balance;
        *account = 1;
        account
    }
    let mut balance = 0;
    *open(&mut balance) += 1;
    assert_eq!(balance, 2);
}

/// Covers protect-15.
fn free_through_cell_argument() {
    fn release(count: &Cell<u32>) -> u32 {
        let last = count.get();
        unsafe { dealloc(count.as_ptr().cast(), Layout::new::<u32>()) };
        last
    }
    assert_eq!(release(Box::leak(Box::new(Cell::new(1)))), 1);
}

/// Covers protect-18.
fn free_beside_empty_argument() {
    fn release(_marker: &mut (), block: *mut u64) -> u64 {
        *unsafe { Box::from_raw(block) }
    }
    let block = Box::into_raw(Box::new(4u64));
    assert_eq!(release(unsafe { &mut *block.cast() }, block), 4);
}

/// A box argument may be freed through itself.
fn free_box_argument() {
    fn consume(mut parcel: Box<u32>) -> u32 {
        *parcel += 1;
        let weight = *parcel;
        drop(parcel);
        weight
    }
    assert_eq!(consume(Box::new(1)), 2);
}

/// A foreign read blocks writes only until the call returns.
fn conflict_ends_with_the_call() {
    fn compare(balance: &mut u32, alias: *const u32) -> &mut u32 {
        observe(unsafe { *alias });
        balance
    }
    let mut balance = 1;
    let raw = &raw mut balance;
    *compare(unsafe { &mut *raw }, raw) = 2;
    assert_eq!(balance, 2);
}

cases![
    foreign_write_to_shared_cell,
    foreign_read_of_mutable,
    foreign_read_of_box,
    disjoint_arguments,
    foreign_write_outside_argument,
    invalidated_after_return,
    returned_activated_reborrow,
    free_through_cell_argument,
    free_beside_empty_argument,
    free_box_argument,
    conflict_ends_with_the_call,
];
