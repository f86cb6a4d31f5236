//! Says what a node or an allocation is, in a report's terms.

use bsan_abi::RetagInfo;
use bsan_report::violation::{Allocation, Place, Reference, ReferenceKind};

use crate::store::node::Record;
use crate::store::{Id, State, Tree};

/// Marks the retag of a declared borrow: no reference is both.
pub const DECLARED: u64 = RetagInfo::BOX | RetagInfo::IN_PLACE;

#[cold]
#[inline(never)]
pub fn describe(tree: &Tree, node: Id) -> Reference {
    const KINDS: [(u64, ReferenceKind); 5] = [
        (DECLARED | RetagInfo::MUTABLE, ReferenceKind::DeclaredUnique),
        (DECLARED, ReferenceKind::DeclaredShared),
        (RetagInfo::IN_PLACE, ReferenceKind::InPlace),
        (RetagInfo::BOX, ReferenceKind::Box),
        (RetagInfo::MUTABLE, ReferenceKind::Mutable),
    ];
    let made = node.made.get();
    if node == tree.root {
        return Reference {
            kind: ReferenceKind::Owner,
            made,
            is_argument: false,
            bytes: 0..tree.size(),
        };
    }
    let info = u64::from(node.reference().kind.get());
    let kind = KINDS.iter().find(|(all, _)| info & all == *all);
    Reference {
        kind: kind.map_or(ReferenceKind::Shared, |(_, kind)| *kind),
        made,
        is_argument: node.was_made_as(RetagInfo::PROTECTED),
        bytes: node.range(),
    }
}

pub fn describe_allocation(tree: &Tree) -> Allocation {
    Allocation {
        storage: tree.root.storage(),
        start: tree.start(),
        size: tree.size(),
        align: tree.root.align(),
        made: tree.root.made.get(),
        ended: match tree.record() {
            Record::Ended(place) => Some(place),
            _ => tree.has(State::DEAD).then(Place::default),
        },
        is_reallocated: tree.has(State::REALLOCATED),
    }
}
