//! Tells a thread's own frames from those on a coroutine's stack or a signal stack.
//!
//! Such a stack may be an array on the thread's own, so the address alone does not say.

use std::ops::Range;

use bsan_abi::Thread;

/// No smaller array can be a stack: the kernel asks this much for a signal's frame alone.
const SMALLEST_STACK: usize = libc::MINSIGSTKSZ;

/// The live slots of the thread's own stack that are large enough to be one, highest first.
#[derive(Default)]
pub struct LargeSlots(Vec<Range<usize>>);

impl LargeSlots {
    #[inline(always)]
    pub fn is_own_frame(&self, thread: &Thread, address: usize) -> bool {
        let mut below = self.0.iter().rev().take_while(|slot| slot.start <= address);
        thread.is_on_stack(address) && !below.any(|slot| address < slot.end)
    }

    #[inline(always)]
    pub fn begin(&mut self, bytes: Range<usize>) {
        if bytes.len() >= SMALLEST_STACK {
            self.replace(bytes.clone(), Some(bytes));
        }
    }

    #[inline(always)]
    pub fn end(&mut self, bytes: Range<usize>) {
        // One that lies in another is a coroutine's, and was never listed.
        if bytes.len() >= SMALLEST_STACK && self.0.iter().rev().any(|slot| *slot == bytes) {
            self.replace(bytes, None);
        }
    }

    #[inline(never)]
    fn replace(&mut self, bytes: Range<usize>, new: Option<Range<usize>>) {
        let first = self.0.partition_point(|slot| slot.start >= bytes.end);
        let end = self.0.partition_point(|slot| slot.end > bytes.start);
        self.0.splice(first..end, new);
    }
}
