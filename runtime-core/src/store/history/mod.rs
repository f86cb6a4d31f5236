//! The last write to each byte of an allocation.
//!
//! A leaf covers 64 bytes, with one entry for each set of them that share a state, so strided writes
//! stay small. Above the leaves is a radix tree, in which a span with one state has no children.

mod log;
mod rare;
mod search;
mod span;
mod states;

use std::ops::{ControlFlow, Range};

pub use log::{Log, Logged};
pub use rare::{Exposure, Informed, LockFreeProtector, Rare};
use search::Search;
use span::{At, Body, FAN_SHIFT, LEAF_SHIFT, Span};
pub use span::{FAN, LEAF, Reader};
pub use states::{Bytes, Entries, LastWrite};

use super::node::{Id, Valid};
use super::ranges::overlap;
use super::verdict::Verdict;

#[derive(Default)]
#[repr(C)]
pub struct History {
    pub log: Log,
    top: Span,
    pub vouched: Vouched,
    shift: u32,
    size: u32,
    /// Earned by misses, and spent on widening a cached range beyond one leaf.
    pub savings: u32,
    /// How much must be saved before the next attempt.
    pub price: u32,
    /// Accesses through references with cells, since the last change that they could notice.
    pub repeats: u8,
    /// The root's, which has no room for it.
    pub valid: Valid,
    pub rare: Option<Box<Rare>>,
}

/// Covers the valid ranges that were set since the clock last moved.
#[derive(Clone, Default)]
pub struct Vouched {
    bytes: Range<u32>,
    /// None if they belong to several.
    node: Id,
}

impl Vouched {
    #[inline(always)]
    pub fn add(&mut self, node: Id, bytes: Range<u32>) {
        if self.bytes.is_empty() {
            *self = Self { bytes, node };
        } else {
            self.bytes = self.bytes.start.min(bytes.start)..self.bytes.end.max(bytes.end);
            self.node = if self.node == node { node } else { Id::NONE };
        }
    }

    /// A node may always read what it has written itself.
    #[inline(always)]
    pub fn is_spoilt_by(&self, writer: Id, bytes: &Range<usize>) -> bool {
        self.node != writer
            && !overlap(&(self.bytes.start as usize..self.bytes.end as usize), bytes).is_empty()
    }
}

/// Some bytes of one leaf, which are about to be written.
pub struct LeafBytes<'a> {
    pub states: &'a mut Entries,
    pub base: usize,
    pub mask: u64,
}

impl History {
    /// Gives an allocation a history that has no writes, whether new or used.
    #[inline(always)]
    pub fn begin(&mut self, size: usize, root: Id) {
        let bits = usize::BITS - (size.max(1) - 1).leading_zeros();
        let granule_shift = bits.saturating_sub(LEAF_SHIFT);
        let log = &mut self.log;
        (log.head, log.granted, log.pending, log.foreign) = (root, 0..size as u32, 0, 0);
        (log.granule_shift, log.refusals, log.patience, log.applied) =
            (granule_shift as u8, 0, 0, 0);
        self.shift = LEAF_SHIFT + granule_shift.next_multiple_of(FAN_SHIFT);
        self.size = size as u32;
        self.valid = Valid { start: 0, end: size as u32, time: 0 };
        (self.savings, self.price, self.repeats, self.vouched) = (0, 0, 0, Vouched::default());
    }

    /// Its writes and its log, and nothing rare.
    pub fn copy(&self) -> Self {
        let (log, top, vouched) = (self.log.clone(), self.top.clone(), self.vouched.clone());
        Self { log, top, vouched, rare: None, ..*self }
    }

