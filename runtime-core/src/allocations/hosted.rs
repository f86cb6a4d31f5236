//! Checks pointers of unknown provenance by their address, in a program that hosts checked modules.
//!
//! An interpreter's buffers reach a module with no provenance. So there each block of `malloc` is
//! followed by padding, and stays in quarantine for a while after it is freed. An access to either is
//! wrong whatever its pointer came from.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::entry::HOSTED_PADDING;

use crate::sys::lock::Lock;
pub use bsan_report::options::is_hosted as is_on;
use bsan_report::violation::{Allocation, Problem};

/// What the freed blocks may take up together.
const QUARANTINE_BYTES: usize = 256 << 20;
/// What the allocator and the records here spend on a block, roughly.
const OVERHEAD: usize = 256;

/// Counts the changes to [`BLOCKS`].
static EPOCH: AtomicUsize = AtomicUsize::new(0);
static REALLOC: AtomicUsize = AtomicUsize::new(0);

struct Block {
    allocation: Allocation,
    is_held: bool,
}

pub struct Blocks {
    by_start: BTreeMap<usize, Block>,
    /// The starts and costs of the blocks in quarantine, oldest first.
    held: VecDeque<(usize, usize)>,
    held_bytes: usize,
}

/// It is locked after a tree, never before.
pub static BLOCKS: Lock<Blocks> = Lock::new(Blocks::new());

/// The ranges in which a thread has last found nothing wrong, so that a loop takes no lock.
#[derive(Default)]
pub struct Recent {
    epoch: usize,
    ranges: [Range<usize>; 4],
}

pub fn start() {
    if is_on() {
        // SAFETY: the name is a C string.
        REALLOC.store(unsafe { libc::dlsym(libc::RTLD_NEXT, c"realloc".as_ptr()) }.addr(), Relaxed);
    }
}

/// The allocator's own `realloc`.
pub fn realloc() -> usize {
    REALLOC.load(Relaxed)
}

#[inline]
pub fn judge(recent: &mut Recent, bytes: Range<usize>) -> Option<(Problem, Allocation)> {
    let epoch = EPOCH.load(Relaxed);
    if recent.epoch != epoch {
        *recent = Recent { epoch, ..Recent::default() };
    }
    if recent.ranges.iter().any(|range| range.start <= bytes.start && bytes.end <= range.end) {
        return None;
    }
    let verdict = BLOCKS.lock().judge(bytes);
    match verdict {
        Ok(range) => {
            recent.ranges.rotate_right(1);
            recent.ranges[0] = range;
            None
        }
        Err(fault) => Some(fault),
    }
}

impl Blocks {
    const fn new() -> Self {
        Blocks { by_start: BTreeMap::new(), held: VecDeque::new(), held_bytes: 0 }
    }

    pub fn begin(&mut self, allocation: Allocation) {
        self.forget_under(&allocation);
        self.by_start.insert(allocation.start, Block { allocation, is_held: false });
        EPOCH.fetch_add(1, Relaxed);
    }

    /// A block that went back to the allocator in some other way has left its record.
    pub fn forget_under(&mut self, new: &Allocation) {
        let is_stale =
            |old: &&Allocation| old.start + old.size > new.start || old.start == new.start;
        let end = new.start + new.size.max(1);
        while let Some(old) = self.last_before(end).map(|it| &it.allocation).filter(is_stale) {
            let start = old.start;
            self.by_start.remove(&start);
        }
    }

    /// A block that was reallocated in place begins again at once.
    pub fn end(&mut self, ended: Allocation) {
        self.by_start.entry(ended.start).and_modify(|block| block.allocation = ended);
    }

    /// Takes a block unless the address is zero, and gives up the oldest if there are too many.
    pub fn quarantine(&mut self, address: usize) -> usize {
        if address != 0 {
            let Some(block) = self.by_start.get_mut(&address) else { return address };
            if !std::mem::replace(&mut block.is_held, true) {
                self.held.push_back((address, block.allocation.size + OVERHEAD));
                self.held_bytes += block.allocation.size + OVERHEAD;
                EPOCH.fetch_add(1, Relaxed);
            }
        }
        let is_full = self.held_bytes > QUARANTINE_BYTES && self.held.len() > 1;
        let Some((oldest, cost)) = self.held.pop_front_if(|_| is_full) else { return 0 };
        self.held_bytes -= cost;
        self.by_start.remove(&oldest);
        oldest
    }

    /// The block in quarantine that starts at an address.
    pub fn held_at(&self, address: usize) -> Option<Allocation> {
        self.by_start.get(&address).filter(|it| it.is_held).map(|it| it.allocation.clone())
    }

    fn last_before(&self, end: usize) -> Option<&Block> {
        self.by_start.range(..end).next_back().map(|(_, block)| block)
    }

    /// If nothing is wrong, gives a range around the bytes in which nothing is.
    fn judge(&self, bytes: Range<usize>) -> Result<Range<usize>, (Problem, Allocation)> {
        let after = bytes.start.saturating_add(1);
        let next = || self.by_start.range(after..).next().map_or(usize::MAX, |(start, _)| *start);
        let Some(Block { allocation, is_held }) = self.last_before(after) else {
            return Ok(0..next());
        };
        let end = allocation.start + allocation.size;
        if bytes.start >= end + HOSTED_PADDING {
            Ok(end + HOSTED_PADDING..next())
        } else if *is_held {
            Err((Problem::Dangling, allocation.clone()))
        } else if bytes.end > end && allocation.ended.is_none() {
            Err((Problem::OutOfBounds, allocation.clone()))
        } else {
            Ok(allocation.start..end)
        }
    }
}

#[cfg(test)]
mod tests {
    use bsan_abi::entry::Family;

    use super::*;
    use bsan_report::violation::{Place, Storage};

    fn block(start: usize, size: usize, ended: Option<Place>) -> Allocation {
        let (storage, made) = (Storage::Heap(Family::Unchecked), Place::default());
        Allocation { storage, start, size, align: 0, made, ended, is_reallocated: false }
    }

    #[test]
    fn only_padding_and_blocks_in_quarantine_are_wrong() {
        let mut blocks = Blocks::new();
        let problem = |blocks: &Blocks, at, size| blocks.judge(at..at + size).err().map(|it| it.0);
        blocks.begin(block(1000, 10, None));
        assert_eq!(
            [(999, 1), (1000, 10), (1026, 8)].map(|it| problem(&blocks, it.0, it.1)),
            [None, None, None]
        );
        assert_eq!(problem(&blocks, 1008, 4), Some(Problem::OutOfBounds));
        assert_eq!(problem(&blocks, 1025, 1), Some(Problem::OutOfBounds));

        blocks.end(block(1000, 10, Some(Place(8))));
        assert_eq!(problem(&blocks, 1004, 20), None, "it may have gone back to the allocator");
        assert_eq!([1000, 1000, 77].map(|address| blocks.quarantine(address)), [0, 0, 77]);
        assert_eq!(problem(&blocks, 1004, 1), Some(Problem::Dangling));
        blocks.begin(block(5000, QUARANTINE_BYTES, None));
        assert_eq!((blocks.quarantine(5000), blocks.quarantine(0)), (1000, 0));
        assert_eq!(problem(&blocks, 1004, 1), None);
    }
}
