//! What is particular to x86-64.

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

pub const CACHE_LINE: usize = 64;

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(address)) };
}

/// The registers that a callee must keep, and the stack pointer. The callers' other registers are on
/// the stack.
#[inline(always)]
pub fn saved_registers() -> ([u64; 6], usize) {
    let mut saved = [0_u64; 6];
    let stack_pointer: usize;
    // SAFETY: it writes the six words of `saved`.
    unsafe {
        asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12",
            "mov [rax + 24], r13", "mov [rax + 32], r14", "mov [rax + 40], r15",
            "mov rax, rsp",
            inout("rax") saved.as_mut_ptr().expose_provenance() => stack_pointer,
            options(nostack, preserves_flags),
        );
    }
    (saved, stack_pointer)
}

/// For less than a second. A signal may cut it short, and it does not act on a cancellation.
/// The saved registers are on the stack meanwhile, where another thread's collection finds their tags.
pub fn sleep(time: std::time::Duration) {
    let time = libc::timespec { tv_sec: 0, tv_nsec: time.subsec_nanos().into() };
    // SAFETY: the call only reads the time, and the stack pointer is put back.
    unsafe {
        asm!(
            "push rbx", "push rbp", "push r12", "push r13", "push r14", "push r15",
            "syscall",
            "add rsp, 48",
            inout("rax") libc::SYS_nanosleep => _, in("rdi") &raw const time, in("rsi") 0_usize,
            clobber_abi("C"),
        );
    }
}
