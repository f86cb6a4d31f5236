//@ cause: Only the ends of a large block are marked. Unchecked code may have written through an exposed
//@ cause: address. And registers carry no marks across a call.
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

cases![
    middle_of_a_large_block,
    exposed_block,
    returned_in_registers,
];
