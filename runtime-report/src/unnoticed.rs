//! Calls of the C library that leave no trace in the program's state.

unsafe extern "C" {
    fn pthread_setcancelstate(state: i32, previous: *mut i32) -> i32;
}

/// For work that reads or writes files. The program's `errno` stays, and so does a pending
/// cancellation, which such a call would otherwise act on.
pub fn unnoticed<T>(action: impl FnOnce() -> T) -> T {
    const PTHREAD_CANCEL_DISABLE: i32 = 1;
    let mut state = 0;
    // SAFETY: the state is valid, and there is room for the previous one.
    unsafe { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut state) };
    let result = keeping_errno(action);
    // SAFETY: as above.
    unsafe { pthread_setcancelstate(state, &mut state) };
    result
}

#[inline(always)]
pub fn keeping_errno<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: it points to this thread's `errno`.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = action();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}
