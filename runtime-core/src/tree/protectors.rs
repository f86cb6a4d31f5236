//! The references that running calls hold. They are the only foreign nodes that an access visits.

use std::ops::{ControlFlow, Range};

use super::history::Mark;
use super::{Tree, Verdict, contains, covers, fault, is_plain_in, overlap, state};
use crate::local::Local;
use crate::node::{Id, flag};
use bsan_report::violation::{Action, Place, Problem};

/// A protector records this many accesses outside its own range. Each costs a call into the core,
/// and a loop over a neighbouring slice would otherwise pay that for every element.
pub const MAX_STRAYS: u32 = 48;
/// The end of a protector looks at this many newer nodes and states for ones that it disables.
const MAX_RELEASE_VISITS: usize = 64;

/// A node's path, which is walked only once for all the protectors.
struct Ascent(Id);

impl Ascent {
    /// Whether a live protector is on it. None may be newer than the one before.
    #[inline(always)]
    fn meets(&mut self, protector: Id) -> bool {
        while self.0.serial.get() > protector.serial.get() {
            if self.0.is(flag::UNDER_ALL) {
                return true;
            }
            self.0 = self.0.parent.get();
        }
        self.0 == protector
    }
}

/// Whether a live protector is `node` or lies above it.
#[inline(always)]
fn is_above(protector: Id, node: Id) -> bool {
    Ascent(node).meets(protector)
}

/// Whether all the older protectors are above this one, and hold the bytes if it does.
#[inline(always)]
fn speaks_for_older(protector: Id) -> bool {
    protector.flags.get() & (flag::UNDER_ALL | flag::NESTED) == flag::UNDER_ALL | flag::NESTED
}

/// Whether a protector has accessed any of the bytes, and is not Cell there.
fn holds_any(protector: Id, bytes: &Range<usize>) -> bool {
    let stray = || protector.exceptions().is_some_and(|rare| rare.accessed.find(bytes).is_some());
    is_plain_in(protector, overlap(&protector.range(), bytes))
        || (!protector.is(flag::CELLS) && stray())
}

impl Tree {
    /// Newest first.
    #[inline(always)]
    fn protectors(&self) -> impl Iterator<Item = Id> + use<> {
        let newest = self.root.allocation().newest_protector.get().some();
        std::iter::successors(newest, |protector| {
            protector.reference().older_protector.get().some()
        })
    }

    /// Such a protector has yet to be told of the reads that the node made at its birth.
    #[inline(always)]
    pub(super) fn has_unique_protector_since(&self, node: Id) -> bool {
        let mut newer =
            self.protectors().take_while(|other| other.serial.get() > node.serial.get());
        newer.any(|protector| protector.is(flag::UNIQUE))
    }

    /// The flags that describe a new child's place among the protectors.
    #[inline(always)]
    pub(super) fn place_among_protectors(&self, parent: Id, bytes: &Range<usize>) -> u16 {
        let Some(newest) = self.root.allocation().newest_protector.get().some() else {
            return flag::UNDER_ALL | flag::NESTED;
        };
        let mut ascent = Ascent(parent);
        let is_under_all = ascent.meets(newest)
            && (newest.is(flag::UNDER_ALL) || self.protectors().all(|other| ascent.meets(other)));
        let is_nested = newest.is(flag::NESTED) && contains(&newest.range(), bytes);
        (if is_under_all { flag::UNDER_ALL } else { 0 }) | if is_nested { flag::NESTED } else { 0 }
    }

    /// The bytes that lie in the range of every protector above a node.
    pub(super) fn range_of_protectors_above(&self, via: Id) -> Range<usize> {
        let (mut common, mut ascent) = (0..self.size(), Ascent(via));
        for protector in self.protectors().filter(|&protector| ascent.meets(protector)) {
            common = overlap(&common, &protector.range());
            if speaks_for_older(protector) {
                break;
            }
        }
        common
    }

    /// Applies a read to the protectors. Returns the range in which another would not affect them.
    #[inline(always)]
    pub(super) fn read_under_protectors(
        &self,
        local: &mut Local,
        via: Id,
        bytes: &Range<usize>,
        mark: Mark,
    ) -> Range<usize> {
        let (mut window, mut ascent) = (0..self.size(), Ascent(via));
        for protector in self.protectors() {
            let is_local = ascent.meets(protector);
            if is_local && contains(&protector.range(), bytes) {
                window = overlap(&window, &protector.range());
                if speaks_for_older(protector) {
                    break;
                }
            } else if is_local {
                window = overlap(&window, &self.note_stray_access(protector, bytes));
            } else if protector.is(flag::UNIQUE) {
                window = overlap(&window, &self.note_conflict(protector, bytes, mark));
            }
            local.credit -= 1;
        }
        window
    }

    /// Returns a range around the bytes in which nothing more needs recording.
    #[inline(never)]
    fn note_stray_access(&self, protector: Id, bytes: &Range<usize>) -> Range<usize> {
        // Outside its range, a shared reference to anything with cells is Cell.
        if protector.is(flag::CELLS) {
            return 0..self.size();
        }
        let rare = protector.make_exceptions();
        rare.strays += 1;
        if rare.strays > MAX_STRAYS {
            0..self.size()
        } else {
            rare.accessed.insert(bytes.clone(), Mark::default())
        }
    }

