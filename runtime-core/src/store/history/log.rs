//! Accesses that have passed, and whose effect on the history has been put off.

use std::ops::Range;

use crate::store::mark::Mark;
use crate::store::node::Id;
use crate::store::ranges::bits;

#[derive(Clone, Copy)]
pub struct Logged {
    pub via: Id,
    /// It also says whether this is a write.
    pub mark: Mark,
    pub start: u32,
    pub end: u32,
    pub time: u64,
}

#[derive(Clone, Default)]
pub struct Log {
    /// Oldest first.
    pub accesses: Vec<Logged>,
    /// No unique node at or above this one is Frozen or Disabled at any of the `granted` offsets.
    pub head: Id,
    pub granted: Range<u32>,
    /// The granules with logged accesses.
    pub pending: u64,
    /// Those of them where a node that is not above the head may be Unique.
    pub foreign: u64,
    /// An allocation has at most 64 granules, of this power of two.
    pub granule_shift: u8,
    /// The writes that could not be logged since the last grant, and how many pay for the next.
    pub refusals: u8,
    pub patience: u8,
    /// The accesses that have left the log since the last grant.
    pub applied: u32,
}

impl Log {
    /// The granules that hold any of the bytes, of which there is at least one.
    #[inline(always)]
    pub fn granules(&self, bytes: &Range<usize>) -> u64 {
        bits(bytes.start >> self.granule_shift, (bytes.end - 1) >> self.granule_shift)
    }

    /// The granules whose bytes, in an allocation of this size, are all among these.
    #[inline(always)]
    pub fn whole_granules(&self, bytes: &Range<usize>, size: usize) -> u64 {
        let first = (bytes.start + (1 << self.granule_shift) - 1) >> self.granule_shift;
        let end = if bytes.end == size { 64 } else { bytes.end >> self.granule_shift };
        if first < end { bits(first, end - 1) } else { 0 }
    }

    /// The widest range around some bytes that has none of these granules, as the bytes have none.
    #[inline(always)]
    pub fn gap_around(&self, bytes: &Range<usize>, granules: u64) -> Range<usize> {
        let below = granules & !(u64::MAX << (bytes.start >> self.granule_shift));
        let (first, end) = (64 - below.leading_zeros(), (granules ^ below).trailing_zeros());
        (first as usize) << self.granule_shift..(end as usize) << self.granule_shift
    }
}
