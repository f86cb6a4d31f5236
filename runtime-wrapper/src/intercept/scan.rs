//! The `scanf` family, under the names that glibc's headers use and those that Rust binds.

use core::ffi::c_char;

use super::print::{Format, Length};
use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::WORD;
use crate::variadic::{Unnamed, VaList, variadic_interceptors};

// glibc has these from 2.38 on, and only a program that was compiled for it calls them.
core::arch::global_asm!(".weak __isoc23_vsscanf", ".weak __isoc23_vfscanf");

#[allow(clashing_extern_declarations)]
mod c {
    use super::{VaList, c_char};
    type Text = *mut c_char;
    unsafe extern "C" {
        pub fn vsscanf(text: Text, format: Text, list: &mut VaList) -> i32;
        pub fn __isoc99_vsscanf(text: Text, format: Text, list: &mut VaList) -> i32;
        pub fn __isoc99_vfscanf(file: usize, format: Text, list: &mut VaList) -> i32;
        pub fn __isoc23_vsscanf(text: Text, format: Text, list: &mut VaList) -> i32;
        pub fn __isoc23_vfscanf(file: usize, format: Text, list: &mut VaList) -> i32;
    }
}

/// Checks the writes of the `assigned` conversions that succeeded, up to the first that is numbered
/// or not understood. The arguments from there on count as given to unchecked code.
///
/// # Safety
/// The arguments must be those of the call that has just returned `assigned`.
unsafe fn scanned(format: Pointer, mut arguments: Unnamed, assigned: i32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        let mut format = Format::read(format);
        let mut left = assigned;
        while format.skip_past(b'%') {
            let is_discarded = format.take(b"*").is_some();
            let width = format.number();
            let allocates = format.take(b"m").is_some();
            let length = format.length();
            let Some(letter) = format.next() else { break };
            if letter == b'[' {
                format.take(b"^");
                format.take(b"]");
                format.skip_past(b']');
            }
            if is_discarded || letter == b'%' {
                continue;
            }
            if left <= 0 && letter != b'n' && letter != b'$' {
                break;
            }
            let is_float = b"aefgAEFG".contains(&letter);
            let size = match (letter, length) {
                _ if allocates => Some(WORD),
                (b'b' | b'd' | b'i' | b'o' | b'u' | b'x' | b'X' | b'n', _) => {
                    Some(length.integer_size())
                }
                (_, Length::Plain) if is_float => Some(4),
                _ if is_float || letter == b'p' => Some(8),
                // The input may have ended before the field's width.
                (b'c', _) => Some(1),
                (b's' | b'[', Length::Plain) => None,
                _ => {
                    for _ in 0..=conversions(format) {
                        let to = arguments.next();
                        shadow::__bsan_forget(to.address, to.provenance);
                    }
                    break;
                }
            };
            let to = arguments.next();
            match letter {
                b'c' if !allocates => to.may_write(width.unwrap_or(1).max(1)),
                // The input may have failed to match after the last assignment.
                b'n' if left <= 0 => {
                    to.may_write(length.integer_size());
                    continue;
                }
                _ if is_float && length == Length::Longest => to.may_write(16),
                _ => {}
            }
            to.write(size.unwrap_or_else(|| libc::strlen(to.raw()) + 1));
            left -= i32::from(letter != b'n');
        }
    }
    assigned
}

/// How many of a format's conversions take an argument.
fn conversions(mut format: Format) -> usize {
    let mut count = 0;
    while format.skip_past(b'%') {
        count += usize::from(format.take(b"%*").is_none());
    }
    count
}

variadic_interceptors! {
    fn sscanf(text: Pointer, format: Pointer; rest) -> i32 {
        text.read_string();
        scanned(format, rest, c::vsscanf(text.raw(), format.raw(), &mut { rest.list }))
    }
    fn __isoc99_sscanf(text: Pointer, format: Pointer; rest) -> i32 {
        text.read_string();
        scanned(format, rest, c::__isoc99_vsscanf(text.raw(), format.raw(), &mut { rest.list }))
    }
    fn __isoc23_sscanf(text: Pointer, format: Pointer; rest) -> i32 {
        text.read_string();
        scanned(format, rest, c::__isoc23_vsscanf(text.raw(), format.raw(), &mut { rest.list }))
    }
    fn __isoc23_fscanf(file: usize, format: Pointer; rest) -> i32 {
        scanned(format, rest, c::__isoc23_vfscanf(file, format.raw(), &mut { rest.list }))
    }
    fn __isoc99_fscanf(file: usize, format: Pointer; rest) -> i32 {
        scanned(format, rest, c::__isoc99_vfscanf(file, format.raw(), &mut { rest.list }))
    }
}

interceptors! { real;
    fn __isoc99_vsscanf | __isoc23_vsscanf(text: Pointer, format: Pointer, list: Pointer) -> i32 {
        text.read_string();
        scanned(format, Unnamed::of_list(list), real())
    }
    fn __isoc99_vfscanf | __isoc23_vfscanf(file: usize, format: Pointer, list: Pointer) -> i32 {
        scanned(format, Unnamed::of_list(list), real())
    }
}
