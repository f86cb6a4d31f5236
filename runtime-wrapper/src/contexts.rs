//! The stacks of `makecontext`, which the collector must know of to find the words on them.

use core::sync::atomic::AtomicUsize;

use bsan_abi::entry;
use libc::ucontext_t;

use crate::system::libc_function;
use crate::{shadow, startup};

/// Defines a function that calls `$hook`, and then goes on to the address that it returns as if the
/// caller had gone there directly. That suits a function that is variadic or returns twice.
macro_rules! forwarder {
    ($name:literal, $hook:path) => {
        #[cfg(not(test))]
        $crate::stubs::assembly_function!(".weak", $name, [
            ".quad {signature}",
            ".irp register, r15, r14, r13, r12, rbp, rbx, rax, r9, r8, rcx, rdx, rsi, rdi",
            "push \\register",
            ".cfi_adjust_cfa_offset 8",
            ".endr",
            "mov rdi, rsp",
            "call {hook}",
            "mov r11, rax",
            ".irp register, rdi, rsi, rdx, rcx, r8, r9, rax, rbx, rbp, r12, r13, r14, r15",
            "pop \\register",
            ".cfi_adjust_cfa_offset -8",
            ".endr",
            "jmp r11",
        ], signature = const bsan_abi::SIGNATURE, hook = sym $hook);
    };
}

/// What a [`forwarder`] gives its hook: the integer arguments, and then its caller's other registers.
type Registers = [usize; 13];

forwarder!("makecontext", before_make);
forwarder!("swapcontext", before_swap);
forwarder!("setcontext", before_set);

/// # Safety
/// The registers are those of a call of `makecontext`.
#[cfg_attr(test, expect(dead_code))]
unsafe extern "C" fn before_make(registers: &Registers) -> usize {
    static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
    startup::ensure_started();
    // SAFETY: the caller has filled in the context's stack, and the core accepts any range.
    unsafe {
        let stack = (*(registers[0] as *const ucontext_t)).uc_stack;
        shadow::begin_coroutine_stack(stack.ss_sp.addr(), stack.ss_size);
        entry::__bsan_stack_made(stack.ss_sp.addr(), stack.ss_size);
    }
    libc_function(c"makecontext", &ORIGINAL)
}

#[cfg_attr(test, expect(dead_code))]
extern "C" fn before_swap(registers: &Registers) -> usize {
    static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
    leave_stack(registers);
    libc_function(c"swapcontext", &ORIGINAL)
}

#[cfg_attr(test, expect(dead_code))]
extern "C" fn before_set(registers: &Registers) -> usize {
    static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
    leave_stack(registers);
    libc_function(c"setcontext", &ORIGINAL)
}

/// The saved registers stay where they are, since nothing runs on a stack that has been left.
fn leave_stack(registers: &Registers) {
    startup::ensure_started();
    // SAFETY: the core has started.
    unsafe { entry::__bsan_stack_left(registers.as_ptr().addr()) };
}
