//! The thread-local block through which provenance crosses calls.
//!
//! Slots are numbered by flattening the parameters (or the result) and counting every integer and
//! pointer. A caller writes `callee` and then the slot of each pointer and 64-bit integer. A callee
//! reads the slots, then believes them only if `callee` names it, then clears `callee`. Results go
//! back the same way through `returner`. In that order, a signal handler or an unchecked function in
//! between can only make provenance unknown.

use core::cell::Cell;

use crate::{Provenance, Site};

pub const THREAD_SYMBOL: &str = "__bsan_thread";
/// Arguments past this many have unknown provenance.
pub const ARGUMENT_SLOTS: usize = 16;
pub const RETURN_SLOTS: usize = 2;

/// Starts as all zeros. The wrapper defines it, with the initial-exec model.
#[repr(C)]
pub struct Thread {
    pub callee: Cell<usize>,
    pub returner: Cell<usize>,
    pub returns: [Cell<Provenance>; RETURN_SLOTS],
    /// The innermost call in progress that was made outside the standard library.
    pub site: Cell<*const Site>,
    /// The thread's own stack. Empty until the wrapper has met the thread, and after its end.
    pub stack_start: Cell<usize>,
    pub stack_size: Cell<usize>,
    /// The core's state for this thread.
    pub core: Cell<*mut ()>,
    /// Set while the core or the C allocator runs. Code that interrupts them is not checked.
    pub busy: Cell<bool>,
    /// Set while Rust's global allocator runs: what it takes from `malloc` is not tracked twice.
    pub in_rust_allocator: Cell<bool>,
    /// Set once the thread has ended. Destructors that run later still are not checked.
    pub ended: Cell<bool>,
    /// The slot of a `byval` argument holds the address of the caller's copy instead.
    pub arguments: [Cell<Provenance>; ARGUMENT_SLOTS],
    /// For a variadic call only: the slots of the unnamed arguments, and the value in each.
    pub first_variadic: Cell<u32>,
    pub end_variadic: Cell<u32>,
    pub values: [Cell<usize>; ARGUMENT_SLOTS],
    /// What the compare-exchange that is being checked expects to find, low half first.
    pub expected: [Cell<u64>; 2],
}

impl Thread {
    /// The calling thread's block. `Thread` is not `Sync`, so the reference cannot outlive it.
    #[inline(always)]
    pub fn current() -> &'static Self {
        // SAFETY: the wrapper defines the symbol with this layout, and all zeros is a valid `Thread`.
        unsafe { &*crate::arch::thread_block().cast() }
    }

    #[inline(always)]
    pub fn is_on_stack(&self, address: usize) -> bool {
        address.wrapping_sub(self.stack_start.get()) < self.stack_size.get()
    }
}
