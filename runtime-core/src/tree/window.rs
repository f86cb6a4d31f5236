//! A shortcut for a node that writes many new bytes in a row, as when a buffer is filled or sorted.
//!
//! A whole window of bytes is checked for writing once. Writes there then only set bits, which go
//! into the history before anything else happens to the allocation.

use std::ops::Range;

use super::history::{LEAF, Mark, Rare, State};
use super::{Tree, contains, overlap, state};
use crate::local::Local;
use crate::node::Id;

/// After writes from this many places in the source, a window is emptied.
const PLACES: usize = 8;
/// The first window opens after this many writes, and another when later ones have paid for it.
const FIRST_STREAK: u32 = 6;
/// Each write of the streak pays for checking this many bytes on either side.
const REACH_PER_WRITE: usize = 128;
const MAX_REACH: usize = 1 << 20;

/// Counts one node's writes since the clock last moved.
#[derive(Default)]
pub struct Streak {
    node: Id,
    length: u32,
    /// The length at which the last window was tried.
    tried_at: u32,
}

#[derive(Default)]
pub struct Window {
    bytes: Range<usize>,
    marks: [Mark; PLACES],
    mark_count: usize,
    /// For each leaf from the window's first, and each mark, the bytes written.
    masks: Vec<[u64; PLACES]>,
    /// The masks that are not empty, counted from the first.
    written: Vec<u32>,
}

impl Tree {
    /// Follows a write that went into the history.
    #[inline(always)]
    pub(super) fn extend_streak(
        &self,
        local: &mut Local,
        via: Id,
        bytes: &Range<usize>,
        clock_moved: bool,
    ) {
        let streak = &mut self.history().streak;
        if clock_moved || streak.node != via {
            *streak = Streak { node: via, length: 0, tried_at: 0 };
        }
        streak.length = streak.length.wrapping_add(1);
        let price = streak.tried_at.clamp(FIRST_STREAK, (MAX_REACH / REACH_PER_WRITE) as u32);
        if streak.length.wrapping_sub(streak.tried_at) >= price {
            streak.tried_at = streak.length;
            let reach = (streak.length as usize * REACH_PER_WRITE).min(MAX_REACH);
            self.open_window(local, via, bytes, reach);
        }
    }

    #[inline(never)]
    fn open_window(&self, local: &mut Local, via: Id, around: &Range<usize>, reach: usize) {
        let near = around.start.saturating_sub(reach)..around.end + reach;
        let bytes = overlap(&near, &self.range_of_protectors_above(via));
        // Writes that strike a node, or stray outside a protector's range, leave more than a state.
        let is_simple = contains(&bytes, around) && !self.state().has(state::RESERVED_IM);
        if !is_simple || bytes.len() <= LEAF || self.check_write(local, via, bytes.clone()).is_err()
        {
            return;
        }
        self.uncache_for_write(via, &bytes);
        self.tick(self.history(), via, &bytes);
        let window = &mut self.history().rare.get_or_insert_default().window;
        let leaves = (bytes.end - 1) / LEAF - bytes.start / LEAF + 1;
        window.masks.resize(leaves.max(window.masks.len()), [0; PLACES]);
        (window.bytes, window.mark_count) = (bytes, 0);
        self.state().insert(state::WINDOW_OPEN);
    }

    /// Such a node may read with the window open. It is allowed all the bytes, and whatever its read
    /// does to a state that is out of date, closing the window replaces.
    #[inline(always)]
    pub(super) fn is_writing_window(&self, via: Id) -> bool {
        self.existing_history().is_some_and(|history| history.streak.node == via)
    }

    /// Returns whether the open window took the write.
    #[inline(always)]
    pub fn write_in_window(&self, via: Id, bytes: &Range<usize>, mark: Mark) -> bool {
        let Some(history) = self.existing_history() else { return false };
        let Some(Rare { window, .. }) = history.rare.as_deref_mut() else { return false };
        let (leaf, first) = (bytes.start / LEAF, bytes.start % LEAF);
        if history.streak.node != via || !contains(&window.bytes, bytes) || bytes.len() > 4 * LEAF {
            return false;
        }
        let place = match window.marks[..window.mark_count].iter().position(|&known| known == mark)
        {
            Some(place) => place,
            None if window.mark_count == PLACES => return false,
            None => {
                window.marks[window.mark_count] = mark;
                window.mark_count += 1;
                window.mark_count - 1
            }
        };
        let (mut index, mut first, mut left) =
            (leaf - window.bytes.start / LEAF, first, bytes.len());
        while left > 0 {
            let count = left.min(LEAF - first);
            let mask = &mut window.masks[index][place];
            if *mask == 0 {
                window.written.push((index * PLACES + place) as u32);
            }
            *mask |= (u64::MAX >> (LEAF - count)) << first;
            (index, first, left) = (index + 1, 0, left - count);
        }
        history.streak.length = history.streak.length.wrapping_add(1);
        via.add_writes(self.addresses(bytes));
        true
    }

    /// Makes room in a window that has met too many places. Returns whether it did.
    pub(super) fn empty_full_window(&self) -> bool {
        let rare = self.existing_history().and_then(|history| history.rare.as_ref());
        let is_full = rare.is_some_and(|rare| rare.window.mark_count == PLACES);
        if is_full {
            self.empty_window();
        }
        is_full
    }

    pub(super) fn close_window(&self) {
        self.state().remove(state::WINDOW_OPEN);
        self.empty_window();
    }

    #[inline(never)]
    fn empty_window(&self) {
        let Some(history) = self.existing_history() else { return };
        let Some(mut rare) = history.rare.take() else { return };
        let window = &mut rare.window;
        let (writer, time) = (history.streak.node, self.root.epoch.get());
        for number in window.written.drain(..).map(|number| number as usize) {
            let (index, place) = (number / PLACES, number % PLACES);
            let written = window.marks[place];
            let state = State { writer, tip: writer, time, written, frozen: Mark::default() };
            let mask = std::mem::take(&mut window.masks[index][place]);
            history.leaf(window.bytes.start / LEAF + index, time).write(mask, state);
        }
        window.mark_count = 0;
        history.rare = Some(rare);
    }
}
