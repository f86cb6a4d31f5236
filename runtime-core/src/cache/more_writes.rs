//! A mask of the bytes near a node's write range that it may write too. A struct's fields are written in
//! turn, and one range would hold only one of them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use crate::store::Id;
use crate::store::ranges::bits;

/// The bytes of a mask. The word's other bits say how far below the write range it begins.
pub const WINDOW: usize = 58;
const MASK: u64 = (1 << WINDOW) - 1;

/// The mask, and the address of its first bit.
#[inline(always)]
pub fn get(node: Id) -> (u64, usize) {
    let word = node.more_writes.load(Relaxed);
    (word & MASK, node.writes.get().start.wrapping_sub((word >> WINDOW) as usize))
}

/// Like inline code, this needs no lock.
#[inline(always)]
pub fn holds(node: Id, address: usize, size: usize) -> bool {
    let (mask, base) = get(node);
    address >= base && shifted_down(mask, address - base).trailing_ones() as usize >= size
}

/// Goes before the write range is set to one that begins at `start` and holds `new`.
#[inline(always)]
pub fn add(node: Id, start: usize, new: &Range<usize>) {
    let (mask, old_base) = get(node);
    let lowest = old_base.saturating_add(mask.trailing_zeros() as usize);
    let base = if lowest < start && new.end - lowest <= WINDOW { lowest } else { start };
    let earlier = match base.checked_sub(old_base) {
        Some(rise) => shifted_down(mask, rise),
        None => mask << (old_base - base).min(WINDOW),
    };
    let (first, last) = (new.start - base, new.end - 1 - base);
    let added = if first < WINDOW { bits(first, last.min(WINDOW - 1)) } else { 0 };
    node.more_writes.store((earlier | added) & MASK | ((start - base) as u64) << WINDOW, Relaxed);
}

/// Goes before a hole is cut in the write range. The mask goes too if that may move the range's start.
#[inline(always)]
pub fn exclude(node: Id, hole: &Range<usize>) {
    let Range { start, end } = node.writes.get();
    if hole.start < end.max(start + WINDOW) && start < hole.end + WINDOW {
        node.more_writes.store(0, Relaxed);
    }
}

#[inline(always)]
fn shifted_down(mask: u64, bytes: usize) -> u64 {
    mask >> bytes.min(WINDOW)
}
