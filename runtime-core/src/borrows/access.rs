//! Reads and writes. The bytes are in bounds, and there is at least one.

use std::ops::Range;

use super::lifetime::is_treeless;
use crate::cache::{self, Change, log, ranges, replay, shared};
use crate::model::{access, explicit, protectors};
use crate::store::history::{FAN, LEAF};
use crate::store::permission::Access;
use crate::store::ranges::overlap;
use crate::store::{Flag, History, Id, Mark, Nursery, State, Tree, Verdict};

#[inline(always)]
pub fn read(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
) -> Verdict {
    let quiet = read_without_caching::<true>(tree, nursery, via, bytes, mark)?;
    if !quiet.is_empty() {
        ranges::add_reads(tree, via, &quiet);
    }
    Ok(())
}

/// Returns bytes that another read would leave as they are. `WIDENS` looks for more than these.
#[inline(always)]
pub(super) fn read_without_caching<const WIDENS: bool>(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
) -> Verdict<Range<usize>> {
    if tree.has(State::SILENT | State::EXPLICIT) {
        return unusual(tree, nursery, Some(via), bytes, Access { is_write: false, mark });
    }
    let Some(history) = tree.existing_history() else {
        return Ok(protectors::read(tree, nursery, via, &bytes, mark));
    };
    let unsettled = log::unsettled(tree, &history.log, via);
    if unsettled & history.log.granules(&bytes) != 0 {
        if !log::allows_read(tree, &mut history.log, via, &bytes) {
            replay::flush(tree);
            return read_history::<WIDENS>(tree, nursery, via, bytes, mark, 0);
        }
        // All that the log has written there, it has written through ancestors.
        if history.log.foreign & history.log.granules(&bytes) == 0 {
            if !history.is_empty() && access::has_effect(tree, history, via, &bytes) {
                replay::flush(tree);
                return read_history::<false>(tree, nursery, via, bytes, mark, 0);
            }
        } else {
            log::append(tree, nursery, &mut history.log, via, &bytes, mark);
            cache::invalidate(tree, Change::Froze(&bytes));
        }
        protectors::read(tree, nursery, via, &bytes, mark);
        return Ok(bytes);
    }
    // A logged read may have come first, and a report must name that one.
    if history.log.pending & history.log.granules(&bytes) != 0
        && !history.is_empty()
        && access::has_effect(tree, history, via, &bytes)
    {
        replay::flush(tree);
    }
    if history.is_empty() && !via.is(Flag::CELLS) {
        let window = protectors::read(tree, nursery, via, &bytes, mark);
        return Ok(overlap(&window, &history.log.gap_around(&bytes, unsettled)));
    }
    read_history::<WIDENS>(tree, nursery, via, bytes, mark, unsettled)
}

/// The log has no bearing on the bytes, nor on any outside the `unsettled` granules.
#[inline(never)]
fn read_history<const WIDENS: bool>(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
    unsettled: u64,
) -> Verdict<Range<usize>> {
    let read = access::read(tree, tree.history(nursery), via, &bytes, mark);
    // One that fails has had its effect on the bytes before the fault.
    if read.as_ref().map_or(true, |read| read.has_frozen) {
        cache::invalidate(tree, Change::Froze(&bytes));
        cache::invalidate(tree, Change::Bypassed(via));
    }
    let read = read?;
    let window = protectors::read(tree, nursery, via, &bytes, mark);
    nursery.note_visits(read.visits);
    if !WIDENS {
        return Ok(bytes);
    }
    let history = tree.history(nursery);
    if via.is(Flag::CELLS) {
        shared::note_read_among_cells(tree, history);
    }
    let window = overlap(&window, &history.log.gap_around(&bytes, unsettled));
    // A long read is that of a whole slice, and the next will be no longer.
    let is_enough = window == bytes || bytes.len() > 4 * LEAF;
    let quiet = if is_enough { bytes } else { widen(tree, history, via, [bytes, window]) };
    // A small range would not be worth forgetting a large one for, unless that was no help.
    const MANY_VISITS: usize = 80;
    let valid = access::valid(tree, via, history);
    if quiet.len() * 2 >= (valid.end - valid.start) as usize || read.visits > MANY_VISITS {
        access::set_valid(tree, via, history, &quiet);
    }
    Ok(quiet)
}

