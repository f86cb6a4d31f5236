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
pub fn nearby_ancestor(other: Id, via: Id) -> Option<Id> {
    climb(other, via, NEAR).map(|(meeting, _)| meeting)
}

/// The highest node on the path of `via` that does not cover `other`. It takes as long as the way to
/// that, or to two nodes that have been asked about lately, whichever is shorter.
#[inline(never)]
pub fn branch(other: Id, via: Id) -> Option<Id> {
    let mut partings = PARTINGS.get();
    let mut steps = NEAR;
    let (index, branch) = loop {
        let is_worth_trying = |known: &Parting| steps > NEAR || known.other == other.tag();
        let recalled = partings.iter().enumerate().find_map(|(index, known)| {
            Some((index, recall(known.filter(is_worth_trying)?, other, via, steps)?))
        });
        steps *= 4;
        let found = || climb(other, via, steps).map(|(_, branch)| (REMEMBERED - 1, branch));
        if let Some(answer) = recalled.or_else(found) {
            break answer;
        }
    };
    partings[..=index].rotate_right(1);
    partings[0] =
        Some(Parting { other: other.tag(), via: via.tag(), branch: branch.map(|it| it.tag()) });
    PARTINGS.set(partings);
    branch
}

/// None if so many steps cannot show that the answer follows from the known one.
fn recall(known: Parting, other: Id, via: Id, steps: usize) -> Option<Option<Id>> {
    let earlier = |tag| Id::live(tag).filter(|node| node.root() == via.root());
    let (known_other, known_via) = (earlier(known.other)?, earlier(known.via)?);
    let branch = known.branch.map_or(Some(None), |branch| earlier(branch).map(Some))?;
    let meeting = branch.map_or(known_via, |branch| branch.parent.get());
    let is_below_meeting = |shared: Id| shared.serial.get() > meeting.serial.get();
    let is_on_their_side =
        other == known_other || is_below_meeting(climb(known_other, other, steps)?.0);
    let (shared, _) = is_on_their_side.then(|| climb(known_via, via, steps))??;
    (if branch.is_some() { is_below_meeting(shared) } else { shared == via }).then_some(branch)
}

/// Where the paths meet, and the node before that on ours, if so many steps can tell.
#[inline(always)]
fn climb(mut theirs: Id, mut ours: Id, steps: usize) -> Option<(Id, Option<Id>)> {
    let mut branch = None;
    for _ in 0..=steps {
        match ours.serial.get() > theirs.serial.get() {
            _ if ours == theirs => return Some((ours, branch)),
            true => (branch, ours) = (Some(ours), ours.parent.get()),
            false => theirs = theirs.parent.get(),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use bsan_abi::RetagInfo;
    use proptest::collection::vec;
    use proptest::proptest;

    use super::*;
    use crate::testing::{Cells, Harness};

    const NODES: usize = 200;

    proptest! {
        /// Each parent is one of the few nodes before its child, so the tree has long branches.
        #[test]
        fn what_is_remembered_changes_no_answer(
            gaps in vec(0..24_usize, NODES),
            questions in vec((0..NODES, 0..NODES), 200),
        ) {
            let mut harness = Harness::new(1);
            let mut tags = vec![harness.root()];
            for gap in gaps {
                let parent = tags[tags.len().saturating_sub(gap.saturating_sub(19).max(1))];
                let flags = RetagInfo::MUTABLE | RetagInfo::FREEZE;
                tags.push(harness.retag(parent, 0..1, flags, Cells::ALL).unwrap());
            }
            for (other, via) in questions {
                let [other, via] = [other, via].map(|index| Id::of(tags[index]));
                assert_eq!(branch(other, via), via.path().filter(|it| !it.covers(other)).last());
            }
        }
    }
}
