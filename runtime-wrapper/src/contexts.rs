//! The stacks of `makecontext`, which the collector must know of to find the words on them.

use core::sync::atomic::AtomicUsize;

use bsan_abi::entry;
use libc::ucontext_t;

use crate::arch::{Registers, forwarder};
use crate::system::libc_function;
use crate::{shadow, startup};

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
