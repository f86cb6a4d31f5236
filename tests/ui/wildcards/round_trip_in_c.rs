//! C aligns a pointer by way of an integer. The result may stand for any pointer that was exposed.
//@ checked: auxiliary/launder.c

include!("../../support/cases.rs");

use std::hint::black_box;

unsafe extern "C" {
    fn set_through_an_integer(place: *const u64, value: u64);
}

fn a_writable_pointer_was_exposed() {
    let mut level = 1u64;
    let raw = &raw mut level;
    black_box(raw.expose_provenance());
    unsafe { set_through_an_integer(black_box(&*raw), 2) };
    assert_eq!(level, 2);
}

fn only_the_shared_one_was() {
    let mut level = 1u64;
    let raw = &raw mut level;
    unsafe { set_through_an_integer(black_box(&*raw), 2) };
}

cases![a_writable_pointer_was_exposed, only_the_shared_one_was];
