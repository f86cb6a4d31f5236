//! Keeps the ranges that inline code trusts true.
//!
//! The nodes that have any are on a list, so an access can take away just the bytes that it affects.
//! Each was put there by a call of its own, which pays for taking it off again.

use std::ops::Range;

use super::{Tree, state};
use crate::node::{Id, flag};

/// A write leaves this many nodes, besides the root and its own, with what it did not touch.
const SPARED_BY_WRITE: usize = 3;

impl Tree {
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
        node.writes.add(new.clone());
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
                node.flags.remove(flag::CACHED);
                node.reads.clear();
                node.writes.clear();
            }
            node = next;
        }
        previous.next_cached.set(Id::NONE);
    }

    #[inline(always)]
    pub(super) fn clear_caches(&self) {
        self.retain_cached(|_| false);
        self.root.reads.clear();
        self.root.writes.clear();
        self.state().remove(state::WRITE_CACHED);
    }

    /// After a birth, every write has one more node to disable.
    #[inline(always)]
    pub(super) fn clear_cached_writes(&self) {
        if self.state().has(state::WRITE_CACHED) {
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
            let hole = self.addresses(bytes);
            self.root.writes.exclude(&hole);
            self.retain_few(|node| {
                node.writes.exclude(&hole);
                true
            });
        }
    }

    #[inline(always)]
    pub(super) fn uncache_for_write(&self, writer: Id, bytes: &Range<usize>) {
        let hole = self.addresses(bytes);
        let exclude = |node: Id| node.reads.exclude(&hole) | node.writes.exclude(&hole);
        if writer != self.root {
            exclude(self.root);
        }
        let mut spared = 0;
        self.retain_cached(|node| {
            let is_spared = node != writer && spared < SPARED_BY_WRITE && exclude(node);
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
