//! Defences against stale provenance that only Rust's blocks and references need.
//@ unchecked: auxiliary/library.c

include!("../../support/cases.rs");

use std::hint::black_box;

unsafe extern "C" {
    fn put_in_a_new_block(flipped: usize) -> *mut *mut i32;
    fn remember_holder(holder: *mut *mut *mut i32);
    fn assign_behind_remembered(pointer: *mut i32);
    fn remember_inside(holder: &*mut *mut i32);
    fn assign_remembered(pointer: *mut i32);
    fn look_at(pointer: *const i32);
}

#[inline(never)]
fn put_box(place: &mut *mut i32) {
    *place = Box::into_raw(Box::new(0));
}

#[inline(never)]
fn put_reborrow(place: &mut *mut i32, value: &mut i32) {
    *place = value;
}

#[inline(never)]
fn put_view(place: *mut *mut i32, view: &i32) {
    unsafe { *place = (view as *const i32).cast_mut() };
}

fn freed_box_is_reused() {
    let mut block = Box::new([std::ptr::null_mut(); 13]);
    put_box(&mut block[4]);
    drop(unsafe { Box::from_raw(block[4]) });
    let flipped = black_box(!(Box::into_raw(Box::new(0)) as usize));
    drop(block);
    unsafe { **put_in_a_new_block(flipped) = 1 };
}

/// The stale word is a shared reference's, and the write is through its child.
fn stale_word_is_reborrowed() {
    let value = Box::into_raw(Box::new(0));
    let place = Box::into_raw(Box::new(std::ptr::null_mut()));
    let holder = Box::into_raw(Box::new(place));
    unsafe {
        remember_holder(holder);
        put_view(place, &*value);
        assign_behind_remembered(value);
        let mut child = std::ptr::null_mut();
        put_reborrow(&mut child, &mut **place);
        *child = 1;
        assert_eq!(*value, 1);
    }
}

/// The memory in which the library saw the place's address is gone by then.
fn place_was_shown_behind_a_shared_reference() {
    let value = Box::into_raw(Box::new(0));
    let place = Box::into_raw(Box::new(std::ptr::null_mut()));
    unsafe {
        let holder = Box::new(place);
        remember_inside(&holder);
        drop(holder);
        put_view(place, &*value);
        assign_remembered(value);
        **place = 1;
        assert_eq!(*value, 1);
    }
}

/// The library may not write through a shared reference, so what is stored there stays checked.
fn pointer_behind_a_shared_reference() {
    let place = Box::into_raw(Box::new(std::ptr::null_mut()));
    unsafe {
        put_box(&mut *place);
        look_at((&*place as *const *mut i32).cast());
        drop(Box::from_raw(*place));
        **place = 1; //~ ERROR: use after free
    }
}

cases![
    freed_box_is_reused,
    stale_word_is_reborrowed,
    place_was_shown_behind_a_shared_reference,
    pointer_behind_a_shared_reference,
];
