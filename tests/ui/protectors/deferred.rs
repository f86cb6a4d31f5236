//! References that get their nodes late, on a rare path, must be as if they had had them all along.

include!("../../support/cases.rs");

use std::hint::black_box;

static mut KEPT: *mut u32 = std::ptr::null_mut();

#[inline(always)]
fn as_pointer(value: &mut u32) -> *mut u32 {
    value
}

#[inline(never)]
fn keep_after_the_call(owner: *mut u32, keeps: bool) {
    let pointer = as_pointer(unsafe { &mut *owner });
    if keeps {
        unsafe { KEPT = pointer };
        unsafe { *owner = 2 };
    }
}

fn protector_ended_before_the_waking() {
    let owner = Box::into_raw(Box::new(0));
    keep_after_the_call(owner, black_box(true));
    assert_eq!(unsafe { *owner }, 2);
}

#[inline(never)]
fn write_then_read(value: &mut u32, other: *const u32) -> u32 {
    *value = 1;
    unsafe { *other } //~[written_before_the_waking] ERROR: a running call holds
}

fn written_before_the_waking() {
    let owner = Box::into_raw(Box::new(0));
    black_box(write_then_read(unsafe { &mut *owner }, owner));
}

#[inline(never)]
fn keep_a_view(pair: &mut [u32; 2], second: *mut u32, keeps: bool) {
    let view = &pair[0];
    if keeps {
        unsafe { KEPT = (view as *const u32).cast_mut() };
        unsafe { *second = 1 }; //~[parent_wakes_with_its_child] ERROR: a running call holds
    }
}

fn parent_wakes_with_its_child() {
    let owner = Box::into_raw(Box::new([0; 2]));
    keep_a_view(unsafe { &mut *owner }, owner.cast::<u32>().wrapping_add(1), black_box(true));
}

cases![protector_ended_before_the_waking, written_before_the_waking, parent_wakes_with_its_child];
