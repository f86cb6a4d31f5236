//! The environment, paths, file status and time.

use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::variadic::variadic_interceptors;
use crate::{heap, shadow};

/// Checks the write of a `T` by a call that returns zero if it succeeds.
fn filled<T>(place: Pointer, status: i32) -> i32 {
    if status == 0 {
        place.write_if_given(size_of::<T>());
    }
    status
}

/// Checks a path that libc has put in `buffer`, or in a new block of `room` bytes if there is none.
///
/// # Safety
/// `result` must be null or that path.
unsafe fn path_result(buffer: Pointer, room: usize, result: Pointer) -> Pointer {
    if result.is_null() {
        return result;
    }
    // SAFETY: the caller's promise.
    unsafe {
        let size = libc::strlen(result.raw()) + 1;
        if buffer.is_null() {
            return heap::adopt(result, size.max(room));
        }
        buffer.write(size);
    }
    buffer
}

interceptors! { real;
    fn getenv | secure_getenv | opendir(name: Pointer) -> Pointer {
        name.read_string_if_given();
        real()
    }
    fn setenv(name: Pointer, value: Pointer, overwrite: i32) -> i32 {
        name.read_string_if_given();
        value.read_string_if_given();
        real()
    }
    fn unsetenv | chdir | unlink | rmdir | remove(name: Pointer) -> i32 {
        name.read_string_if_given();
        real()
    }
    fn access | mkdir | chmod(path: Pointer, mode: u32) -> i32 {
        path.read_string_if_given();
        real()
    }
    fn rename(from: Pointer, to: Pointer) -> i32 {
        from.read_string_if_given();
        to.read_string_if_given();
        real()
    }
    /// The mode is variadic, but travels in the same register as a named argument would.
    fn open | open64(path: Pointer, flags: i32, mode: u32) -> i32 {
        path.read_string_if_given();
        real()
    }
    fn openat | openat64(directory: i32, path: Pointer, flags: i32, mode: u32) -> i32 {
        path.read_string_if_given();
        real()
    }
    fn stat | stat64 | lstat | lstat64(path: Pointer, status: Pointer) -> i32 {
        path.read_string_if_given();
        filled::<libc::stat>(status, real())
    }
    fn fstat | fstat64(file: i32, status: Pointer) -> i32 {
        filled::<libc::stat>(status, real())
    }
    fn getcwd(buffer: Pointer, room: usize) -> Pointer {
        path_result(buffer, room, real())
    }
    fn realpath(path: Pointer, buffer: Pointer) -> Pointer {
        path.read_string_if_given();
        path_result(buffer, 0, real())
    }
    fn readlink(path: Pointer, buffer: Pointer, room: usize) -> isize {
        path.read_string_if_given();
        let length = real();
        buffer.write(length.max(0) as usize);
        length
    }
    fn __xpg_strerror_r(code: i32, buffer: Pointer, room: usize) -> i32 {
        let error = real();
        if room != 0 {
            buffer.write(libc::strnlen(buffer.raw(), room - 1) + 1);
        }
        error
    }
    fn clock_gettime | clock_getres(clock: i32, time: Pointer) -> i32 {
        filled::<libc::timespec>(time, real())
    }
    fn gettimeofday(time: Pointer, zone: Pointer) -> i32 {
        zone.may_write(size_of::<[i32; 2]>());
        filled::<libc::timeval>(time, real())
    }
    fn time(place: Pointer) -> isize {
        place.write_if_given(size_of::<libc::time_t>());
        real()
    }
    fn localtime_r | gmtime_r(time: Pointer, parts: Pointer) -> Pointer {
        time.read(size_of::<libc::time_t>());
        let result = parts.derive(real());
        result.write_if_given(size_of::<libc::tm>());
        result
    }
    fn strftime(buffer: Pointer, room: usize, format: Pointer, parts: usize) -> usize {
        format.read_string();
        let length = real();
        buffer.write(if length == 0 { 0 } else { length + 1 });
        buffer.may_write(if length == 0 { room } else { 0 });
        length
    }
}

variadic_interceptors! {
    /// Rust's locks wait on a futex inside the data that they guard, whose provenance must survive.
    fn syscall(number: isize; rest) -> isize {
        let arguments = rest.given();
        let [a, b, c, d, e, f] = core::array::from_fn(|_| rest.next().address);
        let result = libc::syscall(number as i64, a, b, c, d, e, f) as isize;
        if number as i32 != libc::SYS_futex as i32 {
            for argument in arguments {
                shadow::__bsan_forget(argument.address, argument.provenance);
            }
        }
        result
    }
}
