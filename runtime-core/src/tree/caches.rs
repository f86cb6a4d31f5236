//! Keeps the ranges that inline code trusts true.
//!
//! The nodes that have any are on a list, so an access can take away just the bytes that it affects.
//! Each was put there by a call of its own, which pays for taking it off again.

use std::ops::Range;

use std::sync::atomic::Ordering::Relaxed;

use super::history::LEAF;
use super::{Tree, is_plain_in, state};
use crate::node::{Id, flag};

/// A write leaves this many nodes, besides the root and its own, with what it did not touch.
const SPARED_BY_WRITE: usize = 3;

impl Id {
    #[inline(always)]
    pub(super) fn add_writes(self, addresses: Range<usize>) {
        self.more_writes.store(0, Relaxed);
        self.writes.add(addresses);
    }

    /// Returns whether any are left.
    #[inline(always)]
    fn exclude_writes(self, hole: &Range<usize>) -> bool {
        let start = self.writes.get().start;
        // The mask is of the leaf where the range starts, so it goes too if a hole may move the start.
        let reach = self.writes.get().end.max(start.saturating_add(LEAF));
        if hole.start < reach && start < hole.end.saturating_add(LEAF) {
            self.more_writes.store(0, Relaxed);
        }
        self.writes.exclude(hole)
    }

    /// This needs no lock.
    #[inline(always)]
    pub fn is_intact(self) -> bool {
        self.flags.get() & (flag::ROOT | flag::INTACT) == flag::INTACT
    }

    /// Returns whether it is still intact after a write.
    #[inline(always)]
    fn exclude_plain(self, bytes: &Range<usize>) -> bool {
        if self.is_intact() && is_plain_in(self, bytes.clone()) {
            self.flags.remove(flag::INTACT);
        }
        self.is_intact()
    }

    /// Whether it is a shared reference with cells, and these are other bytes that it read at its birth
    /// and nothing has written since, as nothing may while it is protected. This needs no lock.
    #[inline(always)]
    pub fn holds_plain(self, address: usize, size: usize) -> bool {
        self.is_shared_with_cells() && self.is(flag::PROTECTED | flag::INTACT) && {
            let own = self.range();
            let offset = address.wrapping_sub(self.root().bytes().start).wrapping_sub(own.start);
            let end = self.reference().cells.get().end_of_plain(offset).min(own.len());
            offset.saturating_add(size) <= end
                && !self.root().has_state(state::DEAD | state::WATCHED)
        }
    }

    /// Whether a write would pass and change nothing, although its range does not hold the bytes. Like
    /// inline code, this needs no lock.
    #[inline(always)]
    pub fn has_written(self, address: usize, size: usize) -> bool {
        let start = self.writes.get().start;
        let leaf = start.wrapping_sub(start.wrapping_sub(self.root().bytes().start) % LEAF);
        let first = address.wrapping_sub(leaf);
        first < LEAF && (self.more_writes.load(Relaxed) >> first).trailing_ones() as usize >= size
    }
}

impl Tree {
    /// Follows [`Self::cache_write`] with the other bytes of a leaf that are in the same state.
    #[inline(always)]
    pub(super) fn cache_more_writes(&self, node: Id, leaf_start: usize, mask: u64) {
        if node.writes.get().start.wrapping_sub(self.start() + leaf_start) < LEAF {
            let in_bounds = u64::MAX >> (leaf_start + LEAF).saturating_sub(self.size());
            node.more_writes.store(mask & in_bounds, Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn list_as_cached(&self, node: Id) {
        if !node.is(flag::CACHED) {
            node.flags.insert(flag::CACHED);
            node.next_cached.set(self.root.next_cached.replace(node));
        }
    }

    #[inline(always)]
    pub(super) fn cache_read(&self, node: Id, bytes: &Range<usize>) {
        node.reads.add(self.addresses(bytes));
        self.list_as_cached(node);
    }

    #[inline(always)]
    pub(super) fn cache_write(&self, node: Id, bytes: &Range<usize>) {
        let (new, reads) = (self.addresses(bytes), node.reads.get());
        node.add_writes(new.clone());
        if reads.start >= reads.end || (reads.start <= new.end && new.start <= reads.end) {
            node.reads.add(new);
        }
        self.state().insert(state::WRITE_CACHED);
        self.list_as_cached(node);
    }

    /// Visits the listed nodes but the root, and takes off those that `keep` turns down.
    #[inline(always)]
    pub(super) fn retain_cached(&self, mut keep: impl FnMut(Id) -> bool) {
        let mut previous = self.root;
        let mut node = previous.next_cached.get();
        while node != Id::NONE {
            let next = node.next_cached.get();
            if keep(node) {
                previous.next_cached.set(node);
                previous = node;
            } else {
                node.flags.remove(flag::CACHED | flag::INTACT);
                node.reads.clear();
                node.writes.clear();
            }
            node = next;
        }
        previous.next_cached.set(Id::NONE);
    }

    /// Takes so many nodes off the list, and looks no further: young ones are near its head.
    pub(super) fn unlist(&self, mut count: usize, is_wanted: impl Fn(Id) -> bool) {
        let mut previous = self.root;
        while let Some(node) = previous.next_cached.get().some().filter(|_| count > 0) {
            if is_wanted(node) {
                previous.next_cached.set(node.next_cached.get());
                count -= 1;
            } else {
                previous = node;
            }
        }
    }

    #[inline(always)]
    pub(super) fn clear_caches(&self) {
        self.end_spell();
        self.retain_cached(|_| false);
        self.root.reads.clear();
        self.root.writes.clear();
        self.state().remove(state::WRITE_CACHED);
    }

    /// After a birth, every write has one more node to disable.
    #[inline(always)]
    pub(super) fn clear_cached_writes(&self) {
        if self.state().has(state::WRITE_CACHED) {
            self.end_spell();
            self.state().remove(state::WRITE_CACHED);
            self.root.writes.clear();
            self.retain_few(|node| {
                node.writes.clear();
                true
            });
        }
    }

    /// After a read that froze some writer.
    #[inline(always)]
    pub(super) fn uncache_writes(&self, bytes: &Range<usize>) {
        if self.state().has(state::WRITE_CACHED) {
            self.end_spell();
            let hole = self.addresses(bytes);
            self.root.exclude_writes(&hole);
            self.retain_few(|node| {
                node.exclude_writes(&hole);
                true
            });
        }
    }

    #[inline(always)]
    pub(super) fn uncache_for_write(&self, writer: Id, bytes: &Range<usize>) {
        self.end_spell();
        let hole = self.addresses(bytes);
        let exclude = |node: Id| node.reads.exclude(&hole) | node.exclude_writes(&hole);
        if writer != self.root {
            exclude(self.root);
        }
        let mut spared = 0;
        self.retain_cached(|node| {
            let is_spared = node != writer
                && spared < SPARED_BY_WRITE
                && exclude(node) | node.exclude_plain(bytes);
            spared += usize::from(is_spared);
            is_spared || node == writer
        });
    }

    #[inline(always)]
    fn retain_few(&self, mut keep: impl FnMut(Id) -> bool) {
        let mut count = 0;
        self.retain_cached(|node| {
            count += 1;
            count <= 2 * SPARED_BY_WRITE && keep(node)
        });
    }
}
