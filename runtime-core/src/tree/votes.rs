//! Decides which dead nodes their descendants still need. Children come first, and vote on parents.

use std::sync::atomic::Ordering::Relaxed;

use super::sweep::Extent;
use crate::node::{Id, Valid, flag};

/// A reference depends on its dead ancestors, but only this many that matter are kept for it.
/// Otherwise a cursor that is reborrowed from itself would keep them all.
pub const MAX_DEAD_ANCESTORS: u8 = 16;

/// A vote holds how many more dead nodes may be kept on the way up, and whether this one matters.
const MATTERS: u8 = 0x80;

/// The vote of a node that is to be freed.
const REMOVED: u8 = u8::MAX;
/// Likewise, but its heir takes its place. Its epoch is then the one that the heir had.
const SUCCEEDED: u8 = u8::MAX - 1;
/// The vote of an heir that has been put in its place.
pub const PLACED: u8 = u8::MAX - 2;

/// Whether `child` forbids all that its parent does, now and after any later access. They must have
/// seen the same writes: a child born under a Unique node stays Reserved when that is frozen.
#[inline(always)]
fn stands_for_parent(child: Id, parent: Id) -> bool {
    let is_stricter = if child.is(flag::CELLS) {
        let (mine, theirs) = (child.reference(), parent.reference());
        let is_alike = mine.cells.get() == theirs.cells.get() && child.range() == parent.range();
        is_alike && parent.is(flag::CELLS) && !child.is(flag::UNIQUE) && !parent.is(flag::UNIQUE)
    } else {
        parent.is(flag::UNIQUE) || !child.is(flag::UNIQUE)
    };
    is_stricter && child.epoch.get() == parent.epoch.get() && parent.exceptions().is_none()
}

impl Id {
    #[inline(always)]
    pub(super) fn is_removed(self) -> bool {
        self.vote().get() >= SUCCEEDED
    }

    /// The node that takes its place.
    #[inline(always)]
    pub(super) fn successor(self) -> Option<Id> {
        (self.vote().get() == SUCCEEDED).then(|| self.heir().get())
    }

    /// Of a node with votes and no protector: the one kept node below it, or none if there are more.
    #[inline(always)]
    fn heir(&self) -> &std::cell::Cell<Id> {
        &self.reference().older_protector
    }
}

/// An only child that was born after its parent wrote can take the parent's place, birth and writes:
/// at each byte it then has the stricter of the two permissions.
#[inline(always)]
fn may_succeed(heir: Id, parent: Id, extent: Extent) -> bool {
    let is_plain = |node: Id| {
        !node.is(flag::PROTECTED | flag::EXPOSED | flag::DETACHED | flag::CELLS)
            && node.exceptions().is_none()
    };
    is_plain(heir)
        && is_plain(parent)
        && (parent.is(flag::UNIQUE) || !heir.is(flag::UNIQUE))
        && (extent == Extent::Young || !heir.is(flag::YOUNG))
}

/// `keeps_shape` is for an allocation whose wildcards may stand for any of its nodes.
#[inline(always)]
pub fn decide(node: Id, extent: Extent, keeps_shape: bool) {
    let is_live = node.seen.load(Relaxed) != 0
        || node.is(flag::PROTECTED | flag::EXPOSED)
        || (extent == Extent::Old && node.is(flag::YOUNG));
    let vote = node.vote().get();
    if !is_live && vote == 0 {
        return node.vote().set(REMOVED);
    }
    let parent = node.parent.get();
    // A wildcard may write through a parent, and through none of its children for certain.
    let matters = !parent.is(flag::ROOT) && (keeps_shape || !stands_for_parent(node, parent));
    // The room is one more than the count, so that a vote is never zero.
    let mut room = vote & !MATTERS;
    let heir = node.heir().get();
    if is_live {
        room = MAX_DEAD_ANCESTORS + 1;
    } else if vote & MATTERS == 0 {
        node.vote().set(REMOVED);
    } else if heir != Id::NONE && !keeps_shape && may_succeed(heir, node, extent) {
        node.vote().set(SUCCEEDED);
        node.epoch.swap(&heir.epoch);
        // The clock no longer stands at its birth, so a write may not move it.
        heir.reference()
            .valid
            .update(|valid| Valid { time: valid.time.min(heir.epoch.get()), ..valid });
        heir.parent.set(parent);
        heir.flags.set(heir.flags.get() & !flag::UNDER_ALL | node.flags.get() & flag::UNDER_ALL);
    } else if room > 1 {
        room -= 1;
    } else {
        node.vote().set(REMOVED);
    }
    if !parent.is(flag::ROOT) && (extent == Extent::Old || parent.is(flag::YOUNG)) {
        let earlier = parent.vote().get();
        let matters = if matters { MATTERS } else { 0 };
        parent.vote().set((earlier & MATTERS) | matters | room.max(earlier & !MATTERS));
        if !parent.is(flag::PROTECTED) {
            let kept = if node.is_removed() { heir } else { node };
            parent.heir().set(if earlier == 0 { kept } else { Id::NONE });
        }
    }
}

/// The nearest node at or above one that is kept or has a successor. Its ancestors have been swept.
#[inline(always)]
pub fn skip_removed(node: Id) -> Id {
    if node.is(flag::USED) || node.successor().is_some() { node } else { node.parent.get() }
}

/// The nearest kept node at or above one.
#[inline(always)]
pub fn nearest_kept(node: Id) -> Id {
    let node = skip_removed(node);
    if node.is(flag::USED) { node } else { node.parent.get() }
}

/// The kept node that now answers for one's part in a write at `time`.
#[inline(always)]
pub fn answering_for(node: Id, time: u64) -> Id {
    let node = skip_removed(node);
    match node.is(flag::USED) {
        true => node,
        false if time <= node.epoch.get() => node.heir().get(),
        false => node.parent.get(),
    }
}
