//! Operations on a shared object that would only repeat earlier ones.
//!
//! Threads that use an object through shared references make the same retags and write the same
//! cells again and again. A reference is *intact*, and as good as a new one, while only its cells are
//! written. Once the accesses change nothing either, the allocation is *quiescent*, and each thread
//! [remembers](super::memo) what it may do without the lock, until the allocation's version changes.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::{Provenance, RetagInfo};

use super::{ranges, replay};
use crate::model::plain::{is_plain_at, is_plain_in};
use crate::model::retag::{NewReference, is_as_strict_as};
use crate::model::{exposure, protectors};
use crate::store::{Flag, History, Id, State, Tree};

/// Counts how often an allocation has stopped being quiescent. Several share each counter.
#[repr(align(64))]
struct Counter(AtomicU64);

static VERSIONS: [Counter; 2048] = [const { Counter(AtomicU64::new(0)) }; _];

/// With any of these, an operation has effects that the history does not show.
pub const RESTLESS: State = State::DEAD
    .union(State::SILENT)
    .union(State::EXPLICIT)
    .union(State::POISONED)
    .union(State::WATCHED);
/// So many accesses with no birth among them suggest that an allocation has settled.
const REPEATS: u8 = 8;

#[derive(Clone, Copy)]
pub struct Version {
    root: Id,
    number: u64,
}

impl Version {
    /// None unless the allocation is quiescent.
    #[inline(always)]
    pub fn of(tree: &Tree) -> Option<Version> {
        let root = tree.root;
        tree.has(State::QUIESCENT).then(|| Version { root, number: counter(root).load(Relaxed) })
    }

    /// This needs no lock.
    #[inline(always)]
    pub fn is_current(self) -> bool {
        counter(self.root).load(Relaxed) == self.number
    }
}

#[inline(always)]
fn counter(root: Id) -> &'static AtomicU64 {
    &VERSIONS[(root.0 / Provenance::STRIDE) as usize % VERSIONS.len()].0
}

#[inline(always)]
pub(super) fn end_quiescence(tree: &Tree) {
    #[cold]
    #[inline(never)]
    fn end(tree: &Tree) {
        tree.state().remove(State::QUIESCENT);
        counter(tree.root).fetch_add(1, Relaxed);
    }
    if tree.has(State::QUIESCENT) {
        end(tree);
    }
}

/// Whether a write that its path allows would change no permission: the same unique node has had the
/// last write of each byte, is still Unique there, and no node has been born since.
#[inline(always)]
pub fn is_written_already(
    tree: &Tree,
    history: &mut History,
    via: Id,
    bytes: &Range<usize>,
) -> bool {
    #[inline(never)]
    fn search(tree: &Tree, via: Id, bytes: &Range<usize>, last_birth: u64) -> bool {
        replay::flush(tree);
        let Some(history) = tree.existing_history() else { return false };
        let (owner, mut count) = (via.nearest_unique(), 0);
        _ = history.update(bytes.clone(), |last, these| {
            if last.time > last_birth
                && last.writer.nearest_unique() == owner
                && last.tip.serial.get() >= owner.serial.get()
            {
                count += these.ranges().map(|range| range.len()).sum::<usize>();
            }
            Ok(None)
        });
        history.repeats = if count == bytes.len() { REPEATS } else { 0 };
        count == bytes.len()
    }
    let last_birth = tree.root.older.get().epoch.get();
    last_birth < tree.clock() && count_repeat(history) && search(tree, via, bytes, last_birth)
}

#[inline(always)]
fn count_repeat(history: &mut History) -> bool {
    history.repeats = history.repeats.saturating_add(1);
    history.repeats >= REPEATS
}

/// Follows a write that [was made already](is_written_already).
pub fn note_repeated_write(tree: &Tree, via: Id, bytes: &Range<usize>) {
    ranges::add_writes(tree, via, bytes);
    tree.state().insert(State::QUIESCENT);
}

/// Follows a read through a node with cells. Its range can hold only one of the cells that it polls.
#[inline(always)]
pub fn note_read_among_cells(tree: &Tree, history: &mut History) {
    if count_repeat(history) {
        tree.state().insert(State::QUIESCENT);
    }
}

/// Whether a retag would pass, change nothing and return its parent. This needs no lock.
#[inline(always)]
pub fn needs_no_child(parent: Id, new: &NewReference) -> bool {
    parent.is(Flag::INTACT) && !new.info.has(RetagInfo::PROTECTED) && is_as_strict_as(parent, new)
}

/// Whether a node is a shared reference with cells, and these are other bytes that it read at its birth
/// and nothing has written since, as nothing may while it is protected. This needs no lock.
#[inline(always)]
pub fn holds_plain(node: Id, address: usize, size: usize) -> bool {
    node.is_shared_with_cells() && node.is(Flag::PROTECTED | Flag::INTACT) && {
        let own = node.range();
        let offset = address.wrapping_sub(node.root().bytes().start).wrapping_sub(own.start);
        offset.saturating_add(size) <= own.len()
            && node.cells().is_all_plain(offset, size)
            && !node.root().has_state(State::DEAD | State::WATCHED)
    }
}

/// Whether a shared reference with cells is intact, which its flag then says.
#[inline(always)]
pub fn renew(tree: &Tree, node: Id) -> bool {
    // A wildcard's retag may have given it, and would not now.
    let is_old_guess =
        || (node.is_detached() || node.is(Flag::EXPOSED)) && exposure::sole_exposed(tree).is_none();
    if !node.is(Flag::INTACT)
        && !is_old_guess()
        && !tree.has(RESTLESS)
        && is_undisturbed(tree, node)
    {
        node.flags.insert(Flag::INTACT);
        ranges::list(tree, node);
    }
    node.is(Flag::INTACT)
}

/// Whether repeating the read that a node made at its birth would pass and change nothing. A busy
/// shared object is written only in its cells, and this is far cheaper than reading between them.
#[inline(never)]
fn is_undisturbed(tree: &Tree, node: Id) -> bool {
    const MAX_VISITS: usize = 64;
    if protectors::has_unique_since(tree, node) {
        return false;
    }
    let Some(history) = tree.existing_history() else { return true };
    let (birth, mut visits) = (node.epoch.get(), 0);
    for logged in history.log.accesses.iter().rev().take_while(|logged| logged.time > birth) {
        visits += 1;
        if visits > MAX_VISITS {
            replay::flush(tree);
            return is_undisturbed(tree, node);
        }
        if logged.mark.is_write() && is_plain_in(node, logged.start as usize..logged.end as usize) {
            return false;
        }
    }
    visits = 0;
    let search = history.visit_newer(node.range(), birth, |_, bytes| {
        visits += 1;
        match visits > MAX_VISITS || is_plain_at(node, &bytes) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    });
    search.is_continue()
}
