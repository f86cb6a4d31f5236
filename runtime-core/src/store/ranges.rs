//! Ranges of bytes, and masks with a bit for each of 64.

use std::ops::Range;

#[inline(always)]
pub fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[inline(always)]
pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// The bits from `first` to `last`, both included.
#[inline(always)]
pub fn bits(first: usize, last: usize) -> u64 {
    (u64::MAX << (first % 64)) & (u64::MAX >> (63 - last % 64))
}
