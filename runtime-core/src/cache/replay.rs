//! Moves the accesses of a log into the history.

use std::ops::Range;

use crate::model::access;
use crate::store::history::{Bytes, LEAF, Logged, is_in_one_leaf};
use crate::store::node::Valid;
use crate::store::ranges::{bits, contains};
use crate::store::{History, Id, Mark, State, Tree};

/// Makes the history complete.
#[inline(always)]
pub fn flush(tree: &Tree) {
    #[inline(never)]
    fn replay_all(tree: &Tree, history: &mut History) {
        replay(tree, history, 0, |node| node, |time| time);
    }
    if let Some(history) = tree.existing_history().filter(|it| !it.log.accesses.is_empty()) {
        replay_all(tree, history);
    }
}

/// Leaves out the first `skipped` accesses. `kept` gives the node that answers for a dead one, and
/// `rounded` a time that no live node can tell from another.
#[inline(always)]
pub fn replay(
    tree: &Tree,
    history: &mut History,
    skipped: usize,
    kept: impl Fn(Id) -> Id + Copy,
    mut rounded: impl FnMut(u64) -> u64,
) {
    let mut accesses = std::mem::take(&mut history.log.accesses);
    let log = &mut history.log;
    (log.pending, log.foreign) = (0, 0);
    log.applied = log.applied.saturating_add(accesses.len() as u32);
    if let Some(first) = accesses.get(skipped) {
        let mut run = Run::new(tree, history, kept, first.time.saturating_sub(1));
        for &Logged { via, mark, start, end, time } in &accesses[skipped..] {
            run.add(kept(via), rounded(time), start as usize..end as usize, mark);
        }
        run.finish();
    }
    accesses.clear();
    history.log.accesses = accesses;
}

const SLOTS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Slot {
    leaf: u32,
    mark: Mark,
    mask: u64,
}

/// Accesses through one node at one time, whose order therefore does not matter. Those from one place
/// to one leaf are merged.
struct Run<'a, Kept> {
    tree: &'a Tree,
    history: &'a mut History,
    kept: Kept,
    via: Id,
    time: u64,
    slots: [Slot; SLOTS],
    filled: u32,
    /// A valid range that was set after its node's birth may count on the log for anything later.
    before_log: u64,
    /// The last read of more than a leaf, and whether it was in this run.
    long_read: (Id, Valid, bool),
}

impl<'a, Kept: Fn(Id) -> Id + Copy> Run<'a, Kept> {
    #[inline(always)]
    fn new(tree: &'a Tree, history: &'a mut History, kept: Kept, before_log: u64) -> Self {
        let (slots, long_read) = Default::default();
        Self {
            tree,
            history,
            kept,
            via: Id::NONE,
            time: 0,
            slots,
            filled: 0,
            before_log,
            long_read,
        }
    }

    #[inline(always)]
    fn add(&mut self, via: Id, time: u64, bytes: Range<usize>, mark: Mark) {
        if (via, time) != (self.via, self.time) {
            self.finish();
            (self.via, self.time, self.long_read.2) = (via, time, false);
        }
        if !is_in_one_leaf(&bytes) {
            return self.apply_long(bytes, mark);
        }
        let (leaf, mask) = (bytes.start / LEAF, bits(bytes.start, bytes.end - 1));
        let index = (leaf + mark.hash() * 5) % SLOTS;
        let old = self.slots[index];
        let is_filled = self.filled & 1 << index != 0;
        if is_filled && (old.leaf, old.mark) == (leaf as u32, mark) {
            self.slots[index].mask |= mask;
            return;
        }
        if is_filled {
            self.apply(old);
        }
        self.slots[index] = Slot { leaf: leaf as u32, mark, mask };
        self.filled |= 1 << index;
    }

    #[inline(always)]
    fn finish(&mut self) {
        while self.filled != 0 {
            self.apply(self.slots[self.filled.trailing_zeros() as usize]);
            self.filled &= self.filled - 1;
        }
    }

    #[inline(never)]
    fn apply(&mut self, Slot { leaf, mark, mask }: Slot) {
        let parts = Bytes::Mask { base: leaf as usize * LEAF, mask }.ranges();
        if !mark.is_write() {
            let valid = self.valid();
            return parts.for_each(|part| self.freeze(part, valid, mark));
        }
        if self.tree.has(State::RESERVED_IM) {
            parts.for_each(|part| self.disable(part, mark));
        }
        let last = access::last_write(self.via, self.time, mark);
        self.history.leaf(leaf as usize, self.time).write(mask, last);
    }

    #[inline(never)]
    fn apply_long(&mut self, bytes: Range<usize>, mark: Mark) {
        if mark.is_write() {
            self.disable(bytes.clone(), mark);
            self.history.write(bytes, access::last_write(self.via, self.time, mark));
            return;
        }
        let (reader, earlier, is_in_run) = self.long_read;
        let is_again =
            reader == self.via && contains(&(earlier.start as usize..earlier.end as usize), &bytes);
        if !(is_again && is_in_run) {
            self.freeze(bytes.clone(), if is_again { earlier } else { self.valid() }, mark);
            let time = self.time.saturating_sub(1);
            let valid = Valid { start: bytes.start as u32, end: bytes.end as u32, time };
            self.long_read = (self.via, valid, true);
            let own = access::valid(self.tree, self.via, self.history);
            if own.time < time && bytes.len() * 2 >= (own.end - own.start) as usize {
                access::replace_valid(self.tree, self.via, self.history, valid);
            }
        }
    }

    fn valid(&self) -> Valid {
        let valid = access::valid(self.tree, self.via, self.history);
        let is_from_birth = self.via != self.tree.root && valid.time <= self.via.epoch.get();
        if is_from_birth { valid } else { Valid { time: valid.time.min(self.before_log), ..valid } }
    }

    #[inline(always)]
    fn freeze(&mut self, bytes: Range<usize>, valid: Valid, mark: Mark) {
        access::freeze(self.history, self.via, bytes, valid, mark, self.kept);
    }

    #[inline(always)]
    fn disable(&mut self, bytes: Range<usize>, mark: Mark) {
        access::disable_reserved_im(self.tree, self.history, self.via, bytes, mark, self.kept);
    }
}
