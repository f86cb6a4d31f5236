//! The provenance of pointers in memory.
//!
//! A slot holds provenance only if its page's card is set, so the shadow of a page with a clear
//! card is neither read nor written: touching it would cost a page fault. Nothing here touches
//! program memory, except to read around what has just been written.

mod cards;
mod clear;
mod copy;
mod foreign;
mod forget;
pub mod marks;
mod retag;
#[cfg(test)]
mod tests;

use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU64, AtomicUsize, compiler_fence};

use bsan_abi::memory::{ShadowSlot, shadow_of};
use bsan_abi::{NodeHeader, Provenance};

pub use self::clear::{
    begin_coroutine_stack, begin_stack, clear, clear_dead_stack, discard, end_stack,
};
pub use self::copy::{copy, copy_words, holds_provenance};
pub use self::foreign::{copy_through, forget_shared, store_through};
pub use self::forget::{__bsan_forget, expose_stored};
use crate::system::{PAGE, WORD};

/// A [`ShadowSlot`] that other threads may be using.
#[repr(C)]
struct Slot {
    value: AtomicUsize,
    provenance: AtomicU64,
}

const _: () = assert!(size_of::<Slot>() == size_of::<ShadowSlot>());

impl Slot {
    #[inline(always)]
    fn provenance(&self) -> Provenance {
        Provenance(self.provenance.load(Relaxed))
    }

    #[inline(always)]
    fn set(&self, value: usize, provenance: Provenance) {
        self.value.store(value, Relaxed);
        self.provenance.store(provenance.0, Relaxed);
    }

    #[inline(always)]
    fn erase(&self) {
        self.provenance.store(Provenance::UNKNOWN.0, Relaxed);
    }
}

/// The slots of `count` words from `address` on, which must lie in one page.
#[inline(always)]
fn slots(address: usize, count: usize) -> &'static [Slot] {
    debug_assert!(address % PAGE / WORD + count <= PAGE / WORD);
    // SAFETY: the shadow of every page is mapped from start-up on, and zeros are valid slots.
    unsafe { core::slice::from_raw_parts(shadow_of(address) as *const Slot, count) }
}

#[inline(always)]
fn slot(address: usize) -> &'static Slot {
    &slots(address, 1)[0]
}

#[inline(always)]
pub fn header(provenance: Provenance) -> &'static NodeHeader {
    // SAFETY: every word locates a header in the node region, which is mapped from start-up on.
    unsafe { &*(provenance.header() as *const NodeHeader) }
}

/// Tells a collection in progress of a word that it may have missed. Follows the store.
#[inline(always)]
fn mark_seen(provenance: Provenance) {
    compiler_fence(SeqCst);
    let seen = &header(provenance).seen;
    if seen.load(Relaxed) == 0 {
        seen.store(1, Relaxed);
    }
}

/// The provenance of the pointer `value`, which was loaded from `address`.
pub fn load(address: usize, value: usize) -> Provenance {
    if cards::is_set(address)
        && slot(address).value.load(Relaxed) == value
        && !slot(address).is_marked()
    {
        slot(address).provenance()
    } else {
        Provenance::UNKNOWN
    }
}

/// Notes that the pointer `value` was stored at `address`.
pub fn store(address: usize, value: usize, provenance: Provenance) {
    if provenance == Provenance::UNKNOWN {
        return clear(address, 1);
    }
    slot(address).set(value, provenance);
    note_stored(address, provenance);
}

#[inline(always)]
fn note_stored(address: usize, provenance: Provenance) {
    if !cards::is_set(address) {
        cards::set(address);
    }
    mark_seen(provenance);
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_mark_shadow() -> usize {
    let mut looked_at = 0;
    cards::for_each_page_outside_stacks(|page| {
        let mut previous = Provenance::UNKNOWN;
        for word in slots(page, PAGE / WORD).iter().map(Slot::provenance) {
            if word != Provenance::UNKNOWN && word != previous {
                previous = word;
                if header(word).key.load(Relaxed) == word.0 {
                    mark_seen(word);
                }
            }
        }
        looked_at += PAGE / WORD;
    });
    looked_at
}
