//! Functions that parse numbers.

use core::ffi::c_char;
use core::ptr;

use crate::call::interceptors;
use crate::pointer::Pointer;

// glibc has these from 2.38 on, and only a program that was compiled for it calls them.
core::arch::global_asm!(".weak __isoc23_strtol", ".weak __isoc23_strtoul");

unsafe extern "C" {
    #[link_name = "__isoc23_strtol"]
    fn signed_of_c23(text: *const c_char, end: *mut *mut c_char, base: i32) -> isize;
    #[link_name = "__isoc23_strtoul"]
    fn unsigned_of_c23(text: *const c_char, end: *mut *mut c_char, base: i32) -> usize;
}

/// Runs `parse`, which reports where the number ended, and checks the digits that it read.
///
/// # Safety
/// `end` must be null, or a place for a pointer.
unsafe fn parsing<T>(text: Pointer, end: Pointer, parse: impl FnOnce(*mut *mut c_char) -> T) -> T {
    text.read(1);
    // An invalid base leaves it unset.
    let mut stop = ptr::null_mut();
    let number = parse(&mut stop);
    if !stop.is_null() {
        // Only the byte after a number shows that it has ended.
        let length = stop as usize - text.address;
        text.read(length + 1);
        if !end.is_null() {
            // SAFETY: the caller's promise.
            unsafe { end.store(text.plus(length)) };
        }
    }
    number
}

interceptors! { real;
    fn strtol | strtoll | strtoimax(text: Pointer, end: Pointer, base: i32) -> isize {
        parsing(text, end, |stop| libc::strtol(text.raw(), stop, base)) as isize
    }
    fn strtoul | strtoull | strtoumax(text: Pointer, end: Pointer, base: i32) -> usize {
        parsing(text, end, |stop| libc::strtoul(text.raw(), stop, base)) as usize
    }
    fn __isoc23_strtol | __isoc23_strtoll | __isoc23_strtoimax(
        text: Pointer, end: Pointer, base: i32,
    ) -> isize {
        parsing(text, end, |stop| signed_of_c23(text.raw(), stop, base))
    }
    fn __isoc23_strtoul | __isoc23_strtoull | __isoc23_strtoumax(
        text: Pointer, end: Pointer, base: i32,
    ) -> usize {
        parsing(text, end, |stop| unsigned_of_c23(text.raw(), stop, base))
    }
    fn strtod(text: Pointer, end: Pointer) -> f64 {
        parsing(text, end, |stop| libc::strtod(text.raw(), stop))
    }
    fn strtof(text: Pointer, end: Pointer) -> f32 {
        parsing(text, end, |stop| libc::strtof(text.raw(), stop))
    }
    fn atoi(text: Pointer) -> i32 {
        parsing(text, Pointer::NULL, |stop| libc::strtol(text.raw(), stop, 10)) as i32
    }
    fn atol | atoll(text: Pointer) -> isize {
        parsing(text, Pointer::NULL, |stop| libc::strtol(text.raw(), stop, 10)) as isize
    }
    fn atof(text: Pointer) -> f64 {
        parsing(text, Pointer::NULL, |stop| libc::strtod(text.raw(), stop))
    }
}
