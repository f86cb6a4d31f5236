//! Decides which dead nodes their descendants still need. Children come first, and vote on parents.

use crate::store::node::Valid;
use crate::store::{Flag, Id};

/// A reference depends on its dead ancestors, but only this many that matter are kept for it.
/// Otherwise a cursor that is reborrowed from itself would keep them all.
const MAX_DEAD_ANCESTORS: u8 = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Fate {
    /// It is dead, and so is all below it.
    #[default]
    Dropped,
    Kept,
    /// It is dead, and its children become its parent's.
    Spliced,
    /// It is dead, and its heir takes its place. Its epoch is then the one that the heir had.
    Succeeded,
    /// It is an heir that has been put in its place.
    Placed,
}

#[derive(Clone, Copy, Default)]
pub struct Vote {
    pub fate: Fate,
    /// One more than how many dead nodes may yet be kept on the way up. Zero until a child votes.
    room: u8,
    /// Whether some child could lose a report without it.
    matters: bool,
    /// The one kept node below it, or none if there are more.
    pub heir: Id,
}

/// The votes on the nodes that are being swept, which are the newest of their allocation.
#[derive(Default)]
pub struct Votes {
    /// Newest first, as far as any is not [`Fate::Dropped`].
    votes: Vec<Vote>,
    newest: u32,
}

impl Votes {
    #[inline(always)]
    pub fn begin(&mut self, newest: Id) {
        self.votes.clear();
        self.newest = newest.serial.get();
    }

    #[inline(always)]
    pub fn of(&self, node: Id) -> Vote {
        self.votes.get((self.newest - node.serial.get()) as usize).copied().unwrap_or_default()
    }

    #[inline(always)]
    pub fn edit(&mut self, node: Id) -> &mut Vote {
        let index = (self.newest - node.serial.get()) as usize;
        if index >= self.votes.len() {
            self.votes.resize(index + 1, Vote::default());
        }
        &mut self.votes[index]
    }

    /// For a node that is live, or has a live descendant. `keeps_shape` is for an allocation whose
    /// wildcards may stand for any of its nodes.
    #[inline(always)]
    pub fn decide(
        &mut self,
        node: Id,
        is_live: bool,
        is_swept: impl Fn(Id) -> bool,
        may_move: impl Fn(Id) -> bool,
        keeps_shape: bool,
    ) {
        let (parent, Vote { mut room, matters: is_wanted, heir, .. }) =
            (node.parent.get(), self.of(node));
        // A wildcard may write through a parent, and through none of its children for certain.
        let matters = !parent.is(Flag::ROOT) && (keeps_shape || !stands_for_parent(node, parent));
        let mut fate = Fate::Kept;
        if is_live {
            room = MAX_DEAD_ANCESTORS + 1;
        } else if is_wanted
            && heir != Id::NONE
            && !keeps_shape
            && may_move(heir)
            && may_succeed(heir, node)
        {
            fate = Fate::Succeeded;
            succeed(heir, node);
        } else if is_wanted && room > 1 {
            room -= 1;
        } else {
            fate = Fate::Spliced;
        }
        self.edit(node).fate = fate;
        if is_swept(parent) {
            let vote = self.edit(parent);
            let kept = if fate == Fate::Kept { node } else { heir };
            vote.heir = if vote.room == 0 { kept } else { Id::NONE };
            (vote.room, vote.matters) = (vote.room.max(room), vote.matters | matters);
        }
    }

    /// The nearest node at or above one that is kept or has an heir. Its ancestors have been swept.
    #[inline(always)]
    pub fn skip_spliced(&self, node: Id) -> Id {
        if node.is(Flag::USED) || self.of(node).fate == Fate::Succeeded {
            node
        } else {
            node.parent.get()
        }
    }

    /// The nearest kept node at or above one.
    #[inline(always)]
    pub fn nearest_kept(&self, node: Id) -> Id {
        let node = self.skip_spliced(node);
        if node.is(Flag::USED) { node } else { node.parent.get() }
    }

    /// The nearest node at or above one that is not dropped. Later searches find it in one step.
    #[inline(always)]
    pub fn skip_dropped(&self, node: Id) -> Id {
        let is_dropped = |node: Id| !node.is(Flag::USED) && self.of(node).fate == Fate::Dropped;
        let mut found = node;
        while is_dropped(found) {
            found = found.parent.get();
        }
        let mut passed = node;
        while passed != found {
            passed = passed.parent.replace(found);
        }
        found
    }

    /// The kept node that now answers for one's part in a write at `time`.
    #[inline(always)]
    pub fn answering_for(&self, node: Id, time: u64) -> Id {
        let node = self.skip_spliced(self.skip_dropped(node));
        match node.is(Flag::USED) {
            true => node,
            false if time <= node.epoch.get() => self.of(node).heir,
            false => node.parent.get(),
        }
    }
}

/// Whether `child` forbids all that its parent does, now and after any later access. They must have
/// seen the same writes: a child born under a Unique node stays Reserved when that is frozen.
#[inline(always)]
fn stands_for_parent(child: Id, parent: Id) -> bool {
    let is_stricter = if child.is(Flag::CELLS) {
        let is_alike = child.cells() == parent.cells() && child.range() == parent.range();
        is_alike && child.is_shared_with_cells() && parent.is_shared_with_cells()
    } else {
        parent.is(Flag::UNIQUE) || !child.is(Flag::UNIQUE)
    };
    is_stricter && child.epoch.get() == parent.epoch.get() && !parent.is(Flag::EXCEPTIONS)
}

/// An only child that was born after its parent wrote can take the parent's place, birth and writes:
/// at each byte it then has the stricter of the two permissions.
#[inline(always)]
fn may_succeed(heir: Id, parent: Id) -> bool {
    let unusual = Flag::PROTECTED | Flag::EXPOSED | Flag::CELLS | Flag::EXCEPTIONS;
    [heir, parent].iter().all(|node| !node.is(unusual) && !node.is_detached())
        && (parent.is(Flag::UNIQUE) || !heir.is(Flag::UNIQUE))
}

fn succeed(heir: Id, node: Id) {
    node.epoch.swap(&heir.epoch);
    // The clock no longer stands at its birth, so a write may not move it.
    heir.reference()
        .valid
        .update(|valid| Valid { time: valid.time.min(heir.epoch.get()), ..valid });
    heir.parent.set(node.parent.get());
    heir.flags.set(
        heir.flags.get().difference(Flag::UNDER_ALL)
            | node.flags.get() & (Flag::UNDER_ALL | Flag::WROTE),
    );
}
