//! libc accesses memory through the pointer that it was given, with that pointer's permissions.
include!("../../support/cases.rs");

use std::ffi::{c_char, c_int, c_void};

unsafe extern "C" {
    fn strlen(text: *const u8) -> usize;
    fn strchr(text: *const u8, byte: c_int) -> *mut u8;
    fn snprintf(to: *mut u8, size: usize, format: *const c_char, ...) -> c_int;
    fn malloc(size: usize) -> *mut c_void;
    fn free(block: *mut c_void);
}

fn through_the_right_pointers() {
    let mut text = *b"abc\0";
    let raw = text.as_mut_ptr();
    unsafe {
        snprintf(raw, 4, c"%s".as_ptr(), c"xy".as_ptr());
        *strchr(raw, b'y'.into()) = 0;
        assert_eq!(strlen(text.as_ptr()), 1);
    }
}

fn print_through_a_shared_reference() {
    let text = [0u8; 4];
    unsafe { snprintf(text.as_ptr().cast_mut(), 4, c"%d".as_ptr(), 1) }; //~ ERROR: derived from a shared reference
}

fn read_through_an_invalidated_reference() {
    let mut text = *b"abc\0";
    let stale = text.as_ptr();
    text[2] = b'x';
    unsafe { strlen(stale) }; //~ ERROR: invalidated
}

fn write_invalidates_other_references() {
    let mut text = *b"abc\0";
    let raw = &raw mut text;
    let first = unsafe { &(*raw)[0] };
    unsafe { snprintf(raw.cast(), 4, c"%d".as_ptr(), 1) };
    observe(*first); //~ ERROR: invalidated
}

fn found_pointer_is_as_shared_as_its_string() {
    let text = *b"abc\0";
    unsafe { *strchr(text.as_ptr(), b'b'.into()) = 0 }; //~ ERROR: derived from a shared reference
}

fn box_given_to_free() {
    unsafe { free(Box::into_raw(Box::new(1u64)).cast()) }; //~ ERROR: is freed with
}

fn malloc_given_to_box() {
    drop(unsafe { Box::from_raw(malloc(8).cast::<u64>()) }); //~ ERROR: is freed with
}

fn pointer_survives_vector_growth() {
    let target = Box::into_raw(Box::new(1u8));
    let mut list = vec![target];
    list.resize(100_000, std::ptr::null_mut());
    drop(unsafe { Box::from_raw(target) });
    unsafe { *list[0] = 2 }; //~ ERROR: use after free
}

cases![
    through_the_right_pointers,
    print_through_a_shared_reference,
    read_through_an_invalidated_reference,
    write_invalidates_other_references,
    found_pointer_is_as_shared_as_its_string,
    box_given_to_free,
    malloc_given_to_box,
    pointer_survives_vector_growth,
];
