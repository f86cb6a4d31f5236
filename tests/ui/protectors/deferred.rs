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

#[repr(C)]
struct Meter(u32, std::cell::Cell<u32>);

#[inline(never)]
fn inspect(meter: *const Meter) {
    black_box(unsafe { &*meter });
}

/// The flag is in the same allocation, so reading it wakes `limit` alone.
#[inline(always)]
fn reset(limit: &mut u32, meter: *const Meter, inspects: *const bool) {
    if unsafe { *inspects } {
        inspect(meter);
    }
    *limit = 0; //~[older_reference_wakes_later] ERROR: another pointer has read
}

#[inline(never)]
fn service(meter: *mut Meter, limit: *mut u32, inspects: *const bool) {
    let view = unsafe { &*meter };
    reset(unsafe { &mut *limit }, view, inspects);
}

fn service_a_panel(inspects: bool) {
    let mut panel = (Meter(5, 0.into()), inspects);
    let meter = &raw mut panel.0;
    service(black_box(meter), black_box(meter.cast()), black_box(&raw const panel.1));
    assert_eq!(panel.0.0, 0);
}

fn older_reference_wakes_later() {
    service_a_panel(true);
}

fn older_reference_is_not_used_again() {
    service_a_panel(false);
}

cases![
    protector_ended_before_the_waking,
    written_before_the_waking,
    parent_wakes_with_its_child,
    older_reference_wakes_later,
    older_reference_is_not_used_again,
];
