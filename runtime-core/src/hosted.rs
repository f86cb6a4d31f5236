//! Checks pointers of unknown provenance by their address, in a program that hosts checked modules.
//!
//! An interpreter's buffers reach a module with no provenance. So there each block of `malloc` is
//! followed by padding, and stays in quarantine for a while after it is freed. An access to either is
//! wrong whatever its pointer came from.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::entry::HOSTED_PADDING;

use crate::lock::Lock;
use crate::violation::{Allocation, Problem};

/// What the freed blocks may take up together.
const QUARANTINE_BYTES: usize = 256 << 20;
/// What the allocator and the records here spend on a block, roughly.
const OVERHEAD: usize = 256;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub struct Blocks {
    by_start: BTreeMap<usize, Allocation>,
    /// The starts and costs of the blocks in quarantine, oldest first.
    held: VecDeque<(usize, usize)>,
    held_bytes: usize,
}

/// It is locked after a tree, never before.
pub static BLOCKS: Lock<Blocks> =
    Lock::new(Blocks { by_start: BTreeMap::new(), held: VecDeque::new(), held_bytes: 0 });

pub fn turn_on() {
    IS_ON.store(true, Relaxed);
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

impl Blocks {
    pub fn begin(&mut self, block: Allocation) {
        self.forget_under(&block);
        self.by_start.insert(block.start, block);
    }

    /// A block that was freed while the runtime was busy has left its record.
    pub fn forget_under(&mut self, block: &Allocation) {
        let is_stale =
            |old: &&Allocation| old.start + old.size > block.start || old.start == block.start;
        let end = block.start + block.size.max(1);
        while let Some(old) = self.last_before(end, block.start).filter(is_stale).map(|it| it.start)
        {
            self.by_start.remove(&old);
        }
    }

    /// A block that was reallocated in place begins again at once.
    pub fn end(&mut self, ended: Allocation) {
        self.by_start.entry(ended.start).and_modify(|block| *block = ended);
    }

    /// Takes a block unless the address is zero, and gives up the oldest if there are too many.
    pub fn quarantine(&mut self, address: usize) -> usize {
        if address != 0 {
            let Some(block) = self.by_start.get(&address) else { return address };
            self.held.push_back((address, block.size + OVERHEAD));
            self.held_bytes += block.size + OVERHEAD;
        }
        // The newest may not have ended yet.
        let is_full = self.held_bytes > QUARANTINE_BYTES && self.held.len() > 1;
        let Some((oldest, cost)) = self.held.pop_front_if(|_| is_full) else { return 0 };
        self.held_bytes -= cost;
        self.by_start.remove(&oldest);
        oldest
    }

    /// The last block that starts before `end`, if it or its padding reaches past `start`.
    fn last_before(&self, end: usize, start: usize) -> Option<&Allocation> {
        let (_, block) = self.by_start.range(..end).next_back()?;
        (start < block.start + block.size + HOSTED_PADDING).then_some(block)
    }

    pub fn judge(&self, address: usize, size: usize) -> Option<(Problem, Allocation)> {
        let block = self.last_before(address.saturating_add(1), address)?;
        let problem = match block.ended {
            Some(_) => Problem::Dangling,
            None if address.saturating_add(size) > block.start + block.size => Problem::OutOfBounds,
            None => return None,
        };
        Some((problem, block.clone()))
    }
}

#[cfg(test)]
mod tests {
    use bsan_abi::entry::Family;

    use super::*;
    use crate::violation::{Place, Storage};

    fn block(start: usize, size: usize, ended: Option<Place>) -> Allocation {
        let (storage, made) = (Storage::Heap(Family::Unchecked), Place::default());
        Allocation { storage, start, size, align: 0, made, ended, is_reallocated: false }
    }

    #[test]
    fn only_padding_and_blocks_in_quarantine_are_wrong() {
        let mut blocks = Blocks { by_start: BTreeMap::new(), held: VecDeque::new(), held_bytes: 0 };
        let problem = |blocks: &Blocks, address, size| blocks.judge(address, size).map(|it| it.0);
        blocks.begin(block(1000, 10, None));
        assert_eq!(
            [(999, 1), (1000, 10), (1026, 8)].map(|it| problem(&blocks, it.0, it.1)),
            [None, None, None]
        );
        assert_eq!(problem(&blocks, 1008, 4), Some(Problem::OutOfBounds));
        assert_eq!(problem(&blocks, 1025, 1), Some(Problem::OutOfBounds));

        blocks.end(block(1000, 10, Some(Place(8))));
        assert_eq!((blocks.quarantine(1000), blocks.quarantine(77)), (0, 77));
        assert_eq!(problem(&blocks, 1004, 1), Some(Problem::Dangling));
        blocks.begin(block(5000, QUARANTINE_BYTES, None));
        assert_eq!((blocks.quarantine(5000), blocks.quarantine(0)), (1000, 0));
        assert_eq!(problem(&blocks, 1004, 1), None);
    }
}
