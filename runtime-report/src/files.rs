//! Files, for a process in any state. It may have no descriptor left, and a failed write must not
//! raise a signal in it.

use std::ffi::{CStr, CString, c_int, c_void};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null_mut;

use crate::signals;

const HELPER_STACK_SIZE: usize = 1 << 20;

pub fn read(path: impl AsRef<Path>) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    with_open(&c_path(path.as_ref()), libc::O_RDONLY, |mut file| file.read_to_end(&mut bytes))
        .ok()?;
    Some(bytes)
}

/// A path with a NUL in it becomes the empty one, which names no file either.
pub fn c_path(path: &Path) -> CString {
    CString::new(path.as_os_str().as_bytes()).unwrap_or_default()
}

/// Opens a file for one piece of work. Allocates nothing.
pub fn with_open<T>(
    path: &CStr,
    flags: c_int,
    mut work: impl FnMut(&File) -> io::Result<T>,
) -> io::Result<T> {
    let mut attempt = || {
        // SAFETY: the path is a C string.
        match unsafe { libc::open(path.as_ptr(), flags | libc::O_CLOEXEC, 0o666) } {
            ..0 => Err(io::Error::last_os_error()),
            // SAFETY: nothing else owns a new descriptor.
            descriptor => work(&unsafe { File::from_raw_fd(descriptor) }),
        }
    };
    let mut result = attempt();
    if result.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EMFILE)) {
        with_spare_descriptor(&mut || result = attempt());
    }
    result
}

/// Does the work in a helper process that has this one's memory, but descriptors and limits of its
/// own. The program's stay as they are, since it may carry on.
fn with_spare_descriptor(mut work: &mut dyn FnMut()) {
    extern "C" fn helper(work: *mut c_void) -> c_int {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: the limit is valid, the descriptor is a copy, and the argument is as given below.
        unsafe {
            libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
            libc::close(0);
            (*work.cast::<&mut dyn FnMut()>())();
        }
        0
    }
    let Ok(mut stack) = memmap2::MmapOptions::new().len(HELPER_STACK_SIZE).stack().map_anon()
    else {
        return;
    };
    let (top, work) = (stack.as_mut_ptr_range().end.cast(), (&raw mut work).cast());
    // SAFETY: this thread is suspended until the helper ends, so the helper may use its locals and
    // thread-locals, and no handler runs meanwhile. The flags name no signal for the helper's end,
    // so the program's own `wait` does not see it.
    signals::blocking(&signals::all(), || unsafe {
        let process = libc::clone(helper, top, libc::CLONE_VM | libc::CLONE_VFORK, work);
        if process > 0 {
            libc::waitpid(process, null_mut(), libc::__WCLONE);
        }
    });
}

/// One write. A broken pipe or a file at its limit is an error, and not the end of the process.
pub fn write_some(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    signals::blocking(&signals::set_of(&[libc::SIGPIPE, libc::SIGXFSZ]), || {
        file.write(bytes).inspect_err(|error| {
            let raised = match error.raw_os_error() {
                Some(libc::EPIPE) => libc::SIGPIPE,
                Some(libc::EFBIG) => libc::SIGXFSZ,
                _ => return,
            };
            let at_once = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the set and the time are valid, and no description is asked for.
            unsafe { libc::sigtimedwait(&signals::set_of(&[raised]), null_mut(), &at_once) };
        })
    })
}
