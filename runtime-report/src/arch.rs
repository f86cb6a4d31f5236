//! What is particular to x86-64.

/// The places of the program counter and the stack pointer among a context's registers.
pub const CODE_AND_STACK: [usize; 2] = [libc::REG_RIP as usize, libc::REG_RSP as usize];

/// The frame pointer links the two stacks, so that the unwinder walks from the new into the old.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on_stack(
    argument: &mut &mut dyn FnMut(),
    function: extern "C" fn(&mut &mut dyn FnMut()),
    top: *mut u8,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

/// Traps into the debugger, with these values in the registers that `rustc-flags/include/bsan.gdb` reads.
#[inline(always)]
pub fn trap(mark: u64, frame: usize, inlined: usize) {
    // SAFETY: the debugger takes the trap. Unlike `raise`, it cannot be blocked.
    unsafe { std::arch::asm!("int3", "nop", in("rax") mark, in("rdi") frame, in("rsi") inlined) };
}
