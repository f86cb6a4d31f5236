//! Holds a node's path against the last write to some bytes.

use std::cmp::{max_by_key, min_by_key};

use super::ancestry::{self, NEAR};
use super::plain::is_plain_at;
use crate::store::history::{Bytes, LastWrite};
use crate::store::{Flag, Id, Mark, State, Verdict};

/// Where a node's path meets the last writer's.
pub struct Meeting {
    pub node: Id,
    /// Whether other bytes with a like last write would give the same.
    pub is_general: bool,
    /// A protector on the writer's side that is Unique.
    pub unique_protector: Id,
}

/// With whether it holds for any bytes with a like last write.
pub type Answer<T> = (T, bool);

/// Neighbouring entries mostly differ only in their places, so one walk serves for a run of them.
pub struct LastAnswer<T>(pub Option<(LastWrite, T)>);

impl<T: Copy> LastAnswer<T> {
    #[inline(always)]
    pub fn ask(
        &mut self,
        last: &LastWrite,
        walk: impl FnOnce() -> Verdict<Answer<T>>,
    ) -> Verdict<T> {
        if let Some((_, answer)) = self.0.as_ref().filter(|(known, _)| known.is_like(last)) {
            return Ok(*answer);
        }
        let (answer, is_general) = walk()?;
        self.0 = is_general.then_some((*last, answer));
        Ok(answer)
    }
}

/// Walks up from both nodes. Fails with a node on `via`'s side that is Disabled at one of the bytes.
#[inline(always)]
pub fn meet(
    via: Id,
    last: &LastWrite,
    bytes: &Bytes,
    visits: &mut usize,
) -> Result<Meeting, (Id, Mark)> {
    let (mut ours, mut theirs) = (via, last.writer);
    let mut meeting = Meeting { node: via, is_general: true, unique_protector: Id::NONE };
    let mut steps = 0;
    while ours != theirs {
        *visits += 1;
        if ours.serial.get() > theirs.serial.get() {
            if ours.epoch.get() < last.time || ours.is(Flag::EXCEPTIONS) {
                meeting.is_general = false;
                disabled_by(ours, last, bytes).map_or(Ok(()), |by| Err((ours, by)))?;
            }
            ours = ours.parent.get();
        } else {
            if theirs.is_all(Flag::UNIQUE | Flag::PROTECTED)
                && theirs.serial.get() <= last.tip.serial.get()
            {
                meeting.unique_protector = theirs;
            }
            theirs = theirs.parent.get();
        }
        steps += 1;
        if steps == NEAR {
            (ours, theirs) = leap(via, last, ours, theirs);
        }
    }
    meeting.node = ours;
    Ok(meeting)
}

/// Moves a walk past the nodes that have no say: ours if all were born since the write, and the
/// writer's below the tip.
#[inline(never)]
fn leap(via: Id, last: &LastWrite, ours: Id, theirs: Id) -> (Id, Id) {
    let branch = ancestry::branch(last.writer, via);
    let meeting = branch.map_or(via, |branch| branch.parent.get());
    let are_young = branch.is_some_and(|branch| branch.epoch.get() >= last.time)
        && !via.root().has_state(State::HAS_DISABLED);
    let serial = |node: &Id| node.serial.get();
    let stop = max_by_key(meeting, last.tip, serial);
    (if are_young { meeting } else { ours }, min_by_key(theirs, stop, serial))
}

/// Where the paths meet, if that is within the `steps` that are left and the node is Disabled at none of the bytes.
#[inline(always)]
pub fn meet_nearby(via: Id, last: &LastWrite, bytes: &Bytes, steps: &mut usize) -> Option<Id> {
    let (mut ours, mut theirs) = (via, last.writer);
    while ours != theirs {
        *steps = steps.checked_sub(1)?;
        if ours.serial.get() <= theirs.serial.get() {
            theirs = theirs.parent.get();
        } else if (ours.is(Flag::EXCEPTIONS) || ours.epoch.get() < last.time)
            && disabled_by(ours, last, bytes).is_some()
        {
            return None;
        } else {
            ours = ours.parent.get();
        }
    }
    Some(ours)
}

/// The commonest case in which a write needs no walk: the last writer is still Unique, and is the node
/// itself or the parent of one that was born since.
#[inline(always)]
pub fn follows_writer(via: Id, last: &LastWrite) -> bool {
    let is_young_child = || {
        !via.is(Flag::ROOT | Flag::EXCEPTIONS)
            && via.parent.get() == last.writer
            && via.epoch.get() >= last.time
    };
    last.tip == last.writer && (last.writer == via || is_young_child())
}

/// For a node off the writer's path: the event that disabled it at one of the bytes.
#[inline(never)]
fn disabled_by(node: Id, last: &LastWrite, bytes: &Bytes) -> Option<Mark> {
    let exception = node
        .exceptions()
        .and_then(|rare| bytes.ranges().find_map(|range| rare.disabled.find(&range)));
    let is_overwritten = || node.epoch.get() < last.time && is_plain_at(node, bytes);
    exception.or_else(|| is_overwritten().then_some(last.written))
}
