//! Functions on counted bytes.

use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::shadow;

/// # Safety
/// `real` must copy the bytes.
#[inline(always)]
unsafe fn copy<T>(to: Pointer, from: Pointer, size: usize, real: impl FnOnce() -> T) -> T {
    from.read(size);
    to.check_write(size);
    let result = real();
    // SAFETY: the destination has just been written.
    unsafe { shadow::copy_through(to.address, from.address, size, to.provenance) };
    result
}

/// Like compilers, it lets a range be copied onto itself.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn copy_apart<T>(to: Pointer, from: Pointer, size: usize, real: impl FnOnce() -> T) -> T {
    let checked = || {
        if to.address != from.address {
            to.apart_from(from, size);
        }
        real()
    };
    // SAFETY: the caller's promise.
    unsafe { copy(to, from, size, checked) }
}

/// Checks a forward search, which stops at what it finds.
#[inline(always)]
pub fn searched(start: Pointer, found: Pointer, size: impl FnOnce() -> usize) -> Pointer {
    start.read(if found.is_null() { size() } else { found.address - start.address + 1 });
    start.derive(found)
}

const WIDE: usize = size_of::<libc::wchar_t>();

interceptors! { real;
    fn memcpy | mempcpy(to: Pointer, from: Pointer, size: usize) -> Pointer {
        to.derive(copy_apart(to, from, size, real))
    }
    fn __memcpy_chk | __mempcpy_chk(to: Pointer, from: Pointer, size: usize, room: usize) -> Pointer {
        to.derive(copy_apart(to, from, size, real))
    }
    fn wmemcpy(to: Pointer, from: Pointer, count: usize) -> Pointer {
        to.derive(copy_apart(to, from, count.saturating_mul(WIDE), real))
    }
    fn memmove(to: Pointer, from: Pointer, size: usize) -> Pointer {
        to.derive(copy(to, from, size, real))
    }
    fn __memmove_chk(to: Pointer, from: Pointer, size: usize, room: usize) -> Pointer {
        to.derive(copy(to, from, size, real))
    }
    fn bcopy(from: Pointer, to: Pointer, size: usize) -> () {
        copy(to, from, size, real)
    }
    fn wmemmove(to: Pointer, from: Pointer, count: usize) -> Pointer {
        to.derive(copy(to, from, count.saturating_mul(WIDE), real))
    }
    fn memccpy(to: Pointer, from: Pointer, stop: i32, limit: usize) -> Pointer {
        from.read(limit.min(1));
        let found = libc::memchr(from.raw(), stop, limit) as usize;
        let size = if found == 0 { limit } else { found - from.address + 1 };
        to.derive(copy_apart(to, from, size, real))
    }
    fn memset(to: Pointer, byte: i32, size: usize) -> Pointer {
        to.write(size);
        to.derive(real())
    }
    fn __memset_chk(to: Pointer, byte: i32, size: usize, room: usize) -> Pointer {
        to.write(size);
        to.derive(real())
    }
    fn wmemset(to: Pointer, character: i32, count: usize) -> Pointer {
        to.write(count.saturating_mul(WIDE));
        to.derive(real())
    }
    fn bzero | explicit_bzero(to: Pointer, size: usize) -> () {
        to.write(size);
        real()
    }
    /// Unlike the string functions, these may read past the first difference.
    fn memcmp | bcmp(left: Pointer, right: Pointer, size: usize) -> i32 {
        left.read(size);
        right.read(size);
        real()
    }
    fn memchr(start: Pointer, byte: i32, size: usize) -> Pointer {
        start.read(size.min(1));
        searched(start, real(), || size)
    }
    fn rawmemchr(start: Pointer, byte: i32) -> Pointer {
        start.read(1);
        searched(start, real(), || 0)
    }
    fn memrchr(start: Pointer, byte: i32, size: usize) -> Pointer {
        start.plus(size.saturating_sub(1)).read(size.min(1));
        let found = start.derive(real());
        let first = if found.is_null() { start } else { found };
        first.read(size - (first.address - start.address));
        found
    }
    fn memmem(haystack: Pointer, size: usize, needle: Pointer, length: usize) -> Pointer {
        if length == 0 || length > size {
            return haystack.derive(real());
        }
        needle.read(length);
        haystack.read(length);
        let found = haystack.derive(real());
        haystack.read(if found.is_null() { size } else { found.address - haystack.address + length });
        found
    }
    fn wcslen(string: Pointer) -> usize {
        string.read(WIDE);
        let length = real();
        string.read((length + 1) * WIDE);
        length
    }
}
