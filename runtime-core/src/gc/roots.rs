//! Marks the tags on a thread's stack and in its registers. Anything that looks like one is one.

use std::mem::offset_of;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, without_provenance_mut};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Thread;
use bsan_abi::memory::{ShadowSlot, shadow_of};

use crate::store::pool;
use crate::sys::arch;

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
        // SAFETY: the caller's promise.
        pool::mark(unsafe { word_at(address) });
        mark_shadow_of(address);
    }
}

/// Stops at the first page that cannot be read. Returns the words scanned.
pub fn mark_if_mapped(bytes: Range<usize>) -> usize {
    const PAGE: usize = 4096;
    // A small stack has no room for the copy.
    let mut copy = vec![0_u64; PAGE / 8];
    let mut address = bytes.start & !7;
    while address < bytes.end {
        let size = ((address | (PAGE - 1)) + 1).min(bytes.end.next_multiple_of(8)) - address;
        let to = libc::iovec { iov_base: copy.as_mut_ptr().cast(), iov_len: size };
        let from = libc::iovec { iov_base: without_provenance_mut(address), iov_len: size };
        // SAFETY: the copy has room for the bytes, and the kernel checks the other address.
        if unsafe { libc::process_vm_readv(libc::getpid(), &to, 1, &from, 1, 0) } != size as isize {
            break;
        }
        for (&word, place) in copy[..size / 8].iter().zip((address..).step_by(8)) {
            pool::mark(word);
            mark_shadow_of(place);
        }
        address += size;
    }
    address.saturating_sub(bytes.start & !7) / 8
}

#[inline(always)]
fn mark_shadow_of(address: usize) {
    // SAFETY: all of shadow memory is mapped.
    pool::mark(unsafe { word_at(shadow_of(address) + offset_of!(ShadowSlot, provenance)) });
}

/// Marks the registers, and the stack if it is in the thread's. Returns the stack pointer, and the
/// words scanned.
#[inline(never)]
pub fn mark_own(thread: &Thread) -> (usize, usize) {
    let (saved, stack_pointer) = arch::saved_registers();
    saved.into_iter().for_each(pool::mark);
    thread.arguments.iter().chain(&thread.returns).for_each(|word| pool::mark(word.get().0));
    if !thread.is_on_stack(stack_pointer) {
        return (stack_pointer, 0);
    }
    let top = thread.stack_start.get() + thread.stack_size.get();
    // SAFETY: this part of the stack is in use.
    unsafe { mark_memory(stack_pointer..top) };
    (stack_pointer, (top - stack_pointer) / 8)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::Id;
    use crate::testing::Harness;

    /// There are more slots than saved registers, and this thread has no stack to scan.
    #[test]
    fn the_words_in_call_slots_are_marked() {
        // SAFETY: a thread's block starts as all zeros.
        let thread: Thread = unsafe { std::mem::zeroed() };
        let slots = || thread.arguments.iter().chain(&thread.returns);
        let allocations: Vec<_> = slots().map(|_| Harness::new(8)).collect();
        slots().zip(&allocations).for_each(|(slot, allocation)| slot.set(allocation.root()));
        let marked = || slots().filter(|slot| Id::of(slot.get()).is_seen()).count();
        assert_eq!(marked(), 0);
        mark_own(&thread);
        assert_eq!(marked(), allocations.len());
    }
}
