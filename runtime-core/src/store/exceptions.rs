//! What a byte's last write cannot express, kept as ranges on the few nodes that need it.

use std::ops::Range;

use smallvec::SmallVec;

use super::flags::Flag;
use super::mark::Mark;
use super::node::Id;
use super::ranges::overlap;

/// Disjoint ranges in order, each with the event that first covered some of it.
#[derive(Default)]
pub struct RangeSet(SmallVec<[(Range<usize>, Mark); 2]>);

/// Insertion takes linear time, so a set stops growing here.
const MAX_RANGES: usize = 1024;

impl RangeSet {
    /// Returns the range that the new one became part of.
    pub fn insert(&mut self, new: Range<usize>, mark: Mark) -> Range<usize> {
        let first = self.0.partition_point(|(range, _)| range.end < new.start);
        let end = self.0.partition_point(|(range, _)| range.start <= new.end);
        if first < end {
            let merged = self.0[first].0.start.min(new.start)..self.0[end - 1].0.end.max(new.end);
            self.0[first].0 = merged.clone();
            self.0.drain(first + 1..end);
            return merged;
        }
        if self.0.len() < MAX_RANGES {
            self.0.insert(first, (new.clone(), mark));
        }
        new
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find(&self, bytes: &Range<usize>) -> Option<Mark> {
        let (range, mark) =
            self.0.get(self.0.partition_point(|(range, _)| range.end <= bytes.start))?;
        (!overlap(range, bytes).is_empty()).then_some(*mark)
    }

    pub fn marked_ranges(&self) -> impl Iterator<Item = (Range<usize>, Mark)> {
        self.0.iter().cloned()
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(|(range, _)| range.clone())
    }
}

#[derive(Default)]
pub struct Exceptions {
    /// Disabled, although its birth and the last write say otherwise.
    pub disabled: RangeSet,
    /// For a protector: accessed through it, outside its own range.
    pub accessed: RangeSet,
    /// For a unique protector: read through another pointer.
    pub conflicted: RangeSet,
    /// How many accesses outside its own range have been recorded.
    pub out_of_range: u32,
}

impl Id {
    /// Its tree is locked. No caller holds two for one node.
    #[inline(always)]
    pub fn exceptions<'a>(self) -> Option<&'a mut Exceptions> {
        // SAFETY: with the flag, the address came from a box, and the lock is held.
        self.is(Flag::EXCEPTIONS).then(|| unsafe {
            &mut *std::ptr::with_exposed_provenance_mut(self.reference().exceptions.get())
        })
    }

    pub fn make_exceptions<'a>(self) -> &'a mut Exceptions {
        self.exceptions().unwrap_or_else(|| {
            let new = Box::leak(Box::<Exceptions>::default());
            self.reference().exceptions.set(std::ptr::from_mut(new).expose_provenance());
            self.flags.insert(Flag::EXCEPTIONS);
            new
        })
    }

    #[inline(always)]
    pub fn drop_exceptions(self) {
        #[cold]
        #[inline(never)]
        fn free(old: Box<Exceptions>) {
            drop(old);
        }
        if let Some(old) = self.exceptions() {
            self.flags.remove(Flag::EXCEPTIONS);
            // SAFETY: it came from a box, and nothing refers to it now.
            free(unsafe { Box::from_raw(old) });
        }
    }
}
