//@ cause: Only the ends of a large block are marked. Unchecked code may have written through an exposed
//@ cause: address. And registers carry no marks across a call. A short copy gives no shadow to a page that
//@ cause: has none, and a volatile or unaligned read states its type only for a word or less.
//@ checked: auxiliary/statuses.c

include!("../../support/cases.rs");

use std::hint::black_box;

#[repr(C)]
struct Status(i32, i32);

unsafe extern "C" {
    fn get_status() -> Status;
}

fn middle_of_a_large_block() {
    let bytes = Vec::<u8>::with_capacity(1 << 20);
    black_box(unsafe { *bytes.as_ptr().add(1 << 19) }); //~ ERROR: uninitialised memory
}

fn exposed_block() {
    let bytes = Vec::<u8>::with_capacity(8);
    black_box(bytes.as_ptr() as usize);
    black_box(unsafe { *bytes.as_ptr() }); //~ ERROR: uninitialised memory
}

fn returned_in_registers() {
    black_box(unsafe { get_status() }.1); //~ ERROR: uninitialised memory
}

fn short_copy_into_a_large_zeroed_block() {
    let (from, mut to) = (Box::<[u8; 3]>::new_uninit(), vec![[0u8; 3]; 1 << 20]);
    unsafe { black_box(from.as_ptr()).copy_to(black_box(&raw mut to[1 << 19]), 1) };
    black_box(to[1 << 19][0]); //~ ERROR: uninitialised memory
}

fn wide_volatile_read() {
    black_box(unsafe { Box::<u128>::new_uninit().as_ptr().read_volatile() }); //~ ERROR: uninitialised memory
}

cases![
    middle_of_a_large_block,
    exposed_block,
    returned_in_registers,
    short_copy_into_a_large_zeroed_block,
    wide_volatile_read,
];
