//! A C++ exception passes through Rust frames, and ends their protectors.
//@ checked: auxiliary/thrower.cpp
//@ flags: -lstdc++
include!("../../support/cases.rs");

unsafe extern "C-unwind" {
    safe fn throw_number();
    safe fn catch_then_write(callback: extern "C-unwind" fn(&i32), value: *mut i32);
}

extern "C-unwind" fn read_and_throw(value: &i32) {
    observe(*value);
    throw_number();
}

fn exception_ends_the_protector() {
    let mut value = 1;
    catch_then_write(read_and_throw, &mut value);
    assert_eq!(value, 2);
}

fn write_through_a_shared_reference() {
    let value = 1;
    catch_then_write(read_and_throw, std::ptr::from_ref(&value).cast_mut());
}

cases![exception_ends_the_protector, write_through_a_shared_reference];
