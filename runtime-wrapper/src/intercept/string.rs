//! Functions on C strings.

use super::memory::searched;
use crate::call::interceptors;
use crate::heap;
use crate::pointer::Pointer;

// The helpers are unsafe for one reason: their pointers must be what the libc function requires.

unsafe fn length_of(string: Pointer) -> usize {
    // SAFETY: the caller's promise.
    unsafe { libc::strlen(string.raw()) }
}

/// Checks a comparison up to the first difference.
#[inline(always)]
unsafe fn compare(left: Pointer, right: Pointer, limit: usize, fold: impl Fn(u8) -> i32) {
    left.read(limit.min(1));
    right.read(limit.min(1));
    let is_last = |&index: &usize| {
        // SAFETY: neither string has ended before `index`.
        let (a, b) = unsafe { (*left.plus(index).raw::<u8>(), *right.plus(index).raw::<u8>()) };
        a == 0 || fold(a) != fold(b)
    };
    let size = (0..limit).find(is_last).map_or(limit, |index| index + 1);
    left.read(size);
    right.read(size);
}

fn lower_case(byte: u8) -> i32 {
    // SAFETY: any byte is a valid argument.
    unsafe { libc::tolower(byte.into()) }
}

fn copy(to: Pointer, from: Pointer, size: usize) {
    to.write(size);
    to.apart_from(from, size);
}

unsafe fn append(to: Pointer, from: Pointer, limit: usize) {
    // SAFETY: the caller's promise.
    let (end, length) = unsafe { (to.plus(to.read_string()), from.read_string_within(limit)) };
    end.write(length + 1);
    end.apart_from(from, limit.min(length + 1));
}

unsafe fn duplicate(string: Pointer, length: usize) -> Pointer {
    let copy = heap::allocate(length + 1);
    if !copy.is_null() {
        // SAFETY: the string has this length, and the copy one byte more.
        unsafe {
            copy.raw::<u8>().copy_from_nonoverlapping(string.raw(), length);
            *copy.plus(length).raw::<u8>() = 0;
        }
    }
    copy
}

/// Checks the cutting of one token from `rest`, after any delimiters if `skips` is set.
unsafe fn cut_token(rest: Pointer, delimiters: Pointer, skips: bool) {
    rest.read(1);
    // SAFETY: the caller's promise.
    unsafe {
        delimiters.read_string();
        let start = if skips { libc::strspn(rest.raw(), delimiters.raw()) } else { 0 };
        let end = start + libc::strcspn(rest.plus(start).raw(), delimiters.raw());
        rest.read(end + 1);
        if *rest.plus(end).raw::<u8>() != 0 {
            rest.plus(end).write(1);
        }
    }
}

/// Gives the pointer that libc has left at `place` the provenance of `origin`.
pub unsafe fn stored_into(place: Pointer, origin: Pointer) {
    // SAFETY: the caller's promise.
    unsafe { place.store(origin.derive(Pointer::unknown(place.raw::<usize>().read_unaligned()))) }
}

interceptors! { real;
    fn strlen(string: Pointer) -> usize {
        string.read_string()
    }
    fn strnlen(string: Pointer, limit: usize) -> usize {
        string.read_string_within(limit)
    }
    fn strcpy | stpcpy(to: Pointer, from: Pointer) -> Pointer {
        copy(to, from, from.read_string() + 1);
        to.derive(real())
    }
    fn __strcpy_chk | __stpcpy_chk(to: Pointer, from: Pointer, room: usize) -> Pointer {
        copy(to, from, from.read_string() + 1);
        to.derive(real())
    }
    fn strncpy | stpncpy(to: Pointer, from: Pointer, size: usize) -> Pointer {
        let length = from.read_string_within(size);
        to.write(size);
        to.apart_from(from, size.min(length + 1));
        to.derive(real())
    }
    fn __strncpy_chk(to: Pointer, from: Pointer, size: usize, room: usize) -> Pointer {
        let length = from.read_string_within(size);
        to.write(size);
        to.apart_from(from, size.min(length + 1));
        to.derive(real())
    }
    fn strcat(to: Pointer, from: Pointer) -> Pointer {
        append(to, from, usize::MAX);
        to.derive(real())
    }
    fn __strcat_chk(to: Pointer, from: Pointer, room: usize) -> Pointer {
        append(to, from, usize::MAX);
        to.derive(real())
    }
    fn strncat(to: Pointer, from: Pointer, limit: usize) -> Pointer {
        append(to, from, limit);
        to.derive(real())
    }
    fn __strncat_chk(to: Pointer, from: Pointer, limit: usize, room: usize) -> Pointer {
        append(to, from, limit);
        to.derive(real())
    }
    fn strdup(string: Pointer) -> Pointer {
        duplicate(string, string.read_string())
    }
    fn strndup(string: Pointer, limit: usize) -> Pointer {
        duplicate(string, string.read_string_within(limit))
    }
    fn strcmp | strcoll(left: Pointer, right: Pointer) -> i32 {
        compare(left, right, usize::MAX, i32::from);
        real()
    }
    fn strncmp(left: Pointer, right: Pointer, limit: usize) -> i32 {
        compare(left, right, limit, i32::from);
        real()
    }
    fn strcasecmp(left: Pointer, right: Pointer) -> i32 {
        compare(left, right, usize::MAX, lower_case);
        real()
    }
    fn strncasecmp(left: Pointer, right: Pointer, limit: usize) -> i32 {
        compare(left, right, limit, lower_case);
        real()
    }
    fn strchr | strchrnul(string: Pointer, byte: i32) -> Pointer {
        string.read(1);
        searched(string, real(), || length_of(string) + 1)
    }
    fn strrchr(string: Pointer, byte: i32) -> Pointer {
        string.read_string();
        string.derive(real())
    }
    fn strpbrk(string: Pointer, set: Pointer) -> Pointer {
        set.read_string();
        string.read(1);
        searched(string, real(), || length_of(string) + 1)
    }
    fn strspn | strcspn(string: Pointer, set: Pointer) -> usize {
        set.read_string();
        string.read(1);
        let length = real();
        string.read(length + 1);
        length
    }
    fn strstr | strcasestr(haystack: Pointer, needle: Pointer) -> Pointer {
        let length = needle.read_string();
        haystack.read(length.min(1));
        let found = haystack.derive(real());
        if found.is_null() {
            haystack.read_string();
        } else {
            haystack.read(found.address - haystack.address + length);
        }
        found
    }
    /// Later calls go on from a pointer that only libc has, and return unknown provenance.
    fn strtok(string: Pointer, delimiters: Pointer) -> Pointer {
        if string.is_null() {
            return real();
        }
        cut_token(string, delimiters, true);
        string.derive(real())
    }
    fn strtok_r(string: Pointer, delimiters: Pointer, saved: Pointer) -> Pointer {
        let rest = if string.is_null() { saved.load() } else { string };
        cut_token(rest, delimiters, true);
        let token = rest.derive(real());
        stored_into(saved, rest);
        token
    }
    fn strsep(saved: Pointer, delimiters: Pointer) -> Pointer {
        let rest = saved.load();
        if rest.is_null() {
            return real();
        }
        cut_token(rest, delimiters, false);
        let token = rest.derive(real());
        stored_into(saved, rest);
        token
    }
}
