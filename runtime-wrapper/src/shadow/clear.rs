//! Forgetting the provenance in a range of memory.

use core::ffi::c_void;
use core::ops::Range;
use core::sync::atomic::Ordering::Relaxed;

use bsan_abi::Thread;
use bsan_abi::memory::shadow_of;

use super::{Slot, cards, marks, slot, slots};
use crate::system::{PAGE, USER_SPACE_END, WORD, keeping_errno};

/// A clear of at least this many bytes gives the shadow back to the system. Smaller blocks tend to
/// be used again soon, and then the page faults would cost more than they save.
const RELEASE_SIZE: usize = 4 << 20;
/// The shadow of this many pages is not worth a system call.
const FEW_PAGES: usize = 4;
/// The dead stack this close to the live one is about to be used again.
const WARM_STACK: usize = 2 * PAGE;

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_clear(address: usize, size: usize) {
    // SAFETY: checked code writes these bytes.
    unsafe { clear_written(address, size) }
}

/// As [`clear`], but spares a pointer that starts after the bytes in their last word, as in a packed struct.
///
/// # Safety
/// The bytes must be readable.
#[inline(always)]
pub unsafe fn clear_written(address: usize, size: usize) {
    let end = address.wrapping_add(size);
    let is_there = |start: usize| {
        // SAFETY: the word lies in the page of the last byte.
        slot(end).value.load(Relaxed) == unsafe { (start as *const usize).read_unaligned() }
    };
    let is_spared = !end.is_multiple_of(WORD)
        && size != 0
        && cards::is_set(end)
        && slot(end).provenance().names_node()
        && end % PAGE < PAGE - WORD
        && (end..end.next_multiple_of(WORD)).any(is_there);
    clear(address, if is_spared { (end / WORD * WORD).saturating_sub(address) } else { size });
}

/// Forgets each pointer that starts in a word which these bytes touch, and the marks of the bytes.
#[inline(always)]
pub fn clear(address: usize, size: usize) {
    if size.wrapping_sub(1) < PAGE - 1 - address % PAGE {
        clear_in_page(address, size);
    } else if size != 0 {
        clear_pages(address..address.saturating_add(size).min(usize::MAX - PAGE));
    }
}

#[inline(always)]
fn clear_in_page(address: usize, size: usize) {
    if cards::is_set(address) {
        let all = slots(address, (address % WORD + size).div_ceil(WORD));
        erase(marks::erase_edges(all, address, size));
    }
}

#[inline(always)]
pub(super) fn erase(slots: &[Slot]) {
    // Overlapping stores cover each short length without a loop.
    let count = slots.len();
    match count {
        0 => {}
        1..=3 => [0, count / 2, count - 1].into_iter().for_each(|index| slots[index].erase()),
        4..=8 => (0..4).for_each(|index| {
            slots[index].erase();
            slots[count - 1 - index].erase();
        }),
        _ => erase_many(slots),
    }
}

/// Reads before it writes, so that the shadow of plain data never takes up memory.
#[inline(never)]
fn erase_many(slots: &[Slot]) {
    let (groups, _) = slots.as_chunks::<8>();
    for group in groups.iter().chain(slots.last_chunk()) {
        if any_provenance(group) {
            group.iter().for_each(Slot::erase);
        }
    }
}

#[inline(always)]
pub(super) fn any_provenance(slots: &[Slot]) -> bool {
    slots.iter().fold(0, |all, slot| all | slot.provenance().0) != 0
}

#[inline(never)]
fn clear_pages(range: Range<usize>) {
    if range.is_empty() {
        return;
    }
    let start = range.start.next_multiple_of(PAGE).min(range.end);
    let end = (range.end / PAGE * PAGE).max(start);
    for edge in [range.start..start, end..range.end] {
        if !edge.is_empty() {
            clear_in_page(edge.start, edge.len());
        }
    }
    let (is_big, mut erased) = (end - start >= RELEASE_SIZE, 0);
    for part in cards::chunks(start..end) {
        let mut used: Option<Range<usize>> = None;
        cards::take_each_set(part, |page| {
            if is_big && erased == FEW_PAGES {
                used.get_or_insert(page..page).end = page + PAGE;
            } else {
                erase_many(slots(page, PAGE / WORD));
                erased += 1;
            }
        });
        if let Some(pages) = used {
            release(pages);
        }
    }
}

/// Gives back the shadow of whole pages, which then reads as zeros.
fn release(pages: Range<usize>) {
    let shadow = shadow_of(pages.start);
    let size = pages.len() / WORD * size_of::<Slot>();
    let is_contiguous = shadow + size == shadow_of(pages.end);
    // SAFETY: the range is whole pages of shadow.
    let advise = || unsafe { libc::madvise(shadow as *mut c_void, size, libc::MADV_DONTNEED) };
    // The advice fails if the memory is locked.
    if !is_contiguous || keeping_errno(advise) != 0 {
        pages.step_by(PAGE).for_each(|page| erase_many(slots(page, PAGE / WORD)));
    }
}

/// Makes these whole pages a thread's stack, without what an earlier user left in their shadow.
pub fn begin_stack(pages: Range<usize>) {
    clear(pages.start, pages.len());
    cards::fill(pages, cards::STACK);
}

/// Checked code stores pointers in its frame without looking at the cards.
pub fn begin_coroutine_stack(start: usize, size: usize) {
    let Some(end) = start.checked_add(size).filter(|&end| size != 0 && end <= USER_SPACE_END)
    else {
        return;
    };
    discard(start, size);
    cards::set(start);
    cards::set(end - 1);
    cards::fill(start.next_multiple_of(PAGE)..end / PAGE * PAGE, cards::STACK);
}

/// Clears memory that is given back, and may have been a coroutine's stack.
#[inline(always)]
pub fn discard(address: usize, size: usize) {
    #[inline(never)]
    fn end_stacks_in(address: usize, size: usize) {
        for part in cards::chunks(address.next_multiple_of(PAGE)..(address + size) / PAGE * PAGE) {
            let mut stack: Option<Range<usize>> = None;
            cards::for_each_set(part, |page, value| {
                // A program's own allocator may hand out part of a thread's stack.
                if value == cards::STACK && !Thread::current().is_on_stack(page) {
                    stack.get_or_insert(page..page).end = page + PAGE;
                }
            });
            stack.into_iter().for_each(end_stack);
        }
    }
    if (PAGE..USER_SPACE_END).contains(&size) && address < USER_SPACE_END {
        end_stacks_in(address, size);
    }
    clear(address, size);
}

pub fn end_stack(pages: Range<usize>) {
    release(pages.clone());
    cards::fill(pages, cards::CLEAR);
}

/// Clears a stack from its page-aligned start. Nothing records how deep it has been.
pub fn clear_dead_stack(dead: Range<usize>) {
    let warm = (dead.end.saturating_sub(WARM_STACK) / PAGE * PAGE).max(dead.start);
    release(dead.start..warm);
    clear(warm, dead.end - warm);
}
