//! Reads and writes, as the history sees them. Only the accessing node's path and the last writer's
//! are visited. The bytes are in bounds, and there is at least one.

use std::ops::Range;

use bsan_report::violation::Problem;

use super::ancestry::common_ancestor;
use super::describe::describe;
use super::plain::{is_plain_in, shared_ancestors};
use super::walk::{Answer, LastAnswer, Meeting, follows_writer, meet, meet_nearby};
use crate::store::history::{Bytes, LastWrite, Reader, Vouched};
use crate::store::node::Valid;
use crate::store::ranges::contains;
use crate::store::{Flag, History, Id, Mark, Nursery, State, Tree, Verdict, fault};

/// A search around an access gives up on a last write whose path is further from its own than this.
const NEARBY: usize = 12;

#[inline(always)]
pub fn valid(tree: &Tree, node: Id, history: &History) -> Valid {
    if node == tree.root { history.valid } else { node.reference().valid.get() }
}

/// A read of the bytes through the node would now pass and change nothing.
#[inline(always)]
pub fn set_valid(tree: &Tree, node: Id, history: &mut History, bytes: &Range<usize>) {
    let valid = Valid { start: bytes.start as u32, end: bytes.end as u32, time: tree.clock() };
    history.vouched.add(node, valid.start..valid.end);
    replace_valid(tree, node, history, valid);
}

/// For a time before the clock's, which no later write can spoil.
#[inline(always)]
pub fn replace_valid(tree: &Tree, node: Id, history: &mut History, valid: Valid) {
    if node == tree.root { history.valid = valid } else { node.reference().valid.set(valid) }
}

/// Moves the clock for a write, but only if something has read it since it last moved, so that more
/// last writes are equal: a node at its birth, or a valid range that this write may spoil.
#[inline(always)]
pub fn tick(tree: &Tree, history: &mut History, via: Id, bytes: &Range<usize>) -> u64 {
    let clock = tree.clock();
    if tree.root.older.get().epoch.get() == clock || history.vouched.is_spoilt_by(via, bytes) {
        (history.vouched, history.repeats) = (Vouched::default(), 0);
        tree.root.epoch.set(clock + 1);
    }
    tree.clock()
}

#[inline(always)]
fn meet_or_blame(
    tree: &Tree,
    via: Id,
    last: &LastWrite,
    bytes: &Bytes,
    visits: &mut usize,
) -> Verdict<Meeting> {
    meet(via, last, bytes, visits).or_else(|(culprit, by)| {
        fault(Problem::Invalidated { culprit: describe(tree, culprit), by: by.event() })
    })
}

/// The tip that a read leaves behind.
#[inline(never)]
fn tip_after_read(
    tree: &Tree,
    via: Id,
    last: &LastWrite,
    bytes: &Bytes,
    visits: &mut usize,
) -> Verdict<Answer<Id>> {
    let meeting = meet_or_blame(tree, via, last, bytes, visits)?;
    if let Some(protector) = meeting.unique_protector.some() {
        let written = Some(last.written.event());
        return fault(Problem::Protected { protector: describe(tree, protector), written });
    }
    let tip = if meeting.node.serial.get() < last.tip.serial.get() {
        meeting.node.nearest_unique()
    } else {
        last.tip
    };
    Ok((tip, meeting.is_general))
}

pub struct Read {
    /// Whether some node went from Unique to Frozen.
    pub has_frozen: bool,
    pub visits: usize,
}

#[inline(always)]
pub fn read(
    tree: &Tree,
    history: &mut History,
    via: Id,
    bytes: &Range<usize>,
    mark: Mark,
) -> Verdict<Read> {
    // A later write may have the same time as the clock, or as the first access of the log.
    let now = history.log.accesses.first().map_or(tree.clock(), |first| first.time);
    let reader = Reader { tag: via.tag(), time: now.saturating_sub(1) };
    read_newer::<true>(tree, history, via, bytes, mark, (valid(tree, via, history), reader))
}

/// Whether a read would fail, or freeze a node. Nothing changes.
#[inline(always)]
pub fn has_effect(tree: &Tree, history: &mut History, via: Id, bytes: &Range<usize>) -> bool {
    let (valid, reader) = (valid(tree, via, history), Reader { tag: via.tag(), time: 0 });
    read_newer::<false>(tree, history, via, bytes, Mark::default(), (valid, reader))
        .map_or(true, |read| read.has_frozen)
}

/// Passes over the last writes that `valid` or the reader vouches for.
#[inline(always)]
pub fn read_newer<const HAPPENS: bool>(
    tree: &Tree,
    history: &mut History,
    via: Id,
    bytes: &Range<usize>,
    mark: Mark,
    (valid, reader): (Valid, Reader),
) -> Verdict<Read> {
    let vouched = valid.time_for(bytes);
    let (mut has_frozen, mut memory, mut steps) = (false, LastAnswer(None), 0);
    let visits = history.read(bytes.clone(), valid, reader, |last, these| {
        if last.writer == via || last.time <= vouched {
            return Ok(None);
        }
        let tip = memory.ask(last, || tip_after_read(tree, via, last, &these, &mut steps))?;
        has_frozen |= tip != last.tip;
        Ok((HAPPENS && tip != last.tip).then_some(LastWrite { tip, frozen: mark, ..*last }))
    })?;
    Ok(Read { has_frozen, visits: visits + steps })
}

