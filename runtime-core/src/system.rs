//! The core's own use of the C library.

/// Asks for fresh pages in one go, which is several times cheaper than a fault for each.
pub fn populate(bytes: std::ops::Range<usize>) {
    // SAFETY: the advice changes no contents. A kernel that refuses it supplies the pages later.
    keeping_errno(|| unsafe {
        libc::madvise(bytes.start as *mut _, bytes.len(), libc::MADV_POPULATE_WRITE)
    });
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
