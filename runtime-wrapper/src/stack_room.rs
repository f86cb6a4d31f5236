//! Larger stacks, so that a program that fits its stack plain fits it checked.
//!
//! A checked frame can be three times the size of a plain one, and the runtime's frames come on top.

use core::mem::MaybeUninit;
use core::ptr;

use libc::pthread_attr_t;

const FACTOR: usize = 4;
const LEAST_EXTRA: usize = 256 << 10;
/// Keeps a request that is already huge from being refused.
const MOST_EXTRA: usize = 768 << 20;
/// The kernel leaves 128 MiB free below the main stack, whatever the limit was at `exec`.
const FREE_BELOW_MAIN: u64 = 120 << 20;

fn enlarged(size: usize) -> usize {
    size.saturating_add(size.saturating_mul(FACTOR - 1).clamp(LEAST_EXTRA, MOST_EXTRA))
}

/// Raises the soft limit, from which glibc and Rust's overflow handler learn where the stack ends.
/// glibc has already taken its default for threads from the old one.
pub fn enlarge_main() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls are given a valid struct.
    unsafe {
        libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
        let wanted = (enlarged(limit.rlim_cur as usize) as u64).min(FREE_BELOW_MAIN);
        limit.rlim_cur = wanted.clamp(limit.rlim_cur, limit.rlim_max);
        libc::setrlimit(libc::RLIMIT_STACK, &limit);
    }
}

/// Calls `create` with attributes like these, but for a larger stack, unless they supply one.
///
/// # Safety
/// `attributes` is null or initialised.
pub unsafe fn with_enlarged(
    attributes: *const pthread_attr_t,
    create: impl FnOnce(*const pthread_attr_t) -> i32,
) -> i32 {
    unsafe extern "C" {
        fn pthread_getattr_default_np(attributes: *mut pthread_attr_t) -> i32;
    }
    let mut copy = MaybeUninit::<pthread_attr_t>::uninit();
    let copy = copy.as_mut_ptr();
    // SAFETY: the copy is initialised first. A bytewise one shares the original's CPU set, so only a
    // copy of the defaults is destroyed.
    unsafe {
        if !attributes.is_null() {
            copy.write(attributes.read());
        } else if pthread_getattr_default_np(copy) != 0 {
            return create(attributes);
        }
        let (mut start, mut size) = (ptr::null_mut(), 0);
        libc::pthread_attr_getstack(copy, &mut start, &mut size);
        // glibc keeps the stack's end, which is null if the program supplied none.
        if start.addr().wrapping_add(size) == 0 {
            libc::pthread_attr_getstacksize(copy, &mut size);
            libc::pthread_attr_setstacksize(copy, enlarged(size));
        }
        let error = create(copy);
        if attributes.is_null() {
            libc::pthread_attr_destroy(copy);
        }
        error
    }
}