    /// Returns a range around the bytes in which nothing more needs recording.
    #[inline(never)]
    fn note_conflict(&self, protector: Id, bytes: &Range<usize>, mark: Mark) -> Range<usize> {
        let (rare, own) = (protector.make_exceptions(), protector.range());
        if overlap(&own, bytes).is_empty() {
            rare.strays += 1;
            if rare.strays > MAX_STRAYS {
                return if bytes.end <= own.start {
                    0..own.start
                } else {
                    own.end.min(bytes.start)..self.size()
                };
            }
        }
        self.state().insert(state::CONFLICTED);
        rare.conflicted.insert(bytes.clone(), mark)
    }

    #[inline(always)]
    pub(super) fn write_under_protectors(
        &self,
        local: &mut Local,
        via: Id,
        bytes: &Range<usize>,
        record: bool,
    ) -> Verdict {
        let any_conflicted = self.state().has(state::CONFLICTED);
        let mut ascent = Ascent(via);
        for protector in self.protectors() {
            if !ascent.meets(protector) {
                if holds_any(protector, bytes) {
                    return fault(Problem::Protected {
                        protector: self.describe(protector),
                        written: None,
                    });
                }
            } else if let Some(by) =
                any_conflicted.then(|| protector.exceptions()?.conflicted.find(bytes)).flatten()
            {
                return fault(Problem::WriteAfterConflict {
                    culprit: self.describe(protector),
                    by: by.event(),
                });
            } else if !contains(&protector.range(), bytes) {
                if record {
                    self.note_stray_access(protector, bytes);
                }
            } else if speaks_for_older(protector) && !any_conflicted {
                break;
            }
            local.credit -= 1;
        }
        self.check_loans(bytes)
    }

    /// Freeing writes every byte, so each protector above `via` has accessed them all. Any other that
    /// had accessed one has forbidden that write already.
    pub(super) fn check_no_strong_protector(&self, via: Id) -> Verdict {
        let forbids = |&protector: &Id| {
            !protector.is(flag::BOX)
                && is_plain_in(protector, 0..self.size())
                && is_above(protector, via)
        };
        match self.protectors().find(forbids) {
            Some(protector) => {
                fault(Problem::FreeProtected { protector: self.describe(protector) })
            }
            None => Ok(()),
        }
    }

    #[inline(always)]
    pub fn release(&self, local: &mut Local, ended: Id, place: Place) {
        let allocation = self.root.allocation();
        let is_alone = allocation.newest_protector.get() == ended
            && allocation.newest_stranger.get() <= ended.serial.get();
        if is_alone && !self.state().has(state::WINDOW_OPEN | state::SPELLED_OUT) {
            allocation.newest_protector.set(ended.reference().older_protector.get());
        } else {
            self.release_among_others(local, ended, Mark::new(Action::Release, place));
        }
        ended.flags.remove(flag::PROTECTED);
        if ended.exceptions().is_some_and(|rare| rare.struck.is_empty()) {
            ended.drop_exceptions();
        }
        if allocation.newest_protector.get() == Id::NONE {
            self.state().remove(state::CONFLICTED);
        }
    }

    /// A release repeats the protector's accesses, for the nodes that were born beside it meanwhile.
    #[inline(never)]
    fn release_among_others(&self, local: &mut Local, ended: Id, mark: Mark) {
        if self.state().has(state::SPELLED_OUT) {
            self.release_spelled_out(local, ended, mark);
        } else {
            self.settle(local);
        }
        let is_live = !self.state().has(state::DEAD | state::SILENT | state::SPELLED_OUT);
        let older = ended.reference().older_protector.get();
        for newer in self.protectors().take_while(|&protector| protector != ended) {
            if is_live && newer.is(flag::UNIQUE) && !is_above(ended, newer) {
                let own = ended.reference().cells.get().plain_parts(ended.range(), ended.range());
                let mut accessed: Vec<_> =
                    if ended.is(flag::CELLS) { own.collect() } else { vec![ended.range()] };
                accessed.extend(ended.exceptions().iter().flat_map(|rare| rare.accessed.ranges()));
                for bytes in accessed.iter().filter(|bytes| !bytes.is_empty()) {
                    self.note_conflict(newer, bytes, mark);
                }
            }
            if newer.reference().older_protector.get() == ended {
                newer.reference().older_protector.set(older);
            }
        }
        if self.root.allocation().newest_protector.get() == ended {
            self.root.allocation().newest_protector.set(older);
        }
        if is_live
            && ended.is(flag::UNIQUE)
            && self.root.allocation().newest_stranger.get() > ended.serial.get()
        {
            self.strike_strangers(ended, mark);
        }
    }

    fn strike_strangers(&self, ended: Id, mark: Mark) {
        let Some(history) = self.existing_history() else { return };
        let newer = self.nodes().take_while(|&node| node != ended).take(MAX_RELEASE_VISITS);
        // Only those born after some write matter: the write itself disabled the rest.
        let mut strangers = newer
            .filter(|node| node.epoch.get() > ended.epoch.get() && !is_above(ended, *node))
            .peekable();
        if strangers.peek().is_none() {
            return;
        }
        let strangers: Vec<Id> = strangers.collect();
        let mut visits = 0;
        _ = history.visit_newer(0..self.size(), ended.epoch.get(), |last, bytes| {
            for &stranger in strangers
                .iter()
                .filter(|node| node.epoch.get() >= last.time && covers(ended, last.tip))
            {
                for range in bytes.ranges() {
                    if stranger.is(flag::CELLS) {
                        let plain =
                            stranger.reference().cells.get().plain_parts(stranger.range(), range);
                        plain.for_each(|part| self.strike(stranger, part, mark));
                    } else {
                        self.strike(stranger, range, mark);
                    }
                }
            }
            visits += 1;
            if visits < MAX_RELEASE_VISITS {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        });
    }
}
