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
const SETS: usize = 16;
const LONG_READS: usize = 8;

#[derive(Clone, Copy, Default)]
struct Slot {
    leaf: u32,
    mark: Mark,
    mask: u64,
}

impl Slot {
    fn set(&self) -> usize {
        (self.leaf as usize * 2 + usize::from(self.mark.is_write())) % SETS
    }
}

/// Accesses through one node at one time. Those from one place to one leaf are merged. Their order
/// decides only which places a report names, so each byte is in one slot of each kind at most.
struct Run<'a, Kept> {
    tree: &'a Tree,
    history: &'a mut History,
    kept: Kept,
    via: Id,
    time: u64,
    slots: [Slot; SLOTS],
    filled: u32,
    /// The slots that may be for one leaf and kind of access.
    sets: [u32; SETS],
    /// A valid range that was set after its node's birth may count on the log for anything later.
    before_log: u64,
    /// This run's latest reads of more than a leaf, and how many there have been.
    long_reads: [Range<usize>; LONG_READS],
    long_count: usize,
}

impl<'a, Kept: Fn(Id) -> Id + Copy> Run<'a, Kept> {
    #[inline(always)]
    fn new(tree: &'a Tree, history: &'a mut History, kept: Kept, before_log: u64) -> Self {
        let (slots, long_reads) = Default::default();
        Self {
            tree,
            history,
            kept,
            via: Id::NONE,
            time: 0,
            slots,
            filled: 0,
            sets: [0; SETS],
            before_log,
            long_reads,
            long_count: 0,
        }
    }

    #[inline(always)]
    fn add(&mut self, via: Id, time: u64, bytes: Range<usize>, mark: Mark) {
        if (via, time) != (self.via, self.time) {
            self.finish();
            (self.via, self.time, self.long_count) = (via, time, 0);
        }
        if !is_in_one_leaf(&bytes) {
            return self.apply_long(bytes, mark);
        }
        let (leaf, mask) = (bytes.start / LEAF, bits(bytes.start, bytes.end - 1));
        let index = (leaf + mark.hash() * 5) % SLOTS;
        let (old, mut new) = (self.slots[index], Slot { leaf: leaf as u32, mark, mask });
        let is_filled = self.filled & 1 << index != 0;
        let is_same = is_filled && (old.leaf, old.mark) == (new.leaf, mark);
        if is_same && mask & !old.mask == 0 {
            return;
        }
        self.separate(&mut new, index);
        if is_same {
            self.slots[index].mask |= new.mask;
            return;
        }
        if is_filled {
            self.apply(old);
        }
        self.sets[old.set()] &= !(1 << index);
        self.sets[new.set()] |= 1 << index;
        self.slots[index] = new;
        self.filled |= 1 << index;
    }

    /// Leaves each byte to its first read and its last write.
    #[inline(always)]
    fn separate(&mut self, new: &mut Slot, index: usize) {
        let mut rivals = self.sets[new.set()] & self.filled & !(1 << index);
        while rivals != 0 {
            let rival = &mut self.slots[rivals.trailing_zeros() as usize];
            match (rival.leaf == new.leaf, new.mark.is_write()) {
                (true, true) => rival.mask &= !new.mask,
                (true, false) => new.mask &= !rival.mask,
                (false, _) => {}
            }
            rivals &= rivals - 1;
        }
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
        if mask == 0 {
            return;
        }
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
            self.finish();
            self.disable(bytes.clone(), mark);
            self.history.write(bytes, access::last_write(self.via, self.time, mark));
            return;
        }
        let earlier = &self.long_reads[..self.long_count.min(LONG_READS)];
        if !earlier.iter().any(|earlier| contains(earlier, &bytes)) {
            self.finish();
            self.freeze(bytes.clone(), self.valid(), mark);
            self.long_reads[self.long_count % LONG_READS] = bytes.clone();
            self.long_count += 1;
            let time = self.time.saturating_sub(1);
            let valid = Valid { start: bytes.start as u32, end: bytes.end as u32, time };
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
        access::freeze(self.history, self.via, bytes, (valid, self.time), mark, self.kept);
    }

    #[inline(always)]
    fn disable(&mut self, bytes: Range<usize>, mark: Mark) {
        access::disable_reserved_im(self.tree, self.history, self.via, bytes, mark, self.kept);
    }
}
