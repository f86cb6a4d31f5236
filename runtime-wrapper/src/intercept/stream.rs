//! Input and output on `FILE` streams.

use crate::call::interceptors;
use crate::heap;
use crate::pointer::Pointer;

/// # Safety
/// `line` must be null or the string that was just read.
unsafe fn line_read(buffer: Pointer, room: i32, line: Pointer) -> Pointer {
    if !line.is_null() {
        // SAFETY: the caller's promise.
        let text = unsafe { core::ffi::CStr::from_ptr(line.raw()) }.to_bytes();
        buffer.write(text.len() + 1);
        // The line may go on past a NUL of its own.
        buffer.may_write(if text.ends_with(b"\n") { 0 } else { room as usize });
    }
    buffer.derive(line)
}

/// Runs `getline`, which may replace the buffer with a larger one.
///
/// # Safety
/// The pointers must be what `getline` requires.
unsafe fn growing(place: Pointer, room: Pointer, call: impl FnOnce() -> isize) -> isize {
    if place.is_null() || room.is_null() {
        return call();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let (old, old_room) = (place.load(), room.get::<usize>());
        if !old.is_null() {
            old.read(old_room.min(1));
        }
        let length = call();
        let (new, new_room) = (Pointer::unknown(place.get()), room.get::<usize>());
        if (new.address, new_room) != (old.address, old_room) {
            room.write(size_of::<usize>());
            place.store(if new.is_null() { new } else { heap::adopt(new, new_room) });
        } else if length >= 0 {
            old.write(length as usize + 1);
        }
        length
    }
}

interceptors! { real;
    fn fread | fread_unlocked(buffer: Pointer, size: usize, count: usize, file: usize) -> usize {
        let items = real();
        buffer.write(items * size);
        // Part of one more may have come.
        buffer.plus(items * size).may_write(if items < count { size } else { 0 });
        items
    }
    fn __fread_chk(buffer: Pointer, room: usize, size: usize, count: usize, file: usize) -> usize {
        let items = real();
        buffer.write(items * size);
        // Part of one more may have come.
        buffer.plus(items * size).may_write(if items < count { size } else { 0 });
        items
    }
    fn fwrite | fwrite_unlocked(buffer: Pointer, size: usize, count: usize, file: usize) -> usize {
        buffer.output(count.saturating_mul(size));
        real()
    }
    fn fgets | fgets_unlocked(buffer: Pointer, size: i32, file: usize) -> Pointer {
        line_read(buffer, size, real())
    }
    fn __fgets_chk(buffer: Pointer, room: usize, size: i32, file: usize) -> Pointer {
        line_read(buffer, size, real())
    }
    fn getline(place: Pointer, room: Pointer, file: usize) -> isize {
        growing(place, room, real)
    }
    fn getdelim | __getdelim(place: Pointer, room: Pointer, stop: i32, file: usize) -> isize {
        growing(place, room, real)
    }
    fn fputs | fputs_unlocked(string: Pointer, file: usize) -> i32 {
        string.read_string();
        real()
    }
    fn puts(string: Pointer) -> i32 {
        string.read_string();
        real()
    }
    fn perror(string: Pointer) -> () {
        string.read_string_if_given();
        real()
    }
    fn fopen | fopen64(path: Pointer, mode: Pointer) -> Pointer {
        path.read_string_if_given();
        mode.read_string();
        real()
    }
}