/// The widest range around a read in which another would pass and change nothing, as far as `budget`
/// visits can tell, and what is left of that.
#[inline(always)]
pub fn quiet_range(
    tree: &Tree,
    history: &mut History,
    via: Id,
    [bytes, window]: [Range<usize>; 2],
    budget: usize,
) -> (Range<usize>, usize) {
    let valid = valid(tree, via, history);
    let vouched = valid.time_for(&window);
    history.widen(bytes, window, valid, budget, |last, these| {
        last.writer == via
            || last.time <= vouched
            || meet_nearby(via, last, &these, &mut { NEARBY })
                .is_some_and(|meeting| meeting.serial.get() >= last.tip.serial.get())
    })
}

/// A range around a write in which no unique node on the writer's path is Frozen or Disabled.
#[inline(never)]
pub fn writable_range(
    tree: &Tree,
    history: &mut History,
    via: Id,
    bytes: Range<usize>,
    budget: usize,
) -> Range<usize> {
    let mut steps = budget;
    let is_writable = |last: &LastWrite, these: Bytes| {
        steps += NEARBY;
        follows_writer(via, last)
            || meet_nearby(via, last, &these, &mut steps).is_some_and(|meeting| {
                meeting.nearest_unique().serial.get() <= last.tip.serial.get()
            })
    };
    history.widen(bytes, 0..tree.size(), Valid::default(), budget, is_writable).0
}

/// Checks a write against the initial permissions on its path.
#[inline(always)]
pub fn check_writable(tree: &Tree, via: Id, bytes: &Range<usize>) -> Verdict {
    #[inline(never)]
    fn search(tree: &Tree, via: Id, bytes: &Range<usize>) -> Verdict {
        match shared_ancestors(via, bytes).find(|&node| is_plain_in(node, bytes.clone())) {
            Some(node) => fault(Problem::WriteThroughShared { culprit: describe(tree, node) }),
            None if tree.has(State::READ_ONLY) => fault(Problem::WriteToConstant),
            None => Ok(()),
        }
    }
    let is_writable = via.is(Flag::WRITABLE_PATH) && !tree.has(State::READ_ONLY);
    if is_writable { Ok(()) } else { search(tree, via, bytes) }
}

/// Checks a write against the earlier ones. Nothing changes.
#[inline(always)]
pub fn check_write(
    tree: &Tree,
    nursery: &mut Nursery,
    history: &mut History,
    via: Id,
    bytes: &Range<usize>,
) -> Verdict {
    let valid = valid(tree, via, history);
    let is_vouched = contains(&(valid.start as usize..valid.end as usize), bytes);
    let (mut memory, mut steps) = (LastAnswer(None), 0);
    let visits = history.update(bytes.clone(), |last, these| {
        // If a read left the writer Unique, the writer is an ancestor.
        let is_allowed = follows_writer(via, last)
            || (last.tip == last.writer && is_vouched && last.time <= valid.time);
        if !is_allowed {
            memory.ask(last, || check_against(tree, via, last, &these, &mut steps))?;
        }
        Ok(None)
    })?;
    nursery.note_visits(visits + steps);
    Ok(())
}

#[inline(never)]
fn check_against(
    tree: &Tree,
    via: Id,
    last: &LastWrite,
    bytes: &Bytes,
    visits: &mut usize,
) -> Verdict<Answer<()>> {
    let meeting = meet_or_blame(tree, via, last, bytes, visits)?;
    // Everything from there up to the tip is Frozen, unless it is a shared reference to a cell.
    let is_below_tip = |node: &Id| node.serial.get() > last.tip.serial.get();
    match meeting.node.path().take_while(is_below_tip).find(|node| node.is(Flag::UNIQUE)) {
        Some(culprit) => fault(Problem::WriteAfterFreeze {
            culprit: describe(tree, culprit),
            written: last.written.event(),
            by: last.frozen.event(),
        }),
        None => Ok(((), meeting.is_general)),
    }
}

pub fn disable(tree: &Tree, node: Id, bytes: Range<usize>, mark: Mark) {
    node.make_exceptions().disabled.insert(bytes, mark);
    tree.state().insert(State::HAS_DISABLED);
}

/// Goes before a write that has passed. The ReservedIM nodes that it takes off the writer's path are
/// Unique or Frozen by now, so it disables them. `kept` gives the node that answers for a dead one.
#[inline(always)]
pub fn disable_reserved_im(
    tree: &Tree,
    history: &mut History,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
    kept: impl Fn(Id) -> Id,
) {
    if !tree.has(State::RESERVED_IM) {
        return;
    }
    _ = history.update(bytes, |last, these| {
        let writer = kept(last.writer);
        let staying = common_ancestor(writer, via);
        let leaving = writer.path().take_while(|&node| node != staying);
        for node in leaving.filter(|node| node.is_all(Flag::UNIQUE | Flag::CELLS)) {
            these.ranges().for_each(|range| disable(tree, node, range, mark));
        }
        Ok(None)
    });
}

/// Has the effect of a read that passed at `time`. `kept` is as above.
pub fn freeze(
    history: &mut History,
    via: Id,
    bytes: Range<usize>,
    (valid, time): (Valid, u64),
    mark: Mark,
    kept: impl Fn(Id) -> Id,
) -> usize {
    let reader = Reader { tag: via.tag(), time: time.saturating_sub(1) };
    let mut known = (via, via);
    let visits = history.read(bytes, valid, reader, |last, _| {
        let tip = kept(last.tip);
        if tip != known.0 {
            known = (
                tip,
                Some(common_ancestor(tip, via))
                    .filter(|&it| it != tip)
                    .map_or(tip, Id::nearest_unique),
            );
        }
        Ok((known.1 != tip).then_some(LastWrite { tip: known.1, frozen: mark, ..*last }))
    });
    visits.unwrap_or(0)
}

#[inline(always)]
pub fn last_write(via: Id, time: u64, written: Mark) -> LastWrite {
    LastWrite { writer: via, tip: via.nearest_unique(), time, written, frozen: Mark::default() }
}
