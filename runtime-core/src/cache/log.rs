//! Puts off the effect of an access that is sure to pass.
//!
//! References mostly nest like the calls that they are made for. Then one node, the *head*, stands for
//! all of the history: no unique node at or above it has lost any permission. Nor has one that has
//! never written, if it was born since the last write or may still read the bytes. An access that depends on no other passes, and is only appended to the
//! allocation's log. Any other access [replays](super::replay) the log first.
//!
//! Most logs are never replayed, because the allocation ends, or the collector finds that no reference
//! is left that could tell.
//!
//! Protectors are not put off: every access is shown to them at once.

use std::ops::Range;

use super::ranges;
use crate::model::plain::{is_plain_in, shared_ancestors};
use crate::model::{access, protectors};
use crate::store::history::{Log, Logged};
use crate::store::{Flag, History, Id, Mark, Nursery, State, Tree};

/// Usually a collection empties the log long before.
const MAX_LENGTH: usize = 1 << 14;

/// A read walks no further up its path than this. A write may, since that saves later walks.
const MAX_STEPS: usize = 16;

/// Whether no unique node on a path can be Frozen or Disabled at the bytes. The head may move up. The
/// result says whether that is known only of the bytes that `via` may read.
#[inline(always)]
fn meet_head(
    tree: &Tree,
    log: &mut Log,
    via: Id,
    bytes: &Range<usize>,
    mut steps: usize,
) -> Option<bool> {
    if bytes.start < log.granted.start as usize || bytes.end > log.granted.end as usize {
        raise_head(log, tree.root);
        log.granted = 0..tree.size() as u32;
    }
    if via == log.head {
        return Some(false);
    }
    let (mut writer, mut is_old) = (via, false);
    while !writer.is(Flag::WROTE) {
        steps = steps.checked_sub(1)?;
        is_old |= writer.epoch.get() != tree.clock() && writer.is(Flag::UNIQUE)
            || writer.is(Flag::EXCEPTIONS) && tree.has(State::HAS_DISABLED);
        writer = writer.parent.get();
    }
    if is_old && !via.reads.holds(tree.start() + bytes.start, bytes.len()) {
        return None;
    }
    let (writer, mut head) = (writer.nearest_unique(), log.head);
    while head.serial.get() > writer.serial.get() {
        head = head.parent.get();
    }
    raise_head(log, head);
    (head == writer).then_some(is_old)
}

#[inline(always)]
fn raise_head(log: &mut Log, ancestor: Id) {
    if log.head != ancestor {
        (log.head, log.foreign) = (ancestor, log.pending);
    }
}

/// Makes sure that the head is at or above a node.
#[inline(never)]
pub(super) fn retreat(tree: &Tree, mut spared: Id) {
    let Some(History { log, .. }) = tree.existing_history() else { return };
    const STEPS: usize = 4;
    let mut head = log.head;
    for _ in 0..if head == tree.root { 0 } else { STEPS } {
        match head.serial.get() > spared.serial.get() {
            _ if head == spared => break,
            true => head = head.parent.get(),
            false => spared = spared.parent.get(),
        }
    }
    raise_head(log, if head == spared { head } else { tree.root });
}

/// Whether the history would allow a write that the initial permissions on its path do. If so, the
/// result is for [`append_write`].
#[inline(always)]
pub fn admit_write(tree: &Tree, log: &mut Log, via: Id, bytes: &Range<usize>) -> Option<Admission> {
    (log.accesses.len() < MAX_LENGTH).then_some(())?;
    meet_head(tree, log, via, bytes, usize::MAX).map(|is_narrow| Admission { is_narrow })
}

pub struct Admission {
    is_narrow: bool,
}

