//! The core's own use of the C library.

pub use bsan_report::unnoticed::{keeping_errno, unnoticed};

/// Asks for fresh pages in one go, which is several times cheaper than a fault for each.
pub fn populate(bytes: std::ops::Range<usize>) {
    // SAFETY: the advice changes no contents. A kernel that refuses it supplies the pages later.
    keeping_errno(|| unsafe {
        libc::madvise(bytes.start as *mut _, bytes.len(), libc::MADV_POPULATE_WRITE)
    });
}

/// For less than a second. A signal may cut it short, and it does not act on a cancellation.
/// The saved registers are on the stack meanwhile, where another thread's collection finds their words.
pub fn sleep(time: std::time::Duration) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: time.subsec_nanos().into() };
    // SAFETY: the call only reads the time, and the stack pointer is put back.
    unsafe {
        std::arch::asm!(
            "push rbx", "push rbp", "push r12", "push r13", "push r14", "push r15",
            "syscall",
            "add rsp, 48",
            inout("rax") libc::SYS_nanosleep => _, in("rdi") &raw const time, in("rsi") 0_usize,
            clobber_abi("C"),
        );
    }
}
