//! Small services of glibc.

use core::ffi::{CStr, c_void};
use core::fmt::Arguments;
use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};
use std::io::Write;

pub use crate::arch::{PAGE, USER_SPACE_END, WORD, system_call};

unsafe extern "C" {
    /// Where the kernel left `argc`, above every frame of the main thread.
    pub safe static __libc_stack_end: usize;
    safe static __libc_single_threaded: AtomicU8;
}

#[inline(always)]
pub fn is_single_threaded() -> bool {
    __libc_single_threaded.load(Relaxed) != 0
}

/// The address of glibc's own version of an interposed function. `known` keeps it, and starts as zero.
pub fn libc_function(name: &CStr, known: &AtomicUsize) -> usize {
    if known.load(Relaxed) == 0 {
        // Naming the version passes over a preempted copy of this runtime.
        // SAFETY: both are C strings.
        let found =
            unsafe { libc::dlvsym(libc::RTLD_NEXT, name.as_ptr(), c"GLIBC_2.2.5".as_ptr()) };
        if found.is_null() {
            fatal(format_args!("cannot find {name:?}: glibc must be linked dynamically"));
        }
        known.store(found as usize, Relaxed);
    }
    known.load(Relaxed)
}

pub fn keeping_errno<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: glibc returns the address of the calling thread's `errno`.
    let saved = unsafe { *libc::__errno_location() };
    let result = action();
    set_errno(saved);
    result
}

pub fn set_errno(code: i32) {
    // SAFETY: glibc returns the address of the calling thread's `errno`.
    unsafe { *libc::__errno_location() = code };
}

/// Ends the process. It allocates nothing, because `malloc` may be the caller.
#[cold]
pub fn fatal(message: Arguments) -> ! {
    let mut buffer = [0u8; 512];
    let mut rest = &mut buffer[..];
    // A message that does not fit is printed as far as it goes.
    let _ = writeln!(rest, "error: bsan {message}");
    let unused = rest.len();
    // SAFETY: the length lies within the buffer.
    unsafe {
        libc::write(2, buffer.as_ptr().cast::<c_void>(), buffer.len() - unused);
        libc::_exit(1)
    }
}
