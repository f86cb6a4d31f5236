//! Saves what libtest has captured of each test's output, which would end with the process.

use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{FromRawFd, RawFd};

use bsan_abi::Thread;

/// The harness's function that gives a test's output so far.
pub type Reader = extern "C" fn(test: usize, length: &mut usize) -> *const u8;

/// The bytes may be changing, or freed by now, so only the kernel reads them.
fn with_output(reader: Reader, test: usize, write: impl FnOnce(*const u8, usize)) {
    // The reader is checked code, and reads around a lock.
    let (busy, mut length) = (&Thread::current().busy, 0);
    let was_busy = busy.replace(true);
    let start = reader(test, &mut length);
    busy.set(was_busy);
    if length != 0 {
        write(start, length);
    }
}

/// Returns a descriptor that outlasts `execve`. For each test with output, its file holds the test's
/// number and the length, as two words, and then the bytes. Allocates nothing.
pub fn save(reader: Reader, tests: impl Iterator<Item = usize>) -> Option<RawFd> {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"test output".as_ptr(), 0) };
    // SAFETY: nothing else owns a new descriptor.
    let mut file =
        ManuallyDrop::new((descriptor >= 0).then(|| unsafe { File::from_raw_fd(descriptor) })?);
    for test in tests {
        with_output(reader, test, |start, length| {
            _ = file.write_all([test, length].map(usize::to_ne_bytes).as_flattened());
            // SAFETY: the kernel checks the range, and the seek keeps the form if it was bad.
            unsafe {
                let written = libc::write(descriptor, start.cast(), length).max(0);
                libc::lseek(descriptor, length as i64 - written as i64, libc::SEEK_CUR);
            }
        });
    }
    Some(descriptor)
}

/// For a program that will not start again.
pub fn print(reader: Reader, test: usize, name: &str) {
    with_output(reader, test, |start, length| {
        crate::output::to_stderr(&format!("---- {name} stdout ----\n"));
        // SAFETY: the kernel checks the range.
        unsafe { libc::write(libc::STDERR_FILENO, start.cast(), length) };
    });
}
