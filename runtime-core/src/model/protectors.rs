//! The references that running calls hold. They are the only foreign nodes that an access visits.

use std::cmp::Reverse;
use std::ops::Range;

use bsan_abi::RetagInfo;
use bsan_report::violation::Problem;

use super::ancestry::NEAR;
use super::describe::describe;
use super::informed;
use super::plain::is_plain_in;
use crate::store::history::Informed;
use crate::store::ranges::{contains, overlap};
use crate::store::{Flag, Id, Mark, Nursery, State, Tree, Verdict, fault};

/// A protector records this many accesses outside its own range. Each costs a call into the core,
/// and a loop over a neighbouring slice would otherwise pay that for every element.
const MAX_OUT_OF_RANGE: u32 = 48;

/// A node's path, which is walked only once for all the protectors.
struct Ascent(Id);

impl Ascent {
    /// Whether a live protector is on it. None may be newer than the one before.
    #[inline(always)]
    fn meets(&mut self, protector: Id) -> bool {
        while self.0.serial.get() > protector.serial.get() {
            if self.0.is(Flag::UNDER_ALL) {
                return true;
            }
            self.0 = self.0.parent.get();
        }
        self.0 == protector
    }
}

/// Whether a live protector is `node` or lies above it.
#[inline(always)]
pub(super) fn is_above(protector: Id, node: Id) -> bool {
    protector == node || Ascent(node).meets(protector)
}

/// Whether all the older protectors are above this one, and hold the bytes if it does.
#[inline(always)]
fn speaks_for_older(protector: Id) -> bool {
    protector.is_all(Flag::UNDER_ALL | Flag::NESTED)
}

/// The usual case, in which an access does nothing to the protectors: all are above its node, and have
/// the bytes in their ranges. Gives the bytes of which that is true.
#[inline(always)]
pub fn common_range(tree: &Tree, via: Id, bytes: &Range<usize>) -> Option<Range<usize>> {
    let Some(newest) = tree.newest_protector() else { return Some(0..tree.size()) };
    (speaks_for_older(newest) && contains(&newest.range(), bytes) && is_above(newest, via))
        .then(|| newest.range())
}

/// Whether a protector has accessed any of the bytes, and is not Cell there.
#[inline(always)]
fn holds_any(protector: Id, bytes: &Range<usize>) -> bool {
    let outside = || protector.exceptions().is_some_and(|rare| rare.accessed.find(bytes).is_some());
    is_plain_in(protector, overlap(&protector.range(), bytes))
        || (!protector.is(Flag::CELLS) && outside())
}

/// Such a protector has yet to be told of the reads that the node made at its birth.
#[inline(always)]
pub fn has_unique_since(tree: &Tree, node: Id) -> bool {
    let mut newer = tree.protectors().take_while(|other| other.serial.get() > node.serial.get());
    newer.any(|protector| protector.is(Flag::UNIQUE))
}

/// False only if each unique protector is above the node.
#[inline(never)]
pub fn may_have_foreign_unique(tree: &Tree, via: Id) -> bool {
    let mut ascent = Ascent(via);
    for (count, protector) in tree.protectors().enumerate() {
        match ascent.meets(protector) {
            _ if count > 2 * NEAR => return true,
            true if protector.is(Flag::UNDER_ALL) => return false,
            false if protector.is(Flag::UNIQUE) => return true,
            _ => {}
        }
    }
    false
}

/// The flags that describe a new child's place among the protectors.
#[inline(always)]
pub fn place_child(tree: &Tree, parent: Id, bytes: &Range<usize>) -> Flag {
    #[inline(never)]
    fn is_under_all(tree: &Tree, parent: Id) -> bool {
        let mut ascent = Ascent(parent);
        tree.protectors().all(|other| ascent.meets(other))
    }
    let Some(newest) = tree.newest_protector() else { return Flag::UNDER_ALL | Flag::NESTED };
    let mut flags = Flag::empty();
    if contains(&newest.range(), bytes) {
        flags = newest.flags.get() & Flag::NESTED;
    }
    if is_above(newest, parent) && (newest.is(Flag::UNDER_ALL) || is_under_all(tree, parent)) {
        return flags | Flag::UNDER_ALL;
    }
    newest.flags.insert(Flag::FOREIGN_BIRTHS);
    flags
}