/// Looking beyond one leaf is paid for by earlier misses, at a price that doubles each time that it is
/// not enough.
#[inline(always)]
fn widen(tree: &Tree, history: &mut History, via: Id, ranges: [Range<usize>; 2]) -> Range<usize> {
    const SAVED_BY_MISS: u32 = 2;
    const LOWEST_PRICE: u32 = 8;
    history.savings = history.savings.saturating_add(SAVED_BY_MISS);
    // The cells of a small shared object are written too often for a wide range to last.
    let is_busy = via.is(Flag::CELLS) && tree.size() <= FAN * LEAF;
    let may_spend = history.savings >= history.price && !is_busy;
    let budget = if may_spend { history.savings.max(LOWEST_PRICE) } else { 0 };
    let (quiet, left) = access::quiet_range(tree, history, via, ranges, budget as usize);
    if budget > 0 {
        history.savings = history.savings.min(left as u32);
        history.price = if left == 0 { budget.saturating_mul(2) } else { budget - left as u32 };
    }
    quiet
}

#[inline(always)]
pub fn write(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
) -> Verdict {
    if tree.has(State::SILENT | State::EXPLICIT | State::READ_ONLY) || is_treeless(tree) {
        return write_unusual(tree, nursery, via, bytes, mark);
    }
    if (!via.is(Flag::WRITABLE_PATH) || tree.has(State::QUIESCENT))
        && is_repeat(tree, nursery, via, &bytes)?
    {
        return Ok(());
    }
    let history = tree.history(nursery);
    let Some(admission) = log::admit_write(tree, &mut history.log, via, &bytes) else {
        return write_history(tree, nursery, via, bytes, mark);
    };
    protectors::write(tree, nursery, via, &bytes, true)?;
    log::append_write(tree, nursery, via, &bytes, mark, admission);
    cache::invalidate(tree, Change::Wrote(via, &bytes));
    ranges::add_writes(tree, via, &bytes);
    Ok(())
}

/// Checks a write against the shared references on its path. Returns whether that was all it needed.
#[inline(never)]
fn is_repeat(tree: &Tree, nursery: &mut Nursery, via: Id, bytes: &Range<usize>) -> Verdict<bool> {
    access::check_writable(tree, via, bytes)?;
    if !shared::is_written_already(tree, tree.history(nursery), via, bytes) {
        return Ok(false);
    }
    protectors::write(tree, nursery, via, bytes, true)?;
    shared::note_repeated_write(tree, via, bytes);
    Ok(true)
}

#[inline(never)]
fn write_history(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
) -> Verdict {
    replay::flush(tree);
    let history = tree.history(nursery);
    access::check_write(tree, nursery, history, via, &bytes)?;
    protectors::write(tree, nursery, via, &bytes, true)?;
    let history = tree.history(nursery);
    access::disable_reserved_im(tree, history, via, bytes.clone(), mark, |node| node);
    let time = access::tick(tree, history, via, &bytes);
    via.note_write();
    let alike = history.write(bytes.clone(), access::last_write(via, time, mark));
    cache::invalidate(tree, Change::Bypassed(via));
    cache::invalidate(tree, Change::Wrote(via, &bytes));
    ranges::add_writes(tree, via, &(alike.start..alike.end.min(tree.size())));
    log::consider_grant(tree, tree.history(nursery), via, &bytes);
    Ok(())
}

#[inline(never)]
fn write_unusual(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: Range<usize>,
    mark: Mark,
) -> Verdict {
    let is_unrecorded = is_treeless(tree) && !tree.has(State::READ_ONLY);
    let quiet = if tree.has(State::SILENT) || is_unrecorded {
        0..tree.size()
    } else if tree.has(State::EXPLICIT) {
        unusual(tree, nursery, Some(via), bytes, Access { is_write: true, mark })?
    } else {
        return access::check_writable(tree, via, &bytes);
    };
    if !quiet.is_empty() {
        ranges::add_writes(tree, via, &quiet);
    }
    Ok(())
}

/// For a silent allocation, or one with explicit permissions. `via` is none for a wildcard.
#[inline(never)]
pub(super) fn unusual(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Option<Id>,
    bytes: Range<usize>,
    access: Access,
) -> Verdict<Range<usize>> {
    if tree.has(State::SILENT) {
        return Ok(0..tree.size());
    }
    let outcome = explicit::access(tree, nursery, via, bytes.clone(), access);
    cache::invalidate(tree, Change::Everything);
    Ok(if outcome? { bytes } else { 0..0 })
}
