//! Reads and writes. Only the accessing node's path and the last writer's are visited.

use std::ops::Range;

use super::history::{Bytes, FAN, History, LEAF, Mark, State, is_in_one_leaf};
use super::permission::Access;
use super::{Tree, Verdict, contains, fault, is_plain_at, is_plain_in, overlap, path, state};
use crate::local::Local;
use crate::node::{Id, Valid, flag};
use bsan_report::violation::Problem;

/// Where a node's path meets the last writer's.
struct Meeting {
    node: Id,
    /// Whether other bytes with a like state would give the same.
    is_general: bool,
    /// Some node on the writer's side began as ReservedIM somewhere.
    has_reserved_im: bool,
    /// A protector on the writer's side that is Unique.
    unique_protector: Id,
}

/// With whether it holds for any bytes with a like state.
type Answer<T> = (T, bool);

/// Neighbouring entries mostly differ only in their places, so one walk serves for a run of them.
struct LastAnswer<T>(Option<(State, T)>);

impl<T: Copy> LastAnswer<T> {
    #[inline(always)]
    fn ask(&mut self, last: &State, walk: impl FnOnce() -> Verdict<Answer<T>>) -> Verdict<T> {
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
fn meet(via: Id, last: &State, bytes: &Bytes, visits: &mut isize) -> Result<Meeting, (Id, Mark)> {
    let (mut ours, mut theirs) = (via, last.writer);
    let mut meeting =
        Meeting { node: via, is_general: true, has_reserved_im: false, unique_protector: Id::NONE };
    while ours != theirs {
        *visits -= 1;
        if ours.serial.get() > theirs.serial.get() {
            let is_older = ours.epoch.get() < last.time;
            if is_older || ours.exceptions().is_some() {
                meeting.is_general = false;
                disabled_by(ours, last, bytes).map_or(Ok(()), |by| Err((ours, by)))?;
            }
            ours = ours.parent.get();
        } else {
            let flags = theirs.flags.get();
            let is = |all: u16| flags & all == all;
            meeting.has_reserved_im |= is(flag::UNIQUE | flag::CELLS);
            if is(flag::UNIQUE | flag::PROTECTED) && theirs.serial.get() <= last.tip.serial.get() {
                meeting.unique_protector = theirs;
            }
            theirs = theirs.parent.get();
        }
    }
    meeting.node = ours;
    Ok(meeting)
}

/// The commonest case in which a read or a write needs no walk: the last writer is still Unique, and
/// is the node itself or the parent of one that was born since.
#[inline(always)]
fn follows_writer(via: Id, last: &State) -> bool {
    let is_young_child = || {
        !via.is(flag::ROOT)
            && via.parent.get() == last.writer
            && via.epoch.get() >= last.time
            && via.exceptions().is_none()
    };
    last.tip == last.writer && (last.writer == via || is_young_child())
}

/// For a node off the writer's path: the event that disabled it at one of the bytes.
#[inline(never)]
fn disabled_by(node: Id, last: &State, bytes: &Bytes) -> Option<Mark> {
    let struck = node
        .exceptions()
        .and_then(|rare| bytes.ranges().find_map(|range| rare.struck.find(&range)));
    let is_overwritten = || node.epoch.get() < last.time && is_plain_at(node, bytes);
    struck.or_else(|| is_overwritten().then_some(last.written))
}

/// Whether `valid` vouches for this state of these bytes.
#[inline(always)]
fn is_vouched(valid: Valid, last: &State, bytes: &Range<usize>) -> bool {
    last.time <= valid.time && contains(&(valid.start as usize..valid.end as usize), bytes)
}

/// Covers the valid ranges that were set since the clock last moved.
#[derive(Default)]
pub struct Vouched {
    bytes: Range<u32>,
    /// None if they belong to several.
    node: Id,
}

impl Vouched {
    #[inline(always)]
    fn add(&mut self, node: Id, bytes: Range<u32>) {
        if self.bytes.is_empty() {
            *self = Self { bytes, node };
        } else {
            self.bytes = self.bytes.start.min(bytes.start)..self.bytes.end.max(bytes.end);
            self.node = if self.node == node { node } else { Id::NONE };
        }
    }

    /// A node may always read what it has written itself.
    #[inline(always)]
    fn is_spoilt_by(&self, writer: Id, bytes: &Range<usize>) -> bool {
        self.node != writer
            && !overlap(&(self.bytes.start as usize..self.bytes.end as usize), bytes).is_empty()
    }
}

impl Tree {
    #[inline(always)]
    pub(super) fn valid(&self, node: Id, history: &History) -> Valid {
        if node == self.root { history.valid } else { node.reference().valid.get() }
    }

    #[inline(always)]
    fn set_valid(&self, node: Id, history: &mut History, bytes: &Range<usize>) {
        let valid =
            Valid { start: bytes.start as u32, end: bytes.end as u32, time: self.root.epoch.get() };
        history.vouched.add(node, valid.start..valid.end);
        if node == self.root { history.valid = valid } else { node.reference().valid.set(valid) }
    }

    #[cold]
    fn invalidated<T>(&self, (culprit, by): (Id, Mark)) -> Verdict<T> {
        fault(Problem::Invalidated { culprit: self.describe(culprit), by: by.event() })
    }

    /// The tip that a read leaves behind.
    #[inline(never)]
    fn read_state(
        &self,
        local: &mut Local,
        via: Id,
        last: &State,
        bytes: &Bytes,
    ) -> Verdict<Answer<Id>> {
        let meeting =
            meet(via, last, bytes, &mut local.credit).or_else(|blame| self.invalidated(blame))?;
        if let Some(protector) = meeting.unique_protector.some() {
            let written = Some(last.written.event());
            return fault(Problem::Protected { protector: self.describe(protector), written });
        }
        let tip =
            if meeting.node.serial.get() < last.tip.serial.get() { meeting.node } else { last.tip };
        Ok((tip, meeting.is_general))
    }

    /// The bytes are in bounds, and there is at least one.
    #[inline(always)]
    pub fn read(&self, local: &mut Local, via: Id, bytes: Range<usize>, mark: Mark) -> Verdict {
        self.read_caching::<true>(local, via, bytes, mark)
    }

    /// `CACHES` is for bytes that are likely to be read again before others are.
    #[inline(always)]
    pub(super) fn read_caching<const CACHES: bool>(
        &self,
        local: &mut Local,
        via: Id,
        bytes: Range<usize>,
        mark: Mark,
    ) -> Verdict {
        if self.state().has(state::SILENT | state::WINDOW_OPEN | state::SPELLED_OUT) {
            if self.state().has(state::SILENT) {
                self.cache_read(via, &(0..self.size()));
                return Ok(());
            }
            if self.state().has(state::SPELLED_OUT) {
                return self.access_spelled_out(
                    local,
                    Some(via),
                    bytes,
                    Access { is_write: false, mark },
                );
            }
            if !self.is_writing_window(via) {
                self.settle(local);
            }
        }
        let Some(history) = self.existing_history() else {
            let window = self.read_under_protectors(local, via, &bytes, mark);
            self.cache_read(via, &window);
            return Ok(());
        };
        let valid = self.valid(via, history);
        let (mut is_changed, mut memory) = (false, LastAnswer(None));
        let visits = history.update(bytes.clone(), valid, |last, these| {
            if last.writer == via || is_vouched(valid, last, &bytes) {
                return Ok(None);
            }
            let tip = memory.ask(last, || self.read_state(local, via, last, &these))?;
            is_changed |= tip != last.tip;
            Ok((tip != last.tip).then_some(State { tip, frozen: mark, ..*last }))
        })?;
        if is_changed {
            self.uncache_writes(&bytes);
        }
        let window = self.read_under_protectors(local, via, &bytes, mark);
        local.note_visits(visits);
        if !CACHES {
            return Ok(());
        }
        if via.is(flag::CELLS) {
            self.note_read_among_cells(history);
        }
        let quiet =
            if window == bytes { window } else { self.widen(local, via, history, bytes, window) };
        // A small range would not be worth forgetting a large one for, unless that was no help.
        const MANY_VISITS: usize = 80;
        if quiet.len() * 2 >= (valid.end - valid.start) as usize || visits > MANY_VISITS {
            self.set_valid(via, history, &quiet);
        }
        self.cache_read(via, &quiet);
        Ok(())
    }

    /// The range around a read in which another would pass and change nothing. Looking beyond one leaf
    /// is paid for by earlier misses, at a price that doubles each time that it is not enough.
    #[inline(always)]
    fn widen(
        &self,
        local: &mut Local,
        via: Id,
        history: &mut History,
        bytes: Range<usize>,
        window: Range<usize>,
    ) -> Range<usize> {
        const SAVED_BY_MISS: u32 = 2;
        const LOWEST_PRICE: u32 = 8;
        history.savings = history.savings.saturating_add(SAVED_BY_MISS);
        // The cells of a small shared object are written too often for a wide range to last.
        let is_busy = via.is(flag::CELLS) && self.size() <= FAN * LEAF;
        let may_spend = history.savings >= history.price && !is_busy;
        let budget = if may_spend { history.savings.max(LOWEST_PRICE) } else { 0 };
        let valid = self.valid(via, history);
        let is_all_vouched = contains(&(valid.start as usize..valid.end as usize), &window);
        let (quiet, left) = history.widen(bytes, window, valid, budget as usize, |last, these| {
            last.writer == via
                || (is_all_vouched && last.time <= valid.time)
                || meet(via, last, &these, &mut local.credit)
                    .is_ok_and(|meeting| meeting.node.serial.get() >= last.tip.serial.get())
        });
        if budget > 0 {
            history.savings = history.savings.min(left as u32);
            history.price = if left == 0 { budget.saturating_mul(2) } else { budget - left as u32 };
        }
        quiet
    }

    /// Checks one state against a write, and strikes the ReservedIM nodes that the write would take
    /// off the writer's path: they are Unique or Frozen by now, so it disables them.
    #[inline(never)]
    fn write_state(
        &self,
        local: &mut Local,
        via: Id,
        last: &State,
        bytes: &Bytes,
        strike: Option<Mark>,
    ) -> Verdict<Answer<()>> {
        let meeting =
            meet(via, last, bytes, &mut local.credit).or_else(|blame| self.invalidated(blame))?;
        if meeting.node.serial.get() > last.tip.serial.get() {
            self.check_not_frozen(meeting.node, last)?;
        }
        if let Some(mark) = strike.filter(|_| meeting.has_reserved_im) {
            let leaving = path(last.writer).take_while(|&node| node != meeting.node);
            for node in leaving.filter(|node| node.is(flag::UNIQUE) && node.is(flag::CELLS)) {
                bytes.ranges().for_each(|range| self.strike(node, range, mark));
            }
        }
        Ok(((), meeting.is_general && !meeting.has_reserved_im))
    }

    /// Everything from `lowest` up to the tip is Frozen, unless it is a shared reference to a cell.
    #[cold]
    fn check_not_frozen(&self, lowest: Id, last: &State) -> Verdict {
        match path(lowest).take_while(|&node| node != last.tip).find(|node| node.is(flag::UNIQUE)) {
            Some(culprit) => fault(Problem::WriteAfterFreeze {
                culprit: self.describe(culprit),
                written: last.written.event(),
                by: last.frozen.event(),
            }),
            None => Ok(()),
        }
    }

    pub(super) fn strike(&self, node: Id, bytes: Range<usize>, mark: Mark) {
        node.make_exceptions().struck.insert(bytes, mark);
        self.state().insert(state::STRUCK);
    }

    #[inline(always)]
    fn write_path(
        &self,
        local: &mut Local,
        via: Id,
        bytes: &Range<usize>,
        strike: Option<Mark>,
    ) -> Verdict {
        if self.state().has(state::READ_ONLY) || !via.is(flag::WRITABLE_PATH) {
            self.check_writable(local, via, bytes)?;
        }
        let Some(history) = self.existing_history() else { return Ok(()) };
        let valid = self.valid(via, history);
        let mut memory = LastAnswer(None);
        let visits = history.update(bytes.clone(), Valid::default(), |last, these| {
            // If a read left the writer Unique, the writer is an ancestor.
            let is_allowed = follows_writer(via, last)
                || (last.tip == last.writer && is_vouched(valid, last, bytes));
            if !is_allowed {
                memory.ask(last, || self.write_state(local, via, last, &these, strike))?;
            }
            Ok(None)
        })?;
        local.note_visits(visits);
        Ok(())
    }

    #[inline(never)]
    fn check_writable(&self, local: &mut Local, via: Id, bytes: &Range<usize>) -> Verdict {
        for node in path(via).take_while(|node| !node.is(flag::WRITABLE_PATH)) {
            local.credit -= 1;
            if !node.is(flag::UNIQUE) && is_plain_in(node, bytes.clone()) {
                return fault(Problem::WriteThroughShared { culprit: self.describe(node) });
            }
        }
        if self.state().has(state::READ_ONLY) { fault(Problem::WriteToConstant) } else { Ok(()) }
    }

    /// Whether a write would be allowed. Nothing changes.
    #[inline(never)]
    pub fn check_write(&self, local: &mut Local, via: Id, bytes: Range<usize>) -> Verdict {
        self.settle(local);
        if bytes.is_empty() {
            return Ok(());
        }
        self.write_path(local, via, &bytes, None)?;
        self.write_under_protectors(local, via, &bytes, false)
    }

    /// The bytes are in bounds, and there is at least one.
    #[inline(always)]
    pub fn write(&self, local: &mut Local, via: Id, bytes: Range<usize>, mark: Mark) -> Verdict {
        const UNUSUAL: u16 =
            state::WINDOW_OPEN | state::SILENT | state::READ_ONLY | state::SPELLED_OUT;
        if self.state().has(UNUSUAL) || self.is_treeless() || !is_in_one_leaf(&bytes) {
            return self.write_any(local, via, bytes, mark);
        }
        if !via.is(flag::WRITABLE_PATH) || self.root.is(flag::STEADY) {
            self.check_writable(local, via, &bytes)?;
            if self.is_written_already(via, &bytes) {
                self.write_under_protectors(local, via, &bytes, true)?;
                self.note_repeated_write(via, &bytes);
                return Ok(());
            }
        }
        let history = self.history();
        let clock_moved = self.tick(history, via, &bytes);
        let time = self.root.epoch.get();
        let leaf = history.leaf_bytes(&bytes, time);
        for entry in leaf.states.entries().filter(|entry| entry.mask & leaf.mask != 0) {
            if !follows_writer(via, &entry.state) {
                let these = Bytes::Mask { base: leaf.base, mask: entry.mask & leaf.mask };
                self.write_state(local, via, &entry.state, &these, Some(mark))?;
            }
        }
        self.write_under_protectors(local, via, &bytes, true)?;
        let state = State { writer: via, tip: via, time, written: mark, frozen: Mark::default() };
        let (leaf_start, (alike, mask)) = (leaf.base, leaf.write(state));
        self.finish_write(local, via, &bytes, &alike, clock_moved);
        self.cache_more_writes(via, leaf_start, mask);
        Ok(())
    }

    #[inline(never)]
    fn write_any(&self, local: &mut Local, via: Id, bytes: Range<usize>, mark: Mark) -> Verdict {
        let in_window = || self.write_in_window(via, &bytes, mark);
        if self.state().has(state::WINDOW_OPEN)
            && (in_window() || (self.empty_full_window() && in_window()))
        {
            return Ok(());
        }
        let has_tree = !self.is_treeless();
        if self.state().has(state::SILENT) || (!has_tree && !self.state().has(state::READ_ONLY)) {
            self.cache_write(via, &(0..self.size()));
            return Ok(());
        }
        if self.state().has(state::SPELLED_OUT) {
            return self.access_spelled_out(
                local,
                Some(via),
                bytes,
                Access { is_write: true, mark },
            );
        }
        self.settle(local);
        self.write_path(local, via, &bytes, Some(mark))?;
        self.write_under_protectors(local, via, &bytes, true)?;
        let history = self.history();
        let clock_moved = self.tick(history, via, &bytes);
        let time = self.root.epoch.get();
        let state = State { writer: via, tip: via, time, written: mark, frozen: Mark::default() };
        let alike = history.write(bytes.clone(), state);
        self.finish_write(local, via, &bytes, &alike, clock_moved);
        Ok(())
    }

    /// `alike` holds the bytes, and others that writing again would not change.
    #[inline(always)]
    fn finish_write(
        &self,
        local: &mut Local,
        via: Id,
        bytes: &Range<usize>,
        alike: &Range<usize>,
        clock_moved: bool,
    ) {
        self.uncache_for_write(via, bytes);
        self.cache_write(via, &(alike.start..alike.end.min(self.size())));
        if self.size() > LEAF {
            self.extend_streak(local, via, bytes, clock_moved);
        }
    }

    /// Moves the clock for a write, but only if something has read it since it last moved, so that
    /// more states are equal: a node at its birth, or a valid range that this write may spoil.
    #[inline(always)]
    pub(super) fn tick(&self, history: &mut History, via: Id, bytes: &Range<usize>) -> bool {
        history.reads_since_write = 0;
        let clock = self.root.epoch.get();
        let is_read =
            self.root.older.get().epoch.get() == clock || history.vouched.is_spoilt_by(via, bytes);
        if is_read {
            history.vouched = Vouched::default();
            self.root.epoch.set(clock + 1);
        }
        is_read
    }

    #[inline(always)]
    pub(super) fn settle(&self, local: &mut Local) {
        if self.state().has(state::WINDOW_OPEN | state::SPELLED_OUT) {
            self.catch_up(local);
        }
    }

    #[inline(never)]
    fn catch_up(&self, local: &mut Local) {
        if self.state().has(state::SPELLED_OUT) {
            self.current_table(local);
        } else {
            self.close_window();
        }
    }
}