#[inline(always)]
pub fn allows_read(tree: &Tree, log: &mut Log, via: Id, bytes: &Range<usize>) -> bool {
    #[inline(never)]
    fn may_be_disabled(tree: &Tree, via: Id, bytes: &Range<usize>) -> bool {
        let is_old = |node: Id| node.epoch.get() != tree.clock() || node.is(Flag::EXCEPTIONS);
        shared_ancestors(via, bytes).any(|node| is_old(node) && is_plain_in(node, bytes.clone()))
    }
    (via.is(Flag::WRITABLE_PATH) || !may_be_disabled(tree, via, bytes))
        // Only the history says whether such a protector has written the bytes.
        && (protectors::common_range(tree, via, bytes).is_some() || !protectors::may_have_foreign_unique(tree, via))
        && log.accesses.len() < MAX_LENGTH && meet_head(tree, log, via, bytes, MAX_STEPS).is_some()
}

/// The granules in which a read through a node depends on what is in the log.
#[inline(always)]
pub fn unsettled(tree: &Tree, log: &Log, via: Id) -> u64 {
    if via != log.head || !via.is(Flag::WRITABLE_PATH | Flag::WRITABLE_RANGE) {
        log.pending
    } else if via.is(Flag::WRITABLE_PATH) {
        log.foreign
    } else {
        log.foreign | log.pending & !log.whole_granules(&via.range(), tree.size())
    }
}

#[inline(always)]
pub fn append_write(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    bytes: &Range<usize>,
    mark: Mark,
    admission: Admission,
) {
    let history = tree.history(nursery);
    access::tick(tree, history, via, bytes);
    let log = &mut history.log;
    if admission.is_narrow {
        let readable = ranges::readable(tree, via);
        log.foreign = log.pending;
        log.granted =
            log.granted.start.max(readable.start as u32)..log.granted.end.min(readable.end as u32);
    }
    if log.head != via {
        log.head = via.nearest_unique();
        via.note_write();
    }
    append(tree, nursery, log, via, bytes, mark);
}

/// The access has been allowed.
#[inline(always)]
pub fn append(
    tree: &Tree,
    nursery: &mut Nursery,
    log: &mut Log,
    via: Id,
    bytes: &Range<usize>,
    mark: Mark,
) {
    if log.accesses.is_empty() && tree.root.allocation().nursery.get() != nursery.id {
        nursery.touched.push(tree.root.tag());
    }
    log.pending |= log.granules(bytes);
    if log.foreign != 0 {
        log.foreign &= !log.whole_granules(bytes, tree.size());
    }
    let (start, end, time) = (bytes.start as u32, bytes.end as u32, tree.clock());
    match log.accesses.last_mut() {
        Some(last) if (last.end, last.via, last.mark, last.time) == (start, via, mark, time) => {
            last.end = end
        }
        _ => {
            if log.accesses.len() == log.accesses.capacity() {
                nursery.grow_log(&mut log.accesses);
            }
            log.accesses.push(Logged { via, mark, start, end, time });
            nursery.credit -= 1;
        }
    }
}

/// Follows a write that the log could not take, and which is now in the history. Looks for the bytes
/// around it that its node may write too, as far as the use of the last such grant has paid for.
#[inline(never)]
pub fn consider_grant(tree: &Tree, history: &mut History, via: Id, bytes: &Range<usize>) {
    const WORTHWHILE: u32 = 3;
    const MAX_PATIENCE: u8 = 64;
    const LEAST_BUDGET: u32 = 8;
    let log = &mut history.log;
    log.refusals += 1;
    if log.applied >= WORTHWHILE {
        log.patience = 0;
    } else if log.refusals > log.patience {
        log.patience = (log.patience * 2 + 1).min(MAX_PATIENCE);
    } else {
        return;
    }
    let budget = log.applied.saturating_add(LEAST_BUDGET + u32::from(log.refusals));
    (log.refusals, log.applied) = (0, 0);
    let granted = access::writable_range(tree, history, via, bytes.clone(), budget as usize);
    (history.log.head, history.log.granted) =
        (via.nearest_unique(), granted.start as u32..granted.end as u32);
}
