//! Functions that parse numbers.

use core::ffi::c_char;
use core::ptr;

use crate::call::interceptors;
use crate::pointer::Pointer;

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
