//! Marks the words on a thread's stack and in its registers. Anything that looks like one is one.

use std::ops::Range;
use std::ptr::with_exposed_provenance;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Thread;
use bsan_abi::memory::{ShadowSlot, shadow_of};

use crate::pool;

/// # Safety
/// The word is mapped.
#[inline(always)]
unsafe fn word_at(address: usize) -> u64 {
    // SAFETY: the caller's promise. Its thread may be writing it, hence the atomic load.
    unsafe { (*with_exposed_provenance::<AtomicU64>(address)).load(Relaxed) }
}

/// # Safety
/// The bytes are mapped and stay so.
pub unsafe fn mark_memory(bytes: Range<usize>) {
    for address in (bytes.start & !7..bytes.end).step_by(8) {
        // SAFETY: the caller's promise, and all of shadow memory is mapped.
        unsafe {
            pool::mark(word_at(address));
            pool::mark(word_at(shadow_of(address) + std::mem::offset_of!(ShadowSlot, provenance)));
        }
    }
}

/// Returns the stack pointer, if that is on the thread's own stack, and the words scanned.
#[inline(never)]
pub fn mark_own(thread: &Thread) -> (Option<usize>, usize) {
    let mut saved = [0_u64; 6];
    let stack_pointer: usize;
    // SAFETY: it writes the six words of `saved`. The callers' other registers are on the stack.
    unsafe {
        std::arch::asm!(
            "mov [rax], rbx", "mov [rax + 8], rbp", "mov [rax + 16], r12",
            "mov [rax + 24], r13", "mov [rax + 32], r14", "mov [rax + 40], r15",
            "mov rax, rsp",
            inout("rax") saved.as_mut_ptr().expose_provenance() => stack_pointer,
            options(nostack, preserves_flags),
        );
    }
    saved.into_iter().for_each(pool::mark);
    thread.arguments.iter().chain(&thread.returns).for_each(|word| pool::mark(word.get().0));
    // The extent of a signal stack or a coroutine's is unknown.
    if !thread.is_on_stack(stack_pointer) {
        return (None, 0);
    }
    let top = thread.stack_start.get() + thread.stack_size.get();
    // SAFETY: this part of the stack is in use.
    unsafe { mark_memory(stack_pointer..top) };
    (Some(stack_pointer), (top - stack_pointer) / 8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::node::Id;
    use crate::testing::Harness;

    /// There are more slots than saved registers, and this thread has no stack to scan.
    #[test]
    fn the_words_in_call_slots_are_marked() {
        // SAFETY: a thread's block starts as all zeros.
        let thread: Thread = unsafe { std::mem::zeroed() };
        let slots = || thread.arguments.iter().chain(&thread.returns);
        let allocations: Vec<_> = slots().map(|_| Harness::new(8)).collect();
        slots().zip(&allocations).for_each(|(slot, allocation)| slot.set(allocation.root()));
        let marked = || slots().filter(|slot| Id::of(slot.get()).seen.load(Relaxed) != 0).count();
        assert_eq!(marked(), 0);
        mark_own(&thread);
        assert_eq!(marked(), allocations.len());
    }
}
