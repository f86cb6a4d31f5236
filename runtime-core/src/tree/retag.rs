//! The birth of a node.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::RetagInfo;

use super::history::Mark;
use super::{Tree, Verdict, contains, overlap, state};
use crate::cells::Layout;
use crate::local::{Local, NODE_COST};
use crate::node::{Id, Valid, flag};
use bsan_report::violation::{Action, Place};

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
    pub(super) fn flags(&self) -> u16 {
        let when = |bit, flags| if self.info.has(bit) { flags } else { 0 };
        // A protected unique reference is Reserved in cells too.
        let is_reserved = self.info.has(RetagInfo::PROTECTED) && self.info.has(RetagInfo::MUTABLE);
        let cells = if self.info.has(RetagInfo::FREEZE) || is_reserved { 0 } else { flag::CELLS };
        cells
            | when(RetagInfo::MUTABLE, flag::UNIQUE)
            | when(RetagInfo::BOX, flag::BOX)
            | when(RetagInfo::IN_PLACE, flag::IN_PLACE)
            | when(RetagInfo::PROTECTED, flag::PROTECTED | flag::ARGUMENT)
    }

    #[inline(always)]
    pub fn is_shared_with_cells(&self) -> bool {
        !self.info.has(RetagInfo::MUTABLE | RetagInfo::FREEZE)
    }
}

impl Id {
    /// Whether it may never write anywhere.
    #[inline(always)]
    pub fn is_frozen(self) -> bool {
        !self.is(flag::UNIQUE | flag::CELLS)
    }

    #[inline(always)]
    pub fn is_shared_with_cells(self) -> bool {
        self.flags.get() & (flag::UNIQUE | flag::CELLS) == flag::CELLS
    }

    /// A Frozen child adds nothing to a constant, nor to a Frozen node unless it is protected. This
    /// needs no lock.
    #[inline(always)]
    pub fn implies_frozen_child(self, info: RetagInfo) -> bool {
        makes_frozen(info)
            && ((self.is_frozen() && !info.has(RetagInfo::PROTECTED))
                || self.root().has_state(state::READ_ONLY))
    }

    /// Whether a retag would pass, change nothing and return this node. This needs no lock.
    #[inline(always)]
    pub fn needs_no_child_for(self, new: &NewReference) -> bool {
        self.is_intact() && !new.info.has(RetagInfo::PROTECTED) && self.is_as_strict_as(new)
    }

    /// Whether both are shared references with cells, and this one is Frozen wherever the new one
    /// would be, as for a field. It then forbids all that the new one could.
    #[inline(always)]
    pub fn is_as_strict_as(self, new: &NewReference) -> bool {
        let start = new.address.wrapping_sub(self.root().bytes().start);
        let bytes = start..start.saturating_add(new.size);
        let own = || self.reference().cells.get();
        let is_twin = || self.range() == bytes && own() == new.cells;
        new.is_shared_with_cells()
            && self.is_shared_with_cells()
            && contains(&self.range(), &bytes)
            && (is_twin()
                || own().has_no_other_cells(new.cells, start - self.range().start, new.size))
    }
}

impl Tree {
    /// Returns the parent itself where a new node would allow exactly the same.
    #[inline(always)]
    pub fn retag(&self, local: &mut Local, parent: Id, new: NewReference) -> Verdict<Id> {
        if new.size > 0 && !parent.reads.holds(new.address, new.size) {
            self.read_for_retag(local, parent, &self.locate(new.address, new.size)?, new)?;
        }
        self.retag_after_read(local, parent, new)
    }

    #[inline(always)]
    pub fn retag_after_read(
        &self,
        local: &mut Local,
        parent: Id,
        new: NewReference,
    ) -> Verdict<Id> {
        let flags = new.flags();
        let bytes = if new.size > 0 {
            self.locate(new.address, new.size)?
        } else if self.state().has(state::DEAD) {
            return Ok(parent);
        } else {
            let offset = new.address.wrapping_sub(self.start()).min(self.size());
            offset..offset
        };
        let adds_nothing = parent.implies_frozen_child(new.info);
        let is_implied = || flags & flag::PROTECTED == 0 && parent.is_as_strict_as(&new);
        if adds_nothing || self.state().has(state::SILENT) || is_implied() {
            return Ok(parent);
        }
        self.settle(local);
        Ok(self.add_child(local, parent, bytes, flags, new))
    }