/// Applies a read to the protectors. Returns the range in which another would not affect them.
#[inline(always)]
pub fn read(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: &Range<usize>,
    mark: Mark,
) -> Range<usize> {
    common_range(tree, via, bytes).unwrap_or_else(|| read_each(tree, nursery, via, bytes, mark))
}

#[inline(never)]
fn read_each(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: &Range<usize>,
    mark: Mark,
) -> Range<usize> {
    let (mut window, mut ascent) = (0..tree.size(), Ascent(via));
    let is_deep = informed::is_deep(tree);
    let known = is_deep.then(|| informed::find(tree, via, bytes, false)).flatten();
    for protector in tree.protectors() {
        if let Some(known) = known.as_ref().filter(|known| known.covers(protector)) {
            window = overlap(&window, &known.bytes);
            break;
        }
        let is_local = ascent.meets(protector);
        if is_local && contains(&protector.range(), bytes) {
            window = overlap(&window, &protector.range());
            // The older ones were told of the read at its birth.
            if !protector.is(Flag::CELLS) || speaks_for_older(protector) {
                break;
            }
        } else if is_local {
            window = overlap(&window, &note_out_of_range(tree, protector, bytes));
        } else if protector.is(Flag::UNIQUE) {
            window = overlap(&window, &note_conflict(tree, protector, bytes, mark));
        }
    }
    if is_deep {
        informed::record(
            tree,
            nursery,
            Informed { via, horizon: horizon(tree), bytes: window.clone(), is_write: false },
        );
    }
    window
}

/// Returns a range around the bytes in which nothing more needs recording.
#[inline(never)]
fn note_out_of_range(tree: &Tree, protector: Id, bytes: &Range<usize>) -> Range<usize> {
    // Outside its range, a shared reference to anything with cells is Cell.
    if protector.is(Flag::CELLS) {
        return 0..tree.size();
    }
    let rare = protector.make_exceptions();
    rare.out_of_range = rare.out_of_range.saturating_add(1);
    if rare.out_of_range > MAX_OUT_OF_RANGE {
        0..tree.size()
    } else {
        informed::withdraw(tree, protector, bytes);
        rare.accessed.insert(bytes.clone(), Mark::default())
    }
}

/// Returns a range around the bytes in which nothing more needs recording.
#[inline(never)]
pub(super) fn note_conflict(
    tree: &Tree,
    protector: Id,
    bytes: &Range<usize>,
    mark: Mark,
) -> Range<usize> {
    let (rare, own) = (protector.make_exceptions(), protector.range());
    if overlap(&own, bytes).is_empty() {
        rare.out_of_range = rare.out_of_range.saturating_add(1);
        if rare.out_of_range > MAX_OUT_OF_RANGE {
            return if bytes.end <= own.start {
                0..own.start
            } else {
                own.end.min(bytes.start)..tree.size()
            };
        }
    }
    tree.state().insert(State::CONFLICTED);
    informed::withdraw(tree, protector, bytes);
    rare.conflicted.insert(bytes.clone(), mark)
}

/// Checks a write that its own path allows. If it `happens`, the protectors above it take note.
#[inline(always)]
pub fn write(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: &Range<usize>,
    happens: bool,
) -> Verdict {
    if tree.has(State::CONFLICTED) || common_range(tree, via, bytes).is_none() {
        write_each(tree, nursery, via, bytes, happens)?;
    }
    check_lock_free(tree, bytes)
}

#[inline(never)]
fn write_each(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: &Range<usize>,
    happens: bool,
) -> Verdict {
    let any_conflicted = tree.has(State::CONFLICTED);
    let is_deep = happens && informed::is_deep(tree);
    let known = is_deep.then(|| informed::find(tree, via, bytes, true)).flatten();
    let mut ascent = Ascent(via);
    for protector in tree.protectors().take_while(|&it| is_unknown(&known, it)) {
        if !ascent.meets(protector) {
            if holds_any(protector, bytes) {
                return forbidden_by(tree, protector);
            }
        } else if let Some(by) = protector.exceptions().and_then(|it| it.conflicted.find(bytes)) {
            let culprit = describe(tree, protector);
            return fault(Problem::WriteAfterConflict { culprit, by: by.event() });
        } else if !contains(&protector.range(), bytes) {
            if happens {
                note_out_of_range(tree, protector, bytes);
            }
        } else if speaks_for_older(protector) && !any_conflicted {
            break;
        }
    }
    if is_deep {
        let exact = Informed { via, horizon: horizon(tree), bytes: bytes.clone(), is_write: true };
        informed::record(tree, nursery, widened_write(tree, &exact, &known).unwrap_or(exact));
    }
    Ok(())
}

