//! Finds where two paths meet, in a time that does not grow with the depth of a recursion.

use std::cell::Cell;

use bsan_abi::Provenance;

use crate::store::Id;

/// A walk of this many steps is not worth remembering. The tests' trees are shallow.
pub const NEAR: usize = if cfg!(debug_assertions) { 2 } else { 24 };
const REMEMBERED: usize = 8;

/// The result of [`branch`]. It holds while the three nodes live, since the collector keeps ancestry.
#[derive(Clone, Copy)]
struct Parting {
    other: Provenance,
    via: Provenance,
    branch: Option<Provenance>,
}

thread_local! {
    /// The most recent is first.
    static PARTINGS: Cell<[Option<Parting>; REMEMBERED]> = const { Cell::new([None; REMEMBERED]) };
}

/// The lowest node that covers both.
#[inline(always)]
pub fn common_ancestor(other: Id, via: Id) -> Id {
    nearby_ancestor(other, via)
        .unwrap_or_else(|| branch(other, via).map_or(via, |branch| branch.parent.get()))
}

/// The same, if it is near.
#[inline(always)]
pub fn nearby_ancestor(mut theirs: Id, mut ours: Id) -> Option<Id> {
    for _ in 0..=NEAR {
        match ours.serial.get() > theirs.serial.get() {
            _ if ours == theirs => return Some(ours),
            true => ours = ours.parent.get(),
            false => theirs = theirs.parent.get(),
        }
    }
    None
}

/// The highest node on the path of `via` that does not cover `other`. It is quick if a node near `via`
/// has been asked about lately.
#[inline(never)]
pub fn branch(other: Id, via: Id) -> Option<Id> {
    let mut partings = PARTINGS.get();
    let recalled = partings.iter().enumerate().find_map(|(index, known)| {
        Some((index, recall(known.filter(|known| known.other == other.tag())?, via)?))
    });
    let (index, branch) = recalled.unwrap_or_else(|| (REMEMBERED - 1, climb(other, via)));
    partings[..=index].rotate_right(1);
    partings[0] =
        Some(Parting { other: other.tag(), via: via.tag(), branch: branch.map(|it| it.tag()) });
    PARTINGS.set(partings);
    branch
}

/// None if the answer for `via` does not follow from the known one.
fn recall(known: Parting, via: Id) -> Option<Option<Id>> {
    let shared = nearby_ancestor(Id::live(known.via)?, via)?;
    let Some(branch) = known.branch else { return (shared == via).then_some(None) };
    Id::live(branch).filter(|branch| shared.serial.get() >= branch.serial.get()).map(Some)
}

fn climb(mut theirs: Id, mut ours: Id) -> Option<Id> {
    let mut branch = None;
    while ours != theirs {
        match ours.serial.get() > theirs.serial.get() {
            true => (branch, ours) = (Some(ours), ours.parent.get()),
            false => theirs = theirs.parent.get(),
        }
    }
    branch
}
