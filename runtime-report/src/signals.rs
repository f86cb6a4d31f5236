//! Looking at signals, and holding them off.

use std::ffi::c_int;
use std::ptr::null_mut;

pub fn action(signal: c_int) -> libc::sigaction {
    // SAFETY: zeros are a valid action, and the call only fills it in.
    unsafe {
        let mut action = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action
    }
}

pub fn all() -> libc::sigset_t {
    let mut all = set_of(&[]);
    // SAFETY: the set is valid.
    unsafe { libc::sigfillset(&mut all) };
    all
}

pub fn blocking<T>(signals: &libc::sigset_t, work: impl FnOnce() -> T) -> T {
    let mut before = *signals;
    // SAFETY: both sets are valid.
    unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, signals, &mut before) };
    let result = work();
    // SAFETY: as above.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut()) };
    result
}

pub fn set_of(signals: &[c_int]) -> libc::sigset_t {
    // SAFETY: zeros are the empty set.
    unsafe {
        let mut set = std::mem::zeroed();
        signals.iter().for_each(|signal| _ = libc::sigaddset(&mut set, *signal));
        set
    }
}