fn horizon(tree: &Tree) -> u32 {
    tree.newest_protector().map_or(0, |newest| newest.serial.get())
}

fn is_unknown(known: &Option<Informed>, protector: Id) -> bool {
    known.as_ref().is_none_or(|known| !known.covers(protector))
}

/// A record of the bytes around a write where another would matter to no protector. It leaves out the
/// innermost calls if they are given less, as a helper is for one element.
fn widened_write(tree: &Tree, write: &Informed, known: &Option<Informed>) -> Option<Informed> {
    const HELPERS: usize = 3;
    let nearest = write.via.path().take(NEAR).filter(|node| node.is(Flag::PROTECTED));
    let widest = nearest.take(HELPERS).min_by_key(|node| Reverse(node.range().len()));
    let is_helped = |widest: &Id| widest.range().len() > write.via.range().len();
    let (via, horizon) = match widest.filter(is_helped) {
        Some(widest) => (widest, widest.serial.get()),
        None => (write.via, write.horizon),
    };
    let mut wide = known.as_ref().map_or(0..tree.size(), |known| known.bytes.clone());
    let older = tree.protectors().skip_while(|protector| protector.serial.get() > horizon);
    let mut ascent = Ascent(via);
    for protector in older.take_while(|&it| is_unknown(known, it)) {
        let (own, is_local) = (protector.range(), ascent.meets(protector));
        wide = match is_local {
            true => overlap(&wide, &own),
            false if own.end <= write.bytes.start => wide.start.max(own.end)..wide.end,
            false if own.start >= write.bytes.end => wide.start..wide.end.min(own.start),
            false => wide,
        };
        let is_conflicted =
            || protector.exceptions().is_some_and(|it| it.conflicted.find(&wide).is_some());
        let forbids = if is_local { is_conflicted() } else { holds_any(protector, &wide) };
        if forbids || !contains(&wide, &write.bytes) {
            return None;
        }
        if is_local && speaks_for_older(protector) && !tree.has(State::CONFLICTED) {
            break;
        }
    }
    Some(Informed { via, horizon, bytes: wide, is_write: true })
}

#[cold]
fn forbidden_by(tree: &Tree, protector: Id) -> Verdict {
    fault(Problem::Protected { protector: describe(tree, protector), written: None })
}

/// A protected shared reference forbids every write to its plain bytes, through whichever node. So it
/// needs no place among the others, and may be kept beside them.
#[inline(always)]
pub fn check_lock_free(tree: &Tree, bytes: &Range<usize>) -> Verdict {
    #[inline(never)]
    fn search(tree: &Tree, bytes: &Range<usize>) -> Verdict {
        let holds = |&node: &Id| is_plain_in(node, bytes.clone());
        let found = tree.existing_history().and_then(|it| it.held_without_lock().find(holds));
        found.map_or(Ok(()), |node| forbidden_by(tree, node))
    }
    match tree.existing_history() {
        Some(history) if history.rare.is_some() => search(tree, bytes),
        _ => Ok(()),
    }
}

/// Freeing writes every byte, so each protector above `via` has accessed them all. Any other that
/// had accessed one has forbidden that write already.
#[inline(always)]
pub fn check_free(tree: &Tree, via: Id) -> Verdict {
    let forbids = |&protector: &Id| {
        !protector.was_made_as(RetagInfo::BOX)
            && is_plain_in(protector, 0..tree.size())
            && is_above(protector, via)
    };
    match tree.protectors().find(forbids) {
        Some(protector) => fault(Problem::FreeProtected { protector: describe(tree, protector) }),
        None => Ok(()),
    }
}
