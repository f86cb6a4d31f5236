//! The birth of a node.

use std::ops::Range;

use bsan_abi::RetagInfo;
use bsan_report::violation::Place;

use super::plain::{is_plain_in, shared_ancestors};
use super::{access, protectors};
use crate::store::cells::Layout;
use crate::store::node::Valid;
use crate::store::ranges::contains;
use crate::store::{Flag, Id, Nursery, State, Tree};

#[derive(Clone, Copy)]
pub struct NewReference {
    pub address: usize,
    pub size: usize,
    pub info: RetagInfo,
    pub cells: Layout,
    pub place: Place,
}

/// Whether the retag is of a shared reference with no cells.
#[inline(always)]
pub fn makes_frozen(info: RetagInfo) -> bool {
    info.0 & (RetagInfo::MUTABLE | RetagInfo::FREEZE) == RetagInfo::FREEZE
}

impl NewReference {
    /// The node's own flags.
    #[inline(always)]
    pub fn flags(&self) -> Flag {
        let mut flags = Flag::empty();
        flags.set(Flag::UNIQUE, self.info.has(RetagInfo::MUTABLE));
        flags.set(Flag::PROTECTED, self.info.has(RetagInfo::PROTECTED));
        // A protected unique reference is Reserved in cells too.
        let is_reserved = flags.contains(Flag::UNIQUE | Flag::PROTECTED);
        flags.set(Flag::CELLS, !self.info.has(RetagInfo::FREEZE) && !is_reserved);
        flags
    }

    #[inline(always)]
    pub fn is_shared_with_cells(&self) -> bool {
        !self.info.has(RetagInfo::MUTABLE | RetagInfo::FREEZE)
    }
}

/// A Frozen child adds nothing to a constant, nor to a Frozen node unless it is protected. This needs
/// no lock.
#[inline(always)]
pub fn implies_frozen_child(parent: Id, info: RetagInfo) -> bool {
    makes_frozen(info)
        && ((!info.has(RetagInfo::PROTECTED) && parent.is_frozen())
            || parent.root().has_state(State::READ_ONLY))
}

/// Whether both are shared references with cells, and the node is Frozen wherever the new one would
/// be, as for a field. It then forbids all that the new one could.
#[inline(always)]
pub fn is_as_strict_as(node: Id, new: &NewReference) -> bool {
    if !(new.is_shared_with_cells() && node.is_shared_with_cells()) {
        return false;
    }
    let start = new.address.wrapping_sub(node.root().bytes().start);
    let bytes = start..start.saturating_add(new.size);
    let is_twin = || node.range() == bytes && node.cells() == new.cells;
    contains(&node.range(), &bytes)
        && (is_twin()
            || node.cells().has_no_other_cells(new.cells, start - node.range().start, new.size))
}

/// Whether a new node would allow exactly what its parent does.
#[inline(always)]
pub fn adds_nothing(parent: Id, new: &NewReference) -> bool {
    implies_frozen_child(parent, new.info)
        || (!new.info.has(RetagInfo::PROTECTED) && is_as_strict_as(parent, new))
}

/// The new node's read has been made. Through the parent, another read of the offsets in `quiet` would
/// pass and change nothing. The node's caches are for the caller to set.
#[inline(always)]
pub fn add_child(
    tree: &Tree,
    nursery: &mut Nursery,
    parent: Id,
    [bytes, quiet]: [Range<usize>; 2],
    new: &NewReference,
) -> Id {
    let (root, allocation) = (tree.root, tree.root.allocation());
    tree.join(nursery);
    let mut flags =
        new.flags() | protectors::place_child(tree, parent, &bytes) | Flag::USED | Flag::YOUNG;
    if flags.contains(Flag::UNIQUE) {
        flags |= if parent.is(Flag::WRITABLE_PATH) {
            Flag::WRITABLE_PATH
        } else {
            writability(parent, &bytes)
        };
        if flags.contains(Flag::CELLS) {
            tree.state().insert(State::RESERVED_IM);
        }
    }
    let valid = match tree.existing_history() {
        None => Valid { start: 0, end: tree.size() as u32, time: 0 },
        Some(history) => valid_for_child(tree, access::valid(tree, parent, history), &quiet),
    };
    let node = nursery.take();
    let newest = root.older.replace(node);
    node.set_seen(false);
    node.set_root(root);
    node.parent.set(parent);
    node.serial.set(newest.some().map_or(0, |newest| newest.serial.get()) + 1);
    node.older.set(newest);
    node.made.set(new.place);
    node.epoch.set(tree.clock());
    let reference = node.reference();
    reference.start.set(bytes.start as u32);
    reference.end.set(bytes.end as u32);
    reference.valid.set(valid);
    reference.cells.set(new.cells);
    reference.kind.set(new.info.0 as u8);
    if flags.contains(Flag::PROTECTED) {
        reference.older_protector.set(allocation.newest_protector.replace(node));
    }
    node.flags.set(flags);
    node
}

#[inline(never)]
fn writability(parent: Id, bytes: &Range<usize>) -> Flag {
    match shared_ancestors(parent, bytes).any(|node| is_plain_in(node, bytes.clone())) {
        true => Flag::empty(),
        false => Flag::WRITABLE_RANGE,
    }
}

/// The quiet range is valid as of now, and is the better unless it is much smaller.
#[inline(always)]
fn valid_for_child(tree: &Tree, inherited: Valid, quiet: &Range<usize>) -> Valid {
    match quiet.len() * 2 <= (inherited.end - inherited.start) as usize {
        true => inherited,
        false => Valid { start: quiet.start as u32, end: quiet.end as u32, time: tree.clock() },
    }
}
