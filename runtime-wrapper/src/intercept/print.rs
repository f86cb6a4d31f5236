//! The `printf` family.

use core::ffi::c_char;
use core::ptr;

use crate::call::interceptors;
use crate::heap;
use crate::pointer::Pointer;
use crate::system::keeping_errno;
use crate::variadic::{Unnamed, VaList, variadic_interceptors};

#[allow(clashing_extern_declarations)]
mod c {
    use super::{VaList, c_char};
    type Text = *mut c_char;
    unsafe extern "C" {
        pub fn vprintf(format: Text, list: &mut VaList) -> i32;
        pub fn vfprintf(file: usize, format: Text, list: &mut VaList) -> i32;
        pub fn vdprintf(file: i32, format: Text, list: &mut VaList) -> i32;
        pub fn vsprintf(to: Text, format: Text, list: &mut VaList) -> i32;
        pub fn vsnprintf(to: Text, size: usize, format: Text, list: &mut VaList) -> i32;
        pub fn vasprintf(place: *mut Text, format: Text, list: &mut VaList) -> i32;
        pub fn __vprintf_chk(flag: i32, format: Text, list: &mut VaList) -> i32;
        pub fn __vfprintf_chk(file: usize, flag: i32, format: Text, list: &mut VaList) -> i32;
        pub fn __vsprintf_chk(
            to: Text,
            flag: i32,
            room: usize,
            format: Text,
            list: &mut VaList,
        ) -> i32;
        pub fn __vsnprintf_chk(
            to: Text,
            size: usize,
            flag: i32,
            room: usize,
            format: Text,
            list: &mut VaList,
        ) -> i32;
    }
}

/// What is left of a format string.
pub struct Format<'a>(pub &'a [u8]);

impl Format<'_> {
    /// Checks the read of the format.
    ///
    /// # Safety
    /// It must be a C string that outlives the result.
    pub unsafe fn read(format: Pointer) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe {
            let length = format.read_string();
            core::slice::from_raw_parts(format.raw(), length)
        })
    }

    /// Moves past the next `byte`, if there is one.
    pub fn skip_past(&mut self, byte: u8) -> bool {
        let found = self.0.iter().position(|&other| other == byte);
        self.0 = found.map_or(&[], |index| &self.0[index + 1..]);
        found.is_some()
    }

    pub fn take(&mut self, choices: &[u8]) -> Option<u8> {
        self.0.first().filter(|first| choices.contains(first))?;
        self.next()
    }

    pub fn next(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    pub fn number(&mut self) -> Option<usize> {
        let mut number = None::<usize>;
        while let Some(digit) = self.take(b"0123456789") {
            let tens = number.unwrap_or(0).saturating_mul(10);
            number = Some(tens.saturating_add((digit - b'0').into()));
        }
        number
    }

    pub fn length(&mut self) -> Length {
        match self.take(b"hlLqjzZt") {
            None => Length::Plain,
            Some(b'h') => self.take(b"h").map_or(Length::Short, |_| Length::Char),
            Some(b'l') => self.take(b"l").map_or(Length::Long, |_| Length::Longest),
            Some(b'L' | b'q') => Length::Longest,
            Some(_) => Length::Long,
        }
    }
}

/// A length modifier. glibc treats `ll` and `L` alike.
#[derive(Clone, Copy, PartialEq)]
pub enum Length {
    Char,
    Short,
    Plain,
    Long,
    Longest,
}

impl Length {
    pub fn integer_size(self) -> usize {
        match self {
            Self::Char => 1,
            Self::Short => 2,
            Self::Plain => 4,
            Self::Long | Self::Longest => 8,
        }
    }
}

// The helpers are unsafe for one reason: their arguments must be what the libc function requires.

/// Checks `%s` and `%n`, up to the first conversion that is numbered or not understood.
unsafe fn check_arguments(format: Pointer, mut arguments: Unnamed) {
    // glibc refuses a null format.
    if format.is_null() {
        return;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let mut format = Format::read(format);
        while format.skip_past(b'%') {
            while format.take(b"-+ #0'I").is_some() {}
            let mut amount = |format: &mut Format| match format.take(b"*") {
                Some(_) if format.0.first().is_some_and(u8::is_ascii_digit) => None,
                Some(_) => usize::try_from(arguments.next().address as i32).ok(),
                None => format.number().or(Some(0)),
            };
            amount(&mut format);
            let precision = format.take(b".").and_then(|_| amount(&mut format));
            let length = format.length();
            match format.next() {
                Some(b'%' | b'm') => {}
                Some(b's') if length == Length::Plain => {
                    // glibc prints "(null)".
                    if let Some(string) = arguments.next().optional() {
                        string.read_string_within(precision.unwrap_or(usize::MAX));
                    }
                }
                Some(b'n') => arguments.next().write(length.integer_size()),
                // The digits may be parsed and cast back.
                Some(b'p') => arguments.next().expose(),
                Some(letter) if b"diouxXbBcCsS".contains(&letter) => _ = arguments.next(),
                Some(letter) if b"aAeEfFgG".contains(&letter) => match length {
                    Length::Longest => arguments.list.skip_long_double(),
                    _ => arguments.list.skip_double(),
                },
                _ => return,
            }
        }
    }
}

