//! The marks of bytes that were never written, as [`bsan_abi::checks::unwritten`] describes them.

use core::ops::Range;
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use bsan_abi::checks::unwritten::{FILL, TAG, ones};

use super::{Slot, cards, slot, slots};
use crate::system::{PAGE, WORD};

const WHOLE_WORD: usize = ones(8) as usize * FILL as usize;
/// How far around a marked byte to look for signs of a write that was not seen.
const NEIGHBOURHOOD: usize = 64;

impl Slot {
    /// Other threads may be writing the word's other bytes, so each has a byte of its own.
    #[inline(always)]
    fn marks(&self) -> &[AtomicU8; WORD] {
        // SAFETY: both are eight bytes that other threads may write.
        unsafe { &*self.value.as_ptr().cast() }
    }

    #[inline(always)]
    pub(super) fn is_marked(&self) -> bool {
        self.provenance() == TAG
    }

    #[inline(always)]
    fn unmark(&self, bytes: Range<usize>) {
        let own = (usize::MAX >> (8 * (WORD - bytes.len()))) << (8 * bytes.start);
        if self.value.load(Relaxed) & !own == 0 {
            self.erase();
        } else {
            self.marks()[bytes].iter().for_each(|mark| mark.store(0, Relaxed));
        }
    }

    /// A word in which a pointer starts has no room for marks.
    fn mark(&self, bytes: Range<usize>) {
        if !self.provenance().names_node() {
            if !self.is_marked() {
                self.set(0, TAG);
            }
            self.marks()[bytes].iter().for_each(|mark| mark.store(FILL, Relaxed));
        }
    }
}

/// The words that some bytes touch, each with those of its own bytes.
#[inline(always)]
fn words(bytes: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
    let end = if bytes.is_empty() { 0 } else { bytes.end.div_ceil(WORD) };
    (bytes.start / WORD..end)
        .map(|index| index * WORD)
        .map(move |word| (word, bytes.start.saturating_sub(word)..(bytes.end - word).min(WORD)))
}

#[inline(always)]
fn marked_slot(word: usize) -> Option<&'static Slot> {
    cards::is_set(word).then(|| slot(word)).filter(|slot| slot.is_marked())
}

/// Fills bytes, and marks them.
///
/// # Safety
/// They must be writable, and the program must not rely on what they hold.
pub unsafe fn fill(address: usize, size: usize) {
    // SAFETY: the caller's promise.
    unsafe { with_exposed_provenance_mut::<u8>(address).write_bytes(FILL, size) };
    let (mut start, end) = (address, address + size);
    while start < end {
        let stop = ((start | (PAGE - 1)) + 1).min(end);
        if !cards::is_set(start) {
            cards::set(start);
        }
        let first = start.next_multiple_of(WORD).min(stop);
        let last = (stop / WORD * WORD).max(first);
        if first < last {
            slots(first, (last - first) / WORD).iter().for_each(|slot| slot.set(WHOLE_WORD, TAG));
        }
        for edge in [start..first, last..stop].into_iter().filter(|edge| !edge.is_empty()) {
            slot(edge.start).mark(edge.start % WORD..edge.start % WORD + edge.len());
        }
        start = stop;
    }
}

/// Marks the bytes from an address on that have a bit.
pub fn set(address: usize, mut bits: u64) {
    while bits != 0 {
        let byte = address + bits.trailing_zeros() as usize;
        // Without a card, the page may be a shared one.
        if cards::is_set(byte) {
            slot(byte).mark(byte % WORD..byte % WORD + 1);
        }
        bits &= bits - 1;
    }
}

/// Takes the marks off some bytes, and leaves their pointers alone.
#[inline]
pub fn erase(address: usize, size: usize) {
    let (mut start, end) = (address, address.saturating_add(size));
    while start < end {
        let stop = (start | (PAGE - 1)).saturating_add(1).min(end);
        if cards::is_set(start) {
            for (word, bytes) in words(start..stop) {
                marked_slot(word).inspect(|slot| slot.unmark(bytes));
            }
        }
        start = stop;
    }
}

/// Takes the marks off the bytes at the ends of a range, if they share their words with others. Returns
/// the range's other slots.
#[inline(always)]
pub(super) fn erase_edges(mut all: &[Slot], address: usize, size: usize) -> &[Slot] {
    let (head, tail) = (address % WORD, (address + size) % WORD);
    if let [first, rest @ ..] = all
        && head != 0
        && first.is_marked()
    {
        first.unmark(head..(head + size).min(WORD));
        all = rest;
    }
    if let [rest @ .., last] = all
        && tail != 0
        && last.is_marked()
    {
        last.unmark(0..tail);
        all = rest;
    }
    all
}

