//! The thread-local block.

use core::cell::Cell;
use core::ptr;
use core::sync::atomic::{Ordering::SeqCst, compiler_fence};

use bsan_abi::Thread;

/// The thread-local block: the part that the ABI fixes, then the wrapper's own.
#[repr(C)]
pub struct Block {
    pub shared: Thread,
    /// The token of the atomic lock that the thread holds or waits for, or zero.
    pub atomic_lock: Cell<usize>,
    /// It allows asynchronous cancellation, which is why it is `busy`.
    pub is_cancellable: Cell<bool>,
    pub begun: Cell<bool>,
}

core::arch::global_asm!(
    ".pushsection .tbss.__bsan_thread, \"awT\", @nobits",
    ".balign 16",
    ".globl __bsan_thread",
    ".type __bsan_thread, @tls_object",
    "__bsan_thread:",
    ".zero {size}",
    ".size __bsan_thread, {size}",
    ".popsection",
    size = const size_of::<Block>(),
);

impl Block {
    #[inline(always)]
    pub fn current() -> &'static Self {
        let address = ptr::from_ref(Thread::current()).expose_provenance();
        // SAFETY: the symbol is defined above with room for a `Block`, and zeros are a valid one.
        unsafe { &*ptr::with_exposed_provenance(address) }
    }
}

/// Runs `action` with the core and the interposed allocator switched off.
#[inline(always)]
pub fn while_busy<T>(thread: &Thread, action: impl FnOnce() -> T) -> T {
    let was_busy = thread.busy.replace(true);
    compiler_fence(SeqCst);
    let result = action();
    compiler_fence(SeqCst);
    thread.busy.set(was_busy);
    result
}
