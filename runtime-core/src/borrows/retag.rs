//! Retags, and the ends of protectors.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::{Provenance, RetagInfo};
use bsan_report::violation::{Action, Place};

use super::access::{read, read_without_caching};
use super::lifetime::settle;
use crate::cache::{self, Change, ranges, replay, shared};
use crate::model::retag::{NewReference, add_child, adds_nothing, is_as_strict_as};
use crate::model::{explicit, protectors, release};
use crate::store::history::LockFreeProtector;
use crate::store::ranges::overlap;
use crate::store::{Flag, Id, Mark, Nursery, State, Tree, Verdict};

/// Returns the parent itself where a new node would allow exactly the same.
#[inline(always)]
pub fn retag(tree: &Tree, nursery: &mut Nursery, parent: Id, new: &NewReference) -> Verdict<Id> {
    if !parent.reads.holds(new.address, new.size) && new.size > 0 {
        let (bytes, mark) =
            (tree.locate(new.address, new.size)?, Mark::new(Action::Retag, new.place));
        match new.is_shared_with_cells() {
            true => read_between_cells(tree, nursery, parent, bytes, new, mark)?,
            false => read_all(tree, nursery, parent, bytes, mark)?,
        }
    }
    retag_after_read(tree, nursery, parent, new)
}

#[inline(never)]
fn read_all(
    tree: &Tree,
    nursery: &mut Nursery,
    parent: Id,
    bytes: Range<usize>,
    mark: Mark,
) -> Verdict {
    read(tree, nursery, parent, bytes, mark)
}

#[inline(never)]
fn read_between_cells(
    tree: &Tree,
    nursery: &mut Nursery,
    parent: Id,
    bytes: Range<usize>,
    new: &NewReference,
    mark: Mark,
) -> Verdict {
    // Reading between the cells of every element would make each call take time with the length.
    if new.cells.repeats() || (is_as_strict_as(parent, new) && shared::renew(tree, parent)) {
        return Ok(());
    }
    let parts = new.cells.plain_parts(bytes.clone(), bytes.clone());
    let mut unread =
        parts.filter(|part| !parent.reads.holds(tree.start() + part.start, part.len()));
    // One range could hold only one of the parts, and most are padding.
    unread.try_for_each(|part| match part.len() * 2 > bytes.len() {
        true => read_all(tree, nursery, parent, part, mark),
        false => read_without_caching::<false>(tree, nursery, parent, part, mark).map(drop),
    })
}

#[inline(always)]
pub fn retag_after_read(
    tree: &Tree,
    nursery: &mut Nursery,
    parent: Id,
    new: &NewReference,
) -> Verdict<Id> {
    let bytes = if new.size > 0 {
        tree.locate(new.address, new.size)?
    } else if tree.has(State::DEAD) {
        return Ok(parent);
    } else {
        let offset = new.address.wrapping_sub(tree.start()).min(tree.size());
        offset..offset
    };
    if adds_nothing(parent, new) {
        return Ok(parent);
    }
    if tree.has(State::SILENT | State::EXPLICIT) {
        settle(tree, nursery);
        if tree.has(State::SILENT) {
            return Ok(parent);
        }
    }
    Ok(bear(tree, nursery, parent, bytes, new))
}

#[inline(always)]
pub(super) fn bear(
    tree: &Tree,
    nursery: &mut Nursery,
    parent: Id,
    bytes: Range<usize>,
    new: &NewReference,
) -> Id {
    // What the parent may read in peace, so may a new child, except that a protector must be told.
    let quiet = ranges::readable(tree, parent);
    let is_protected = new.info.has(RetagInfo::PROTECTED);
    let is_unique_protector = is_protected && new.info.has(RetagInfo::MUTABLE);
    cache::invalidate(tree, if is_unique_protector { Change::Everything } else { Change::Birth });
    let node = add_child(tree, nursery, parent, [bytes.clone(), quiet.clone()], new);
    ranges::begin(tree, node, &if is_protected { overlap(&quiet, &bytes) } else { quiet });
    if new.is_shared_with_cells() && !tree.has(shared::RESTLESS) {
        node.flags.insert(Flag::INTACT);
    }
    node
}

#[inline(always)]
pub fn release(tree: &Tree, nursery: &mut Nursery, ended: Id, place: impl FnOnce() -> Place) {
    if !release::ends_alone(tree, ended) || tree.has(State::EXPLICIT) {
        return release_among_others(tree, nursery, ended, Mark::new(Action::Release, place()));
    }
    release::pop(tree, ended);
}

#[inline(never)]
fn release_among_others(tree: &Tree, nursery: &mut Nursery, ended: Id, mark: Mark) {
    if tree.has(State::EXPLICIT) {
        explicit::release(tree, nursery, ended, mark);
        cache::invalidate(tree, Change::Everything);
    }
    let outsiders = release::release(tree, ended, mark);
    if !outsiders.is_empty() {
        replay::flush(tree);
        release::disable_outsiders(tree, ended, &outsiders, mark);
        cache::invalidate(tree, Change::Bypassed(ended));
    }
}

/// A release repeats the reference's read, which matters only to a protector born meanwhile.
#[inline(always)]
pub fn release_lock_free(
    protector: &LockFreeProtector,
    nursery: &mut Nursery,
    place: impl FnOnce() -> Place,
) {
    #[inline(never)]
    fn read_again(nursery: &mut Nursery, tag: Provenance, place: Place) {
        if let Some((tree, node)) = Tree::of_live(tag)
            && protectors::has_unique_since(&tree, node)
        {
            for part in node.cells().plain_parts(node.range(), node.range()) {
                _ = read_all(&tree, nursery, node, part, Mark::new(Action::Release, place));
            }
        }
    }
    if !Id::of(protector.tag).is(Flag::INTACT) {
        read_again(nursery, protector.tag, place());
    }
    protector.is_held.store(false, Relaxed);
}
