//! Where pointers of unknown provenance have been exposed.
//!
//! One bit stands for many addresses and is never cleared, which only leaves more wildcards
//! unchecked.

use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU64, AtomicUsize};

const GRANULE: usize = 128;
const WORDS: usize = 1 << 16;

static BITS: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// The addresses that count as the same place.
pub fn place_of(address: usize) -> Range<usize> {
    let start = address / GRANULE * GRANULE;
    start..start.saturating_add(GRANULE)
}

/// Returns its [`place_of`].
pub fn note(address: usize) -> Range<usize> {
    let granule = address / GRANULE;
    let (tag, bit) = (&BITS[granule / 64 % WORDS], 1 << (granule % 64));
    if tag.load(SeqCst) & bit == 0 {
        tag.fetch_or(bit, SeqCst);
        COUNT.fetch_add(1, SeqCst);
    }
    place_of(address)
}

/// Whether any was exposed in these bytes, or just past them.
pub fn any_in(bytes: Range<usize>) -> bool {
    let (first, last) = (bytes.start / GRANULE, bytes.end / GRANULE);
    (first / 64..=last / 64).take(WORDS + 1).any(|tag| {
        let from = if tag == first / 64 { u64::MAX << (first % 64) } else { u64::MAX };
        let to = if tag == last / 64 { u64::MAX >> (63 - last % 64) } else { u64::MAX };
        BITS[tag % WORDS].load(SeqCst) & from & to != 0
    })
}

/// Grows whenever one is exposed in a new place.
pub fn count() -> usize {
    COUNT.load(SeqCst)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_exposure_covers_the_allocations_around_it() {
        let at = 0x7000_0010_0000;
        note(at);
        assert!(any_in(at..at + 1) && any_in(at - 4..at) && any_in(at - 100_000..at + 100_000));
        assert!(!any_in(at - 100_000..at - 1) && !any_in(at + GRANULE..at + 100_000));
    }
}
