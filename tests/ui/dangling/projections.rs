//! Raw pointers to a field of something that has gone, or is too small, when they are never used.

include!("../../support/cases.rs");

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::hint::black_box;

#[repr(C)]
struct Header {
    kind: u32,
    flags: u32,
    length: u32,
}

/// Covers dangling-3: the pointer is a reference.
fn through_a_dangling_reference() {
    let block = unsafe { alloc_zeroed(Layout::new::<Header>()) };
    let header = unsafe { &*block.cast::<Header>() };
    unsafe { dealloc(block, Layout::new::<Header>()) };
    black_box(&raw const header.flags); //~ ERROR: use after free
}

fn past_a_reference() {
    let kind: &u32 = Box::leak(Box::new(0));
    let header = &raw const *kind as *const Header;
    black_box(unsafe { &raw const (*header).length }); //~ ERROR: out-of-bounds
}

fn past_a_local() {
    let kind = 0u32;
    let header = &raw const kind as *const Header;
    black_box(unsafe { &raw const (*header).length }); //~ ERROR: out-of-bounds
}

fn into_a_local_after_its_scope() {
    let header = {
        let local = Header { kind: 0, flags: 0, length: 0 };
        &raw const local
    };
    black_box(unsafe { &raw const (*header).flags }); //~ ERROR: use after scope
}

fn to_the_end_of_a_local() {
    let kind = 0u32;
    let header = &raw const kind as *const Header;
    assert_eq!(unsafe { &raw const (*header).flags }.addr() - header.addr(), 4);
}

cases![
    through_a_dangling_reference,
    past_a_reference,
    past_a_local,
    into_a_local_after_its_scope,
    to_the_end_of_a_local,
];
