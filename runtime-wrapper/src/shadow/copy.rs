//! Moving provenance as `memmove` moves bytes.

use core::sync::atomic::Ordering::Relaxed;

use bsan_abi::checks::unwritten::TAG;
use bsan_abi::{Provenance, Thread};

use super::clear::{clear_written, erase};
use super::{Slot, cards, clear, mark_seen, marks, slot, slots, store};
use crate::system::{PAGE, WORD};

const MARKS_AT_ONCE: usize = u64::BITS as usize;

/// Follows a `memmove`. A pointer that is not wholly inside the source is not carried over, unless the
/// source is wholly inside the pointer.
///
/// # Safety
/// The destination must be readable, and so must a source that is not whole words.
#[inline(always)]
pub unsafe fn copy(to: usize, from: usize, size: usize) {
    let room = PAGE - (to % PAGE).max(from % PAGE);
    if (to | from | size).is_multiple_of(WORD) && size <= room {
        copy_in_page(to, from, size / WORD);
    } else {
        // SAFETY: the caller's promise.
        unsafe { copy_any(to, from, size) }
    }
}

/// Copies the slots of `count` words, where neither range leaves its page.
#[inline(always)]
fn copy_in_page(to: usize, from: usize, count: usize) {
    let (target, source) = (slots(to, count), slots(from, count));
    let thread = Thread::current();
    if thread.is_on_stack(to) && thread.is_on_stack(from) {
        in_safe_order(target, source, |target, source| {
            target.set(source.value.load(Relaxed), source.provenance());
        });
    } else if !cards::is_set(from) {
        if cards::is_set(to) {
            erase(target);
        }
    } else if cards::is_set(to) {
        copy_and_mark(target, source);
    } else {
        copy_to_clear_page(to, source);
    }
}

#[inline(always)]
fn copy_and_mark(target: &[Slot], source: &[Slot]) {
    in_safe_order(target, source, |target, source| {
        let provenance = source.provenance();
        target.set(source.value.load(Relaxed), provenance);
        // The unknown word counts as seen, so no branch depends on the data.
        mark_seen(provenance);
    });
}

#[inline(never)]
fn copy_to_clear_page(to: usize, source: &[Slot]) {
    if any_pointer_or_mark(source) {
        cards::set(to);
        copy_and_mark(slots(to, source.len()), source);
    }
}

/// Integers that were written as such are not worth a page of shadow.
#[inline(always)]
fn any_pointer_or_mark(slots: &[Slot]) -> bool {
    slots.iter().fold(0, |all, slot| all | slot.provenance().0) & !Provenance::STRIPPED.0 != 0
}

#[inline(always)]
fn any_pointer(slots: &[Slot]) -> bool {
    slots.iter().fold(0, |all, slot| all | slot.provenance().0) & !(Provenance::STRIPPED.0 | TAG.0)
        != 0
}

/// Visits pairs of slots so that none is overwritten before it is read.
#[inline(always)]
fn in_safe_order(target: &[Slot], source: &[Slot], visit: impl Fn(&Slot, &Slot)) {
    let pairs = target.iter().zip(source);
    if must_go_backwards(target.as_ptr().addr(), source.as_ptr().addr(), size_of_val(source)) {
        pairs.rev().for_each(|(target, source)| visit(target, source));
    } else {
        pairs.for_each(|(target, source)| visit(target, source));
    }
}

#[inline(always)]
fn must_go_backwards(to: usize, from: usize, size: usize) -> bool {
    to.wrapping_sub(from) < size
}

