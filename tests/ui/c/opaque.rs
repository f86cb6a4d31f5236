//! A reference to a type with no size stands for an object of C's.
//@ checked: auxiliary/opaque.c

include!("../../support/cases.rs");

use std::cell::UnsafeCell;

#[repr(C)]
struct Value([u8; 0]);

unsafe extern "C" {
    safe fn value_new() -> *mut Value;
    fn value_get(value: *mut Value) -> i32;
}

fn reference_to_plain_marker() {
    let value: &Value = unsafe { &*value_new() };
    observe(unsafe { value_get(std::ptr::from_ref(value).cast_mut()) });
}

fn reference_to_marker_in_a_cell() {
    let value: &UnsafeCell<Value> = unsafe { &*value_new().cast() };
    assert_eq!(unsafe { value_get(value.get()) }, 0);
}

cases![reference_to_plain_marker, reference_to_marker_in_a_cell];
