//! The core's own use of the C library.

pub use bsan_report::unnoticed::{keeping_errno, unnoticed};

/// Asks for fresh pages in one go, which is several times cheaper than a fault for each.
pub fn populate(bytes: std::ops::Range<usize>) {
    // SAFETY: the advice changes no contents. A kernel that refuses it supplies the pages later.
    keeping_errno(|| unsafe {
        libc::madvise(bytes.start as *mut _, bytes.len(), libc::MADV_POPULATE_WRITE)
    });
}
