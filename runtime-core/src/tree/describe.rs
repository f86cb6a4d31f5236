//! Copies what a report needs out of a locked tree.

use bsan_abi::RetagInfo;

use super::{Tree, path, state};
use crate::node::{Id, flag};
use bsan_report::details::Details;
use bsan_report::violation::{
    Allocation, Event, Place, Problem, Reference, ReferenceKind, Violation,
};

/// A report shows no more of a pointer's ancestry than this.
const MAX_ANCESTRY: usize = 64;

/// Added to the place of an allocation's end, which is aligned.
const REALLOCATED: usize = 1;

/// Marks the retag of a declared borrow: no reference is both.
pub const DECLARED: u64 = RetagInfo::BOX | RetagInfo::IN_PLACE;

impl Tree {
    /// Where the byte at an offset was last written, if the history says.
    pub fn last_write_at(&self, offset: usize) -> Place {
        let mut place = Place::default();
        if let Some(history) = self.existing_history() {
            _ = history.update(offset..offset + 1, Default::default(), |last, _| {
                place = last.written.event().place;
                Ok(None)
            });
        }
        place
    }

    #[cold]
    pub fn describe(&self, node: Id) -> Reference {
        let kinds = [
            (flag::ROOT, ReferenceKind::Owner),
            (flag::BOX | flag::IN_PLACE | flag::UNIQUE, ReferenceKind::DeclaredUnique),
            (flag::BOX | flag::IN_PLACE, ReferenceKind::DeclaredShared),
            (flag::IN_PLACE, ReferenceKind::InPlace),
            (flag::BOX, ReferenceKind::Box),
            (flag::UNIQUE, ReferenceKind::Mutable),
        ];
        Reference {
            kind: kinds
                .iter()
                .find(|(all, _)| node.flags.get() & all == *all)
                .map_or(ReferenceKind::Shared, |(_, kind)| *kind),
            made: node.made.get(),
            is_argument: node.is(flag::ARGUMENT),
            bytes: if node == self.root { 0..self.size() } else { node.range() },
        }
    }

    pub fn describe_allocation(&self) -> Allocation {
        let is_dead = self.state().has(state::DEAD);
        let end = is_dead.then(|| self.root.allocation().history_or_end.get());
        Allocation {
            storage: self.root.storage(),
            start: self.start(),
            size: self.size(),
            align: self.root.align(),
            made: self.root.made.get(),
            ended: end.map(|end| Place(end & !REALLOCATED)),
            is_reallocated: end.is_some_and(|end| end & REALLOCATED != 0),
        }
    }

    /// For an allocation that has just ended.
    pub fn note_reallocated(&self) {
        let end = &self.root.allocation().history_or_end;
        end.set(end.get() | REALLOCATED);
    }

    /// `via` is none if the pointer was a wildcard.
    #[cold]
    pub fn violation(
        &self,
        via: Option<Id>,
        problem: Problem,
        event: Event,
        address: usize,
        size: usize,
    ) -> Violation {
        let is_dead = self.state().has(state::DEAD);
        let allocation = self.describe_allocation();
        let ancestors = via
            .filter(|_| !is_dead)
            .into_iter()
            .flat_map(|via| path(via).skip(1).take(MAX_ANCESTRY));
        let mut ancestry: Vec<_> = ancestors.map(|node| self.describe(node)).collect();
        ancestry.reverse();
        let pointer = via.map(|via| self.describe(via));
        let bytes = self.locate(address, size).ok().filter(|bytes| !bytes.is_empty());
        let details = Details {
            tree: bytes.and_then(|bytes| self.snapshot_of_fault(via, &problem, bytes)),
            trace: crate::watch::trace_of(self),
        };
        let allocation = Some(allocation);
        Violation { problem, event, address, size, allocation, pointer, ancestry, details }
    }
}
