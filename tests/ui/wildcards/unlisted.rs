//! Addresses outside every exposed allocation, where one has been before.
//@ unchecked: auxiliary/frames.c
include!("../../support/cases.rs");

use std::alloc::{Layout, dealloc};

unsafe extern "C" {
    safe fn each_local(visit: extern "C" fn(usize));
    safe fn address_of_new_block() -> usize;
}

#[inline(never)]
fn address_of_ended_locals() -> usize {
    let locals = [7u32; 1024];
    &raw const locals[1000] as usize
}

fn address_of_freed_block() -> usize {
    let block = Box::new(7u32);
    &raw const *block as usize
}

fn unchecked_frame_takes_the_place() {
    extern "C" fn fill(address: usize) {
        unsafe { *(address as *mut u32) = 1 };
    }
    observe(address_of_ended_locals());
    each_local(fill);
}

fn unchecked_block_takes_the_place() {
    observe(address_of_freed_block());
    assert_eq!(unsafe { *(address_of_new_block() as *const u32) }, 9);
}

fn exposed_block_takes_the_place() {
    for round in 0..100 {
        let mut block = Box::new(0u32);
        let address = &raw mut *block as usize;
        unsafe { *(address as *mut u32) = round };
        assert_eq!(*block, round);
    }
}

fn local_of_a_call_that_returned() {
    let address = address_of_ended_locals();
    observe(unsafe { *(address as *const u32) }); //~ ERROR: use after scope
}

fn second_free() {
    let address = address_of_freed_block();
    unsafe { dealloc(address as *mut u8, Layout::new::<u32>()) }; //~ ERROR: double free
}

cases![
    unchecked_frame_takes_the_place,
    unchecked_block_takes_the_place,
    exposed_block_takes_the_place,
    local_of_a_call_that_returned,
    second_free,
];