/// # Safety
/// As for [`copy`].
#[inline(never)]
unsafe fn copy_any(to: usize, from: usize, size: usize) {
    if to == from {
        return;
    }
    if (to | from | size).is_multiple_of(WORD) {
        return copy_words(to, from, size);
    }
    if to % WORD == from % WORD && size > MARKS_AT_ONCE && holds_provenance(from, size) {
        // The whole words take their marks along, which is far quicker than going by bytes.
        let (head, tail) = (to.next_multiple_of(WORD) - to, (to + size) % WORD);
        // SAFETY: the caller's promise.
        unsafe {
            let ends = [marks::of(from, head), marks::of(from + size - tail, tail)];
            Moved { to, from, size }.copy_in_step();
            marks::erase(to, head);
            marks::set(to, ends[0]);
            return marks::set(to + size - tail, ends[1]);
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        let first = marks::of(from, size.min(MARKS_AT_ONCE));
        copy_ragged(to, from, size);
        marks::set(to, first);
        // Where the ranges overlap, the rest is left without its marks.
        let rest = if to.abs_diff(from) > size + WORD { size.min(PAGE) } else { 0 };
        for offset in (MARKS_AT_ONCE..rest).step_by(MARKS_AT_ONCE) {
            marks::set(to + offset, marks::of(from + offset, MARKS_AT_ONCE.min(size - offset)));
        }
    }
}

/// Moves the pointers of a range that is not whole words, and leaves no mark that the bytes had before.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
unsafe fn copy_ragged(to: usize, from: usize, size: usize) {
    if size < WORD {
        // SAFETY: the caller's promise.
        return unsafe { copy_piece(to, from, size) };
    }
    if !holds(from, size, any_pointer) {
        // SAFETY: the caller's promise.
        return unsafe { clear_written(to, size) };
    }
    let moved = Moved { to, from, size };
    // SAFETY: the caller's promise.
    unsafe { if to % WORD == from % WORD { moved.copy_in_step() } else { moved.copy_shifted() } }
    if to % WORD == from % WORD {
        marks::erase(to, to.next_multiple_of(WORD) - to);
    } else {
        marks::erase(to, size);
    }
}

/// A pointer's first piece takes its slot along, which is believed once the others have come too.
///
/// # Safety
/// Both ranges must be readable.
unsafe fn copy_piece(to: usize, from: usize, size: usize) {
    if size == 0 {
        return;
    }
    let page = from / PAGE * PAGE;
    let mut starts = (from + size).saturating_sub(WORD).max(page)..=from.min(page + PAGE - WORD);
    let is_start = |&start: &usize| {
        // SAFETY: the word lies in the page of the source's first byte.
        let value = || unsafe { (start as *const usize).read_unaligned() };
        slot(start).provenance().names_node() && slot(start).value.load(Relaxed) == value()
    };
    let Some(start) = cards::is_set(from).then(|| starts.find(is_start)).flatten() else {
        // SAFETY: the caller's promise.
        return unsafe { clear_written(to, size) };
    };
    let (value, provenance) = (slot(start).value.load(Relaxed), slot(start).provenance());
    let is_under_way = super::load(to, value) == provenance;
    if start == from || !is_under_way {
        clear(to, size);
    }
    if start == from {
        store(to, value, provenance);
    }
    marks::erase(to, size);
}

/// Whether a pointer with provenance may start in these bytes, or their words may have marks.
#[inline]
pub fn holds_provenance(address: usize, size: usize) -> bool {
    holds(address, size, any_pointer_or_mark)
}

#[inline(always)]
fn holds(address: usize, size: usize, any_wanted: impl Fn(&[Slot]) -> bool) -> bool {
    let (mut address, end) = (address / WORD * WORD, address + size);
    while address < end {
        let stop = ((address | (PAGE - 1)) + 1).min(end);
        if cards::is_set(address) && any_wanted(slots(address, (stop - address).div_ceil(WORD))) {
            return true;
        }
        address = stop;
    }
    false
}

/// Copies the slots of whole, aligned words. Neither range need be readable.
pub fn copy_words(to: usize, from: usize, size: usize) {
    let backwards = must_go_backwards(to, from, size);
    let mut left = size;
    while left != 0 {
        let (offset, length) = if backwards {
            let behind = |start: usize| (start + left - 1) % PAGE + 1;
            let length = left.min(behind(to)).min(behind(from));
            (left - length, length)
        } else {
            let offset = size - left;
            let ahead = |start: usize| PAGE - (start + offset) % PAGE;
            (offset, left.min(ahead(to)).min(ahead(from)))
        };
        // Long runs of plain data are common, and their shadow is best left untouched.
        if holds_provenance(from + offset, length) {
            copy_in_page(to + offset, from + offset, length / WORD);
        } else {
            clear(to + offset, length);
        }
        left -= length;
    }
}

/// A move of at least one word's length, whose destination is readable.
#[derive(Clone, Copy)]
struct Moved {
    to: usize,
    from: usize,
    size: usize,
}

impl Moved {
    /// Source and destination are equally misaligned, so only the ends need care.
    unsafe fn copy_in_step(self) {
        let Self { to, from, size } = self;
        let head = to.next_multiple_of(WORD) - to;
        let body = (size - head) / WORD * WORD;
        // SAFETY: the destination is readable.
        let first = unsafe { self.pointer_in(to / WORD * WORD) };
        copy_words(to + head, from + head, body);
        clear(to + head + body, size - head - body);
        if head != 0 {
            store(to, first.0, first.1);
        }
    }

    unsafe fn copy_shifted(self) {
        let words = (self.to / WORD..(self.to + self.size).div_ceil(WORD)).map(|word| word * WORD);
        let copy_word = |word| {
            // SAFETY: the destination is readable.
            let (value, provenance) = unsafe { self.pointer_in(word) };
            store(word, value, provenance);
        };
        // Ranges that share no byte can still share a word.
        if self.to > self.from {
            words.rev().for_each(copy_word)
        } else {
            words.for_each(copy_word)
        }
    }

    /// The pointer that now starts in one word of the destination. A slot does not say where in its
    /// word the pointer starts, so each place is compared with the value.
    unsafe fn pointer_in(self, word: usize) -> (usize, Provenance) {
        let starts = word.max(self.to)..(word + WORD).min(self.to + self.size - (WORD - 1));
        for start in starts.rev() {
            let origin = start - self.to + self.from;
            if !cards::is_set(origin) || !any_pointer(slots(origin, 1)) {
                continue;
            }
            // SAFETY: these bytes lie in the destination.
            let value = unsafe { (start as *const usize).read_unaligned() };
            // Null would match any run of zeros, and needs no provenance.
            if value != 0 && slot(origin).value.load(Relaxed) == value {
                return (value, slot(origin).provenance());
            }
        }
        (0, Provenance::UNKNOWN)
    }
}