    /// Whether it has no writes outside its log.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.top.latest == 0
    }

    pub fn forget_writes(&mut self) {
        self.top = Span::default();
    }

    /// The nodes that lock-free protectors hold now.
    #[inline(always)]
    pub fn held_without_lock(&self) -> impl Iterator<Item = Id> {
        let all = self.rare.iter().flat_map(|rare| &rare.lock_free_protectors);
        all.filter(|protector| protector.is_held()).filter_map(|protector| protector.node())
    }

    pub fn exposure(&mut self) -> &mut Exposure {
        &mut self.rare.get_or_insert_default().exposure
    }

    pub fn existing_exposure(&mut self) -> Option<&mut Exposure> {
        Some(&mut self.rare.as_mut()?.exposure)
    }

    #[inline(always)]
    fn at(&self) -> At {
        At { base: 0, shift: self.shift }
    }

    /// Goes down to the smallest span that holds all the bytes, which is usually a leaf.
    #[inline(always)]
    fn descend(&mut self, bytes: &Range<usize>) -> (&mut Span, At) {
        let (mut at, mut span) = (self.at(), &mut self.top);
        let differing = bytes.start ^ (bytes.end - 1);
        while matches!(span.body, Body::Children(Some(_)))
            && differing >> (at.shift - FAN_SHIFT) == 0
        {
            let Body::Children(Some(children)) = &mut span.body else {
                unreachable!("it was tested")
            };
            at.shift -= FAN_SHIFT;
            span = &mut children.spans[(bytes.start >> at.shift) % FAN];
        }
        at.base = bytes.start >> at.shift << at.shift;
        (span, at)
    }

    /// Shows `visit` the states of some bytes. It may answer with a new state for those bytes, of the
    /// same time. Returns the entries visited.
    #[inline(always)]
    pub fn update(
        &mut self,
        bytes: Range<usize>,
        visit: impl FnMut(&LastWrite, Bytes) -> Verdict<Option<LastWrite>>,
    ) -> Verdict<usize> {
        self.read(bytes, Valid::default(), Reader::NONE, visit)
    }

    /// Like [`Self::update`], but leaves out whole spans that `valid` vouches for, or that are as the
    /// reader left them.
    #[inline(always)]
    pub fn read(
        &mut self,
        bytes: Range<usize>,
        valid: Valid,
        reader: Reader,
        mut visit: impl FnMut(&LastWrite, Bytes) -> Verdict<Option<LastWrite>>,
    ) -> Verdict<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let (span, at) = self.descend(&bytes);
        if span.is_known(&bytes, valid) {
            Ok(0)
        } else if at.is_leaf() {
            span.update_leaf(at, &bytes, &mut visit)
        } else {
            span.update(at, &bytes, valid, reader, &mut visit)
        }
    }

    /// The states of a leaf, for a write at `time`.
    #[inline(always)]
    pub fn leaf(&mut self, leaf: usize, time: u64) -> &mut Entries {
        let (mut shift, mut span) = (self.shift - LEAF_SHIFT, &mut self.top);
        while shift > 0 {
            shift -= FAN_SHIFT;
            span = &mut span.split(time)[(leaf >> shift) % FAN];
        }
        span.states(time)
    }

    /// The bytes lie in one leaf.
    #[inline(always)]
    pub fn leaf_bytes(&mut self, bytes: &Range<usize>, time: u64) -> LeafBytes<'_> {
        let at = At { base: bytes.start / LEAF * LEAF, shift: LEAF_SHIFT };
        LeafBytes {
            states: self.leaf(bytes.start / LEAF, time),
            base: at.base,
            mask: at.mask(bytes),
        }
    }

    /// Gives bytes a new state. Returns a range around them whose states are like it.
    pub fn write(&mut self, bytes: Range<usize>, state: LastWrite) -> Range<usize> {
        if is_in_one_leaf(&bytes) {
            return self.leaf_bytes(&bytes, state.time).write(state).0;
        }
        // What lies past the end of the allocation may as well be the same.
        let end = if bytes.end == self.size as usize { usize::MAX } else { bytes.end };
        let at = self.at();
        self.top.write(at, &(bytes.start..end), state, &mut None);
        bytes
    }

    /// The widest range around `bytes`, within `window`, whose states are all quiet. The search looks
    /// at no more than `budget` spans and entries beyond the nearest ones, and says what it has left.
    #[inline(always)]
    pub fn widen(
        &mut self,
        bytes: Range<usize>,
        window: Range<usize>,
        valid: Valid,
        budget: usize,
        is_quiet: impl FnMut(&LastWrite, Bytes) -> bool,
    ) -> (Range<usize>, usize) {
        let mut search = Search { core: bytes, found: window, valid, budget, is_quiet };
        let top = self.at();
        let (span, at) =
            if budget == 0 { self.descend(&search.core) } else { (&mut self.top, top) };
        search.found = overlap(&search.found, &at.range());
        search.span(span, at);
        (search.found, search.budget)
    }

    /// Passes each state newer than `time` through `map`, which may drop it. Returns the spans and
    /// entries visited.
    pub fn rewrite(
        &mut self,
        time: u64,
        mut map: impl FnMut(LastWrite) -> Option<LastWrite>,
    ) -> usize {
        self.top.rewrite(time, &mut map)
    }

    /// Shows `visit` the states newer than `time` in the spans that hold some of the bytes, until it
    /// has had enough.
    #[inline(always)]
    pub fn visit_newer(
        &self,
        bytes: Range<usize>,
        time: u64,
        mut visit: impl FnMut(&LastWrite, Bytes) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if self.top.latest <= time || bytes.is_empty() {
            return ControlFlow::Continue(());
        }
        self.top.visit_newer(self.at(), &bytes, time, &mut visit)
    }
}

#[inline(always)]
pub fn is_in_one_leaf(bytes: &Range<usize>) -> bool {
    bytes.start ^ (bytes.end - 1) < LEAF
}

impl LeafBytes<'_> {
    /// Returns the run of bytes around them whose states are like the new one, and all such bytes.
    #[inline(always)]
    pub fn write(self, state: LastWrite) -> (Range<usize>, u64) {
        let (alike, first) = (self.states.write(self.mask, state), self.mask.trailing_zeros());
        let (below, start) = ((alike << (63 - first)).leading_ones(), self.base + first as usize);
        (start + 1 - below as usize..start + (alike >> first).trailing_ones() as usize, alike)
    }
}
