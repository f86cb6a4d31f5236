//! A reborrow keeps its address, so unchecked code often replaces a dead pointer with its twin.
//@ unchecked-library: auxiliary/library.c
//@ flags: -llibrary
include!("../../support/cases.rs");

use std::arch::{asm, naked_asm};

unsafe extern "C" {
    safe fn identity(pointer: *mut i32) -> *mut i32;
    safe fn assign(place: *mut *mut i32, pointer: *mut i32);
    safe fn assign_inside(holder: *mut *mut *mut i32, pointer: *mut i32);
    safe fn remember(place: *mut *mut i32);
    safe fn assign_remembered(pointer: *mut i32);
    safe fn call(callback: extern "C" fn(&mut i32), pointer: *mut i32);
}

#[unsafe(naked)]
extern "C" fn assign_in_assembly(place: *mut *mut i32, pointer: *mut i32) -> *mut i32 {
    naked_asm!("mov [rdi], rsi", "mov rax, rsi", "ret")
}

extern "C" fn increment(value: &mut i32) {
    *value += 1;
}

/// Has `replace` overwrite an invalidated pointer with a valid one, then uses the result.
fn replacing(replace: impl Fn(*mut *mut i32, *mut i32)) {
    let mut value = 0;
    let mut place: Box<*mut i32> = Box::new(&mut value);
    value = 1;
    replace(&mut *place, &mut value);
    unsafe { **place += 1 };
    assert_eq!(value, 2);
}

fn replaced_by_a_library() {
    replacing(|place, pointer| assign(place, pointer));
}

fn replaced_behind_another_pointer() {
    replacing(|mut place, pointer| assign_inside(&mut place, pointer));
}

fn replaced_behind_a_shared_reference() {
    replacing(|place, pointer| assign_inside(std::ptr::from_ref(&place).cast_mut(), pointer));
}

fn replaced_in_a_later_call() {
    let mut value = 0;
    let mut place = std::ptr::null_mut::<i32>();
    let place = &raw mut place;
    remember(place);
    unsafe { *place = &mut value };
    value = 1;
    assign_remembered(&mut value);
    unsafe { **place += 1 };
    assert_eq!(value, 2);
}

fn replaced_by_inline_assembly() {
    replacing(|place, pointer| unsafe { asm!("mov [{}], {}", in(reg) place, in(reg) pointer) });
}

fn replaced_by_a_naked_function() {
    replacing(|place, pointer| unsafe { *assign_in_assembly(place, pointer) = 1 });
}

fn returned_and_called_back() {
    let mut value = 0;
    identity(&mut value);
    value = 1;
    unsafe { *identity(&mut value) += 1 };
    call(increment, &mut value);
    let mut moved: *mut i32;
    unsafe {
        asm!("mov {}, {}", out(reg) moved, in(reg) &raw mut value);
        *moved += 1;
    }
    assert_eq!(value, 4);
}

fn reference_is_still_checked_after_a_library_call() {
    let mut value = 0;
    let stale: *mut i32 = &mut value;
    identity(stale);
    value = 1;
    unsafe { *stale = 2 }; //~ ERROR: invalidated
}

fn reference_is_still_checked_after_assembly() {
    let mut value = 0;
    let stale: *mut i32 = &mut value;
    unsafe { asm!("mov dword ptr [{}], 3", in(reg) stale) };
    value = 1;
    unsafe { *stale = 2 }; //~ ERROR: invalidated
}

fn stored_reference_is_checked_if_the_library_cannot_know_its_target() {
    let mut value = 0;
    let mut place = std::ptr::null_mut::<i32>();
    let place = &raw mut place;
    remember(place);
    unsafe { *place = &mut value };
    value = 1;
    unsafe { **place = 2 }; //~ ERROR: invalidated
}

cases![
    replaced_by_a_library,
    replaced_behind_another_pointer,
    replaced_behind_a_shared_reference,
    replaced_in_a_later_call,
    replaced_by_inline_assembly,
    replaced_by_a_naked_function,
    returned_and_called_back,
    reference_is_still_checked_after_a_library_call,
    reference_is_still_checked_after_assembly,
    stored_reference_is_checked_if_the_library_cannot_know_its_target,
];