/// A bit for each of at most 64 bytes that was never written.
///
/// # Safety
/// The bytes must be readable.
#[inline]
pub unsafe fn of(address: usize, size: usize) -> u64 {
    let mut bits = 0;
    for (word, bytes) in words(address..address + size) {
        let Some(slot) = marked_slot(word) else { continue };
        for byte in bytes.filter(|&byte| slot.marks()[byte].load(Relaxed) == FILL) {
            bits |= 1 << (word + byte - address);
        }
    }
    // SAFETY: the caller's promise.
    if bits != 0 && unsafe { has_unseen_write(address, size) } { 0 } else { bits }
}

/// Whether a marked byte nearby has lost its fill. Whatever wrote that may have written these too, with
/// the fill's own value.
///
/// # Safety
/// The bytes must be readable.
#[inline(never)]
unsafe fn has_unseen_write(address: usize, size: usize) -> bool {
    let pages = address / PAGE * PAGE..(address + size).next_multiple_of(PAGE);
    let near = address.saturating_sub(NEIGHBOURHOOD).max(pages.start)
        ..(address + size + NEIGHBOURHOOD).min(pages.end);
    words(near).any(|(word, _)| {
        marked_slot(word).is_some_and(|slot| {
            // SAFETY: the word lies in a page of the caller's bytes.
            let held = unsafe { with_exposed_provenance::<usize>(word).read_volatile() };
            let marked = (slot.value.load(Relaxed) & ones(8) as usize) * 0xff;
            (held ^ WHOLE_WORD) & marked != 0
        })
    })
}

const _: () = assert!(FILL & 1 == 1, "the lowest bit of a mark stands for it");

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::{clear, copy};
    use super::*;

    const SIZE: usize = 160;

    #[repr(align(4096))]
    struct Pages([u8; 2 * PAGE]);

    fn range() -> impl Strategy<Value = (usize, usize)> {
        (0..SIZE, prop_oneof![0..40usize, 0..SIZE]).prop_map(|(at, size)| (at, size.min(SIZE - at)))
    }

    proptest! {
        #![proptest_config(ProptestConfig { failure_persistence: None, ..Default::default() })]

        /// What is written has the fill's own value, so only the marks can tell.
        #[test]
        fn marks_follow_each_byte(steps in prop::collection::vec((0..3, range(), 0..SIZE), 1..30)) {
            let mut pages = Box::new(Pages([FILL; _]));
            let start = pages.0.as_mut_ptr().expose_provenance() + PAGE - SIZE / 2;
            let mut model = [false; SIZE];
            clear(start, SIZE);
            [start, start + SIZE].into_iter().for_each(cards::set);
            for (step, (at, size), from) in steps {
                let from = from.min(SIZE - size);
                // A long copy that shifts bytes within their words, and overlaps, may lose marks.
                let is_lossy = !at.abs_diff(from).is_multiple_of(WORD) && at.abs_diff(from) <= size + WORD;
                let size = if is_lossy { size.min(64) } else { size };
                // SAFETY: all these bytes lie in the pages, and hold the fill.
                unsafe {
                    match step {
                        0 => fill(start + at, size),
                        1 => clear(start + at, size),
                        _ => copy(start + at, start + from, size),
                    }
                }
                match step {
                    0 | 1 => model[at..at + size].fill(step == 0),
                    _ => model.copy_within(from..from + size, at),
                }
                // SAFETY: as above.
                let found = (0..SIZE).map(|byte| unsafe { of(start + byte, 1) } != 0);
                prop_assert_eq!(found.collect::<Vec<_>>(), model);
            }
            clear(start, SIZE);
        }
    }

    #[test]
    fn a_write_that_was_not_seen_casts_doubt_on_its_neighbours() {
        let mut words = Box::new([0_u64; 4]);
        let start = words.as_mut_ptr().expose_provenance();
        // SAFETY: all these bytes lie in the box.
        unsafe {
            fill(start, 32);
            assert_eq!(of(start + 3, 4), 0b1111);
            with_exposed_provenance_mut::<u8>(start + 20).write(1);
            assert_eq!(of(start + 3, 4), 0);
        }
        clear(start, 32);
    }
}
