//! Keeps the ranges that inline code trusts true.
//!
//! The nodes that have any are on a list, so an access can take away just the bytes that it affects.
//! Each was put there by a call of its own, which pays for taking it off again.

use std::ops::Range;

use super::more_writes;
use crate::model::plain::is_plain_in;
use crate::store::ranges::contains;
use crate::store::{Flag, Id, State, Tree};

/// A write leaves this many nodes, besides the root and its own, with what it did not touch.
const SPARED_BY_WRITE: usize = 3;

#[inline(always)]
pub fn list(tree: &Tree, node: Id) {
    if !node.is(Flag::CACHED) {
        node.flags.insert(Flag::CACHED);
        node.next_cached.set(tree.root.next_cached.replace(node));
    }
}

/// Sets the ranges of a node that has just been born.
#[inline(always)]
pub fn begin(tree: &Tree, node: Id, reads: &Range<usize>) {
    node.reads.set(tree.addresses(reads));
    node.writes.clear();
    node.flags.insert(Flag::CACHED);
    node.next_cached.set(tree.root.next_cached.replace(node));
}

/// The offsets of what a node may read.
#[inline(always)]
pub fn readable(tree: &Tree, node: Id) -> Range<usize> {
    let reads = node.reads.get();
    if reads.is_empty() { 0..0 } else { reads.start - tree.start()..reads.end - tree.start() }
}

#[inline(always)]
pub fn add_reads(tree: &Tree, node: Id, bytes: &Range<usize>) {
    node.reads.add(tree.addresses(bytes));
    list(tree, node);
}

/// There is at least one byte.
#[inline(always)]
pub fn add_writes(tree: &Tree, node: Id, bytes: &Range<usize>) {
    let (new, old) = (tree.addresses(bytes), node.writes.get());
    let touches = old.start <= new.end && new.start <= old.end;
    let all = if touches { old.start.min(new.start)..old.end.max(new.end) } else { new.clone() };
    more_writes::add(node, all.start, &new);
    node.writes.set(all);
    let reads = node.reads.get();
    let is_apart = reads.start > new.end || new.start > reads.end;
    if !contains(&reads, &new) && (reads.is_empty() || !is_apart) {
        node.reads.add(new);
    }
    tree.state().insert(State::WRITE_CACHED);
    list(tree, node);
}

#[inline(always)]
fn unlist(node: Id) {
    node.flags.remove(Flag::CACHED | Flag::INTACT);
    node.reads.clear();
    node.writes.clear();
}

/// Visits the listed nodes but the root, and takes off those that `keep` turns down.
#[inline(always)]
fn retain(tree: &Tree, mut keep: impl FnMut(Id) -> bool) {
    let mut previous = tree.root;
    let mut node = previous.next_cached.get();
    while node != Id::NONE {
        let next = node.next_cached.get();
        if keep(node) {
            previous.next_cached.set(node);
            previous = node;
        } else {
            unlist(node);
        }
        node = next;
    }
    previous.next_cached.set(Id::NONE);
}

#[inline(always)]
fn retain_few(tree: &Tree, mut change: impl FnMut(Id)) {
    let mut count = 0;
    retain(tree, |node| {
        change(node);
        count += 1;
        count <= 2 * SPARED_BY_WRITE
    });
}

/// Takes so many collected nodes off the list, and looks no further: young ones are near its head.
pub fn forget_collected(tree: &Tree, mut count: usize) {
    let mut previous = tree.root;
    while let Some(node) = previous.next_cached.get().some().filter(|_| count > 0) {
        if node.is(Flag::USED) {
            previous = node;
        } else {
            previous.next_cached.set(node.next_cached.get());
            count -= 1;
        }
    }
}

#[inline(always)]
pub(super) fn clear(tree: &Tree) {
    retain(tree, |_| false);
    tree.root.reads.clear();
    tree.root.writes.clear();
    tree.state().remove(State::WRITE_CACHED);
}

#[inline(always)]
pub(super) fn clear_writes(tree: &Tree) {
    tree.state().remove(State::WRITE_CACHED);
    tree.root.writes.clear();
    retain_few(tree, |node| node.writes.clear());
}

/// Returns whether any are left.
#[inline(always)]
fn exclude_writes(node: Id, hole: &Range<usize>) -> bool {
    if node.writes.get().is_empty() {
        return false;
    }
    more_writes::exclude(node, hole);
    node.writes.exclude(hole)
}

#[inline(never)]
pub(super) fn exclude_from_writes(tree: &Tree, bytes: &Range<usize>) {
    let hole = tree.addresses(bytes);
    exclude_writes(tree.root, &hole);
    retain_few(tree, |node| _ = exclude_writes(node, &hole));
}

#[inline(always)]
pub(super) fn exclude_from_others(tree: &Tree, writer: Id, bytes: &Range<usize>) {
    #[inline(never)]
    fn exclude_from_each(tree: &Tree, writer: Id, bytes: &Range<usize>) {
        let hole = tree.addresses(bytes);
        let exclude = |node: Id| node.reads.exclude(&hole) | exclude_writes(node, &hole);
        let stays_intact = |node: Id| {
            if node.is(Flag::INTACT) && is_plain_in(node, bytes.clone()) {
                node.flags.remove(Flag::INTACT);
            }
            node.is(Flag::INTACT)
        };
        if writer != tree.root {
            exclude(tree.root);
        }
        let mut spared = 0;
        retain(tree, |node| {
            let is_spared =
                node != writer && spared < SPARED_BY_WRITE && exclude(node) | stays_intact(node);
            spared += usize::from(is_spared);
            is_spared || node == writer
        });
    }
    // So it is in a call that has just been given a unique reference.
    let is_alone = tree.root.next_cached.get() == writer
        && writer.next_cached.get() == Id::NONE
        && tree.root.reads.get().is_empty()
        && tree.root.writes.get().is_empty();
    if !is_alone {
        exclude_from_each(tree, writer, bytes);
    }
}
