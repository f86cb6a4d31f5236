//! A shortcut for a node that writes many new bytes in a row, as when a buffer is filled or sorted.
//!
//! A whole window of bytes is checked for writing once. Writes there then only set bits, which go
//! into the history before anything else happens to the allocation.

use std::ops::Range;

use super::history::{LEAF, Mark, State};
use super::{Tree, contains, overlap, state};
use crate::local::Local;
use crate::node::Id;

/// Writes from this many places in the source can share a window.
const PLACES: usize = 4;
/// The first window opens after this many writes, and another each time that their count has doubled.
const FIRST_STREAK: usize = 6;
/// Each write of the streak pays for checking this many bytes on either side.
const REACH_PER_WRITE: usize = 256;
const MAX_REACH: usize = 16 << 20;

/// Counts one node's writes since the clock last moved.
#[derive(Default)]
pub struct Streak {
    node: Id,
    length: usize,
    /// The length at which the last window was tried.
    tried_at: usize,
}

#[derive(Default)]
pub struct Window {
    bytes: Range<usize>,
    marks: [Mark; PLACES],
    mark_count: usize,
    /// For each leaf from the window's first, and each mark, the bytes written.
    masks: Vec<[u64; PLACES]>,
    /// The leaves with any.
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
        let streak = &mut self.history(local).streak;
        if clock_moved || streak.node != via {
            *streak = Streak { node: via, length: 0, tried_at: 0 };
        }
        streak.length += 1;
        if streak.length >= FIRST_STREAK.max(2 * streak.tried_at) {
            streak.tried_at = streak.length;
            let reach = (streak.length * REACH_PER_WRITE).min(MAX_REACH);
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
        self.tick(self.history(local), via, &bytes);
        let window = self.history(local).window.get_or_insert_default();
        let leaves = (bytes.end - 1) / LEAF - bytes.start / LEAF + 1;
        window.masks.resize(leaves.max(window.masks.len()), [0; PLACES]);
        (window.bytes, window.mark_count) = (bytes, 0);
        self.state().insert(state::WINDOW_OPEN);
    }

    /// Returns whether the open window took the write.
    #[inline(always)]
    pub(super) fn write_in_window(&self, via: Id, bytes: &Range<usize>, mark: Mark) -> bool {
        let Some(history) = self.existing_history() else { return false };
        let Some(window) = &mut history.window else { return false };
        let (leaf, first) = (bytes.start / LEAF, bytes.start % LEAF);
        if history.streak.node != via || !contains(&window.bytes, bytes) || bytes.len() > 4 * LEAF {
            return false;
        }
        let place = window.marks[..window.mark_count]
            .iter()
            .position(|&known| known == mark)
            .unwrap_or(window.mark_count);
        if place == PLACES {
            return false;
        }
        (window.marks[place], window.mark_count) = (mark, window.mark_count.max(place + 1));
        let (mut index, mut first, mut left) =
            (leaf - window.bytes.start / LEAF, first, bytes.len());
        while left > 0 {
            let count = left.min(LEAF - first);
            let masks = &mut window.masks[index];
            if masks.iter().fold(0, |any, mask| any | mask) == 0 {
                window.written.push(index as u32);
            }
            masks[place] |= (u64::MAX >> (LEAF - count)) << first;
            (index, first, left) = (index + 1, 0, left - count);
        }
        history.streak.length += 1;
        via.writes.add(self.addresses(bytes));
        true
    }

    #[inline(never)]
    pub(super) fn close_window(&self) {
        self.state().remove(state::WINDOW_OPEN);
        let Some(history) = self.existing_history() else { return };
        let Some(mut window) = history.window.take() else { return };
        let (writer, time) = (history.streak.node, self.root.epoch.get());
        for index in window.written.drain(..).map(|index| index as usize) {
            let masks = std::mem::take(&mut window.masks[index]);
            for (mask, written) in
                masks.into_iter().zip(window.marks).filter(|(mask, _)| *mask != 0)
            {
                let state = State { writer, tip: writer, time, written, frozen: Mark::default() };
                history.write_mask(window.bytes.start / LEAF + index, mask, state);
            }
        }
        history.window = Some(window);
    }
}
