//! Wildcards that may stand for a pointer which bsan does not know, or for none at all.

include!("../../support/cases.rs");

use std::mem::MaybeUninit;

const SIZE: usize = 4096;

/// A copy by single bytes, which leaves the provenance unknown.
#[inline(never)]
fn copy_unseen(pointer: *mut u8) -> *mut u8 {
    let mut copy = MaybeUninit::<*mut u8>::uninit();
    let (from, to) = ((&raw const pointer).cast::<MaybeUninit<u8>>(), copy.as_mut_ptr());
    for index in 0..size_of::<*mut u8>() {
        unsafe { to.cast::<MaybeUninit<u8>>().add(index).write_volatile(from.add(index).read_volatile()) };
    }
    unsafe { copy.assume_init() }
}

#[inline(never)]
fn expose(pointer: *const u8) -> usize {
    pointer.expose_provenance()
}

#[inline(never)]
fn write_at(address: usize) {
    unsafe { *(address as *mut u8) = 1 };
}

fn new_block() -> *mut u8 {
    Box::into_raw(Box::new([0u8; SIZE])).cast()
}

fn unknown_pointer_is_exposed_last() {
    let owner = new_block();
    expose(unsafe { &*owner });
    write_at(expose(copy_unseen(owner)) + SIZE / 2);
}

fn unknown_pointer_is_exposed_first() {
    let owner = new_block();
    let address = expose(copy_unseen(owner));
    expose(unsafe { &*owner });
    write_at(address + SIZE / 2);
}

/// The compiler folds the second cast away.
fn address_of_a_static() {
    static mut FLAG: u8 = 0;
    expose(unsafe { &*&raw const FLAG });
    write_at(&raw mut FLAG as usize);
}

fn empty_reference_to_a_freed_block() {
    #[inline(never)]
    fn keep(nothing: &()) {
        std::hint::black_box(nothing);
    }
    let block = Box::new(0u8);
    let address = expose(&*block);
    drop(block);
    keep(unsafe { &*(address as *const ()) });
}

cases![
    unknown_pointer_is_exposed_last,
    unknown_pointer_is_exposed_first,
    address_of_a_static,
    empty_reference_to_a_freed_block,
];