/// Measures the output first, so that an overflow is reported before it does harm.
unsafe fn check_unbounded(to: Pointer, format: Pointer, mut arguments: Unnamed) {
    // SAFETY: the caller's promise.
    let length = unsafe {
        check_arguments(format, arguments);
        keeping_errno(|| c::vsnprintf(ptr::null_mut(), 0, format.raw(), &mut arguments.list))
    };
    to.write(usize::try_from(length).map_or(0, |length| length + 1));
}

fn printed_into(to: Pointer, size: usize, length: i32) -> i32 {
    to.write(usize::try_from(length).map_or(0, |length| size.min(length + 1)));
    length
}

unsafe fn allocated_into(place: Pointer, length: i32) -> i32 {
    if length >= 0 {
        // SAFETY: libc has stored a new string of this length there.
        unsafe { place.store(heap::adopt(Pointer::unknown(place.get()), length as usize + 1)) };
    }
    length
}

variadic_interceptors! {
    fn printf(format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        c::vprintf(format.raw(), &mut rest.list)
    }
    fn __printf_chk(flag: i32, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        c::__vprintf_chk(flag, format.raw(), &mut rest.list)
    }
    fn fprintf(file: usize, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        c::vfprintf(file, format.raw(), &mut rest.list)
    }
    fn __fprintf_chk(file: usize, flag: i32, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        c::__vfprintf_chk(file, flag, format.raw(), &mut rest.list)
    }
    fn dprintf(file: i32, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        c::vdprintf(file, format.raw(), &mut rest.list)
    }
    fn sprintf(to: Pointer, format: Pointer; rest) -> i32 {
        check_unbounded(to, format, rest);
        c::vsprintf(to.raw(), format.raw(), &mut rest.list)
    }
    fn __sprintf_chk(to: Pointer, flag: i32, room: usize, format: Pointer; rest) -> i32 {
        check_unbounded(to, format, rest);
        c::__vsprintf_chk(to.raw(), flag, room, format.raw(), &mut rest.list)
    }
    fn snprintf(to: Pointer, size: usize, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        to.check_write(size.min(1));
        printed_into(to, size, c::vsnprintf(to.raw(), size, format.raw(), &mut rest.list))
    }
    fn __snprintf_chk(to: Pointer, size: usize, flag: i32, room: usize, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        to.check_write(size.min(1));
        let length = c::__vsnprintf_chk(to.raw(), size, flag, room, format.raw(), &mut rest.list);
        printed_into(to, size, length)
    }
    fn asprintf(place: Pointer, format: Pointer; rest) -> i32 {
        check_arguments(format, rest);
        allocated_into(place, c::vasprintf(place.raw(), format.raw(), &mut rest.list))
    }
}

interceptors! { real;
    fn vprintf(format: Pointer, list: Pointer) -> i32 {
        check_arguments(format, Unnamed::of_list(list));
        real()
    }
    fn vfprintf | vdprintf(file: usize, format: Pointer, list: Pointer) -> i32 {
        check_arguments(format, Unnamed::of_list(list));
        real()
    }
    fn __vfprintf_chk(file: usize, flag: i32, format: Pointer, list: Pointer) -> i32 {
        check_arguments(format, Unnamed::of_list(list));
        real()
    }
    fn vsprintf(to: Pointer, format: Pointer, list: Pointer) -> i32 {
        check_unbounded(to, format, Unnamed::of_list(list));
        real()
    }
    fn __vsprintf_chk(to: Pointer, flag: i32, room: usize, format: Pointer, list: Pointer) -> i32 {
        check_unbounded(to, format, Unnamed::of_list(list));
        real()
    }
    fn vsnprintf(to: Pointer, size: usize, format: Pointer, list: Pointer) -> i32 {
        check_arguments(format, Unnamed::of_list(list));
        to.check_write(size.min(1));
        printed_into(to, size, real())
    }
    fn __vsnprintf_chk(
        to: Pointer, size: usize, flag: i32, room: usize, format: Pointer, list: Pointer,
    ) -> i32 {
        check_arguments(format, Unnamed::of_list(list));
        to.check_write(size.min(1));
        printed_into(to, size, real())
    }
    fn vasprintf(place: Pointer, format: Pointer, list: Pointer) -> i32 {
        check_arguments(format, Unnamed::of_list(list));
        allocated_into(place, real())
    }
}