    #[inline(never)]
    fn read_for_retag(
        &self,
        local: &mut Local,
        parent: Id,
        bytes: &Range<usize>,
        new: NewReference,
    ) -> Verdict {
        let mark = Mark::new(Action::Retag, new.place);
        if !new.is_shared_with_cells() {
            return self.read(local, parent, bytes.clone(), mark);
        }
        // Reading between the cells of every element would make each call take time with the length.
        if new.cells.repeats() || (parent.is_as_strict_as(&new) && self.renew(parent)) {
            return Ok(());
        }
        let parts = new.cells.plain_parts(bytes.clone(), bytes.clone());
        let mut unread =
            parts.filter(|part| !parent.reads.holds(self.start() + part.start, part.len()));
        // One range could hold only one of the parts, and most are padding.
        unread.try_for_each(|part| match part.len() * 2 > bytes.len() {
            true => self.read_part::<true>(local, parent, part, mark),
            false => self.read_part::<false>(local, parent, part, mark),
        })
    }

    #[inline(never)]
    fn read_part<const CACHES: bool>(
        &self,
        local: &mut Local,
        parent: Id,
        part: Range<usize>,
        mark: Mark,
    ) -> Verdict {
        self.read_caching::<CACHES>(local, parent, part, mark)
    }

    #[inline(always)]
    pub(super) fn add_child(
        &self,
        local: &mut Local,
        parent: Id,
        bytes: Range<usize>,
        mut flags: u16,
        new: NewReference,
    ) -> Id {
        let (root, allocation) = (self.root, self.root.allocation());
        if allocation.nursery.get() != local.nursery {
            self.join_nursery(local);
        }
        flags |=
            self.place_among_protectors(parent, &bytes) | flag::USED | flag::YOUNG | flag::CACHED;
        if flags & flag::UNIQUE != 0 {
            flags |= parent.flags.get() & flag::WRITABLE_PATH;
            if flags & flag::CELLS != 0 {
                self.state().insert(state::RESERVED_IM);
            }
        }
        if new.is_shared_with_cells() && !self.is_restless() {
            flags |= flag::INTACT;
        }
        // What the parent may read in peace, so may a new child, except that a protector must be told.
        let mut reads = parent.reads.get();
        let valid = match self.existing_history() {
            None => Valid { start: 0, end: self.size() as u32, time: 0 },
            Some(history) => self.valid_for_child(self.valid(parent, history), &reads),
        };
        if flags & flag::PROTECTED != 0 {
            reads = overlap(&reads, &self.addresses(&bytes));
        }
        if flags & (flag::PROTECTED | flag::UNIQUE) == flag::PROTECTED | flag::UNIQUE {
            self.clear_caches();
        } else {
            self.clear_cached_writes();
        }

        let node = local.free.take();
        let newest = root.older.replace(node);
        let serial = newest.some().map_or(0, |newest| newest.serial.get()) + 1;
        if reads.start < reads.end {
            node.reads.set(reads)
        } else {
            node.reads.clear()
        }
        node.writes.clear();
        node.seen.store(0, Relaxed);
        node.flags.set(flags);
        node.set_root(root);
        node.parent.set(parent);
        node.serial.set(serial);
        node.older.set(newest);
        node.next_cached.set(root.next_cached.replace(node));
        node.made.set(new.place);
        node.epoch.set(root.epoch.get());
        node.vote().set(0);
        let reference = node.reference();
        reference.start.set(bytes.start as u32);
        reference.end.set(bytes.end as u32);
        reference.valid.set(valid);
        reference.cells.set(new.cells);
        reference.exceptions.set(0);
        if flags & flag::PROTECTED != 0 {
            reference.older_protector.set(allocation.newest_protector.replace(node));
        }
        if flags & flag::UNDER_ALL == 0 {
            allocation.newest_stranger.set(serial);
        }
        local.credit -= NODE_COST;
        node
    }

    /// The parent's cached range is valid as of now, and is the better unless it is much smaller.
    #[inline(always)]
    fn valid_for_child(&self, inherited: Valid, cached: &Range<usize>) -> Valid {
        if cached.len() * 2 < (inherited.end - inherited.start) as usize || cached.is_empty() {
            return inherited;
        }
        let offset = |address: usize| (address - self.start()) as u32;
        Valid { start: offset(cached.start), end: offset(cached.end), time: self.root.epoch.get() }
    }
}
