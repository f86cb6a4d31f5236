// Becomes a module of each broken crate, followed by the `NAMES` of its breaks. It runs inside `malloc`
// and signal handlers, so it allocates nothing and keeps `errno`.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

unsafe extern "C" {
    static mut environ: *const *const c_char;
    fn getenv(name: *const c_char) -> *const c_char;
    fn syscall(number: i64, ...) -> i64;
    fn __errno_location() -> *mut i32;
}

const UNREACHED: u8 = 0;
const OFF: u8 = 1;
const ON: u8 = 2;
static STATES: [AtomicU8; NAMES.len()] = [const { AtomicU8::new(UNREACHED) }; _];
/// The values of the two variables, kept in case the program changes its environment.
static SETTINGS: [AtomicUsize; 2] = [const { AtomicUsize::new(usize::MAX) }; _];

#[inline]
pub fn is_on(index: usize) -> bool {
    match STATES[index].load(Relaxed) {
        UNREACHED => reach(index),
        state => state == ON,
    }
}

#[cold]
fn reach(index: usize) -> bool {
    // SAFETY: glibc sets the variable once. The runtime may start before that.
    if unsafe { environ }.is_null() {
        return false;
    }
    let [chosen, log] = [(0, c"BSAN_BREAK"), (1, c"BSAN_BREAK_LOG")].map(|(place, name)| {
        if SETTINGS[place].load(Relaxed) == usize::MAX {
            // SAFETY: the name is a C string.
            SETTINGS[place].store(unsafe { getenv(name.as_ptr()) } as usize, Relaxed);
        }
        let value = SETTINGS[place].load(Relaxed) as *const c_char;
        // SAFETY: it came from the environment that the process started with.
        (!value.is_null()).then(|| unsafe { CStr::from_ptr(value) })
    });
    log.inspect(|log| append(log, NAMES[index]));
    let is_on = chosen.is_some_and(|name| name.to_bytes() == NAMES[index].as_bytes());
    STATES[index].store(if is_on { ON } else { OFF }, Relaxed);
    is_on
}

fn append(path: &CStr, name: &str) {
    const WRITE_AT_END: i64 = 0o2001;
    // glibc's own functions would act on a pending cancellation.
    const OPEN: i64 = 2;
    const WRITEV: i64 = 20;
    const CLOSE: i64 = 3;
    let line: [[usize; 2]; 2] = [name, "\n"].map(|text| [text.as_ptr() as usize, text.len()]);
    // SAFETY: `line` is two `iovec`s, and the descriptor is this function's own.
    unsafe {
        let errno = *__errno_location();
        let file = syscall(OPEN, path.as_ptr(), WRITE_AT_END);
        syscall(WRITEV, file, line.as_ptr().cast::<c_void>(), 2_i64);
        syscall(CLOSE, file);
        *__errno_location() = errno;
    }
}
