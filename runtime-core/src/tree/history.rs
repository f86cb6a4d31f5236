//! The last write to each byte of an allocation.
//!
//! A leaf covers 64 bytes, with one entry for each set of them that share a state, so strided writes
//! stay small. Above the leaves is a radix tree, in which a span with one state has no children.

use std::ops::{ControlFlow, Range};

use smallvec::SmallVec;

use super::{Verdict, contains, overlap};
use crate::node::{Id, Valid};
use crate::violation::{Action, Event, Place};

const LEAF_SHIFT: u32 = 6;
const FAN_SHIFT: u32 = 4;
const FAN: usize = 1 << FAN_SHIFT;
pub const LEAF: usize = 1 << LEAF_SHIFT;

/// An [`Event`] in one word. Sites are aligned, which leaves two bits for the action.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Mark(usize);

impl Mark {
    const ACTIONS: [Action; 4] = [Action::Read, Action::Retag, Action::Write, Action::Release];

    #[inline(always)]
    pub fn new(action: Action, place: Place) -> Self {
        Self(place.0 | Self::ACTIONS.iter().position(|&known| known == action).unwrap_or(2))
    }

    pub fn event(self) -> Event {
        Event { action: Self::ACTIONS[self.0 & 3], place: Place(self.0 & !3) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub writer: Id,
    pub tip: Id,
    pub time: u64,
    pub written: Mark,
    /// The read that last raised the tip.
    pub frozen: Mark,
}

/// Bytes with no entry have not been written since the allocation's oldest node was born.
#[derive(Clone, Copy)]
struct Entry {
    mask: u64,
    state: State,
}

/// The bytes of an entry that an operation touches.
#[derive(Clone)]
pub enum Bytes {
    Mask { base: usize, mask: u64 },
    Range(Range<usize>),
}

impl Bytes {
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (base, mut mask, mut whole) = match self.clone() {
            Self::Mask { base, mask } => (base, mask, None),
            Self::Range(range) => (0, 0, Some(range)),
        };
        std::iter::from_fn(move || {
            if mask == 0 {
                return whole.take();
            }
            let start = mask.trailing_zeros();
            let length = (mask >> start).trailing_ones();
            mask &= mask.wrapping_add(1 << start);
            Some(base + start as usize..base + (start + length) as usize)
        })
    }
}

#[derive(Clone, Default)]
struct Span {
    /// No state below here is newer.
    latest: u64,
    entries: SmallVec<[Entry; 1]>,
    children: Option<Box<[Span; FAN]>>,
}

/// Where a span lies.
#[derive(Clone, Copy)]
struct At {
    base: usize,
    shift: u32,
}

impl At {
    #[inline(always)]
    fn range(self) -> Range<usize> {
        self.base..self.base + (1 << self.shift)
    }

    #[inline(always)]
    fn is_leaf(self) -> bool {
        self.shift == LEAF_SHIFT
    }

    #[inline(always)]
    fn child(self, index: usize) -> At {
        At { base: self.base + (index << (self.shift - FAN_SHIFT)), shift: self.shift - FAN_SHIFT }
    }

    /// The children that hold these bytes of the span.
    #[inline(always)]
    fn indices(self, bytes: &Range<usize>) -> Range<usize> {
        let shift = self.shift - FAN_SHIFT;
        (bytes.start - self.base) >> shift..((bytes.end - 1 - self.base) >> shift) + 1
    }

    /// The bits of a leaf for these bytes of it.
    #[inline(always)]
    fn mask(self, bytes: &Range<usize>) -> u64 {
        (u64::MAX >> (LEAF - (bytes.end - bytes.start))) << (bytes.start - self.base)
    }
}

#[derive(Default)]
pub struct History {
    top: Span,
    shift: u32,
    size: usize,
    /// The root's, which has no room for it.
    pub valid: Valid,
    /// Earned by misses, and spent on widening a cached range beyond one leaf.
    pub savings: usize,
    /// How much must be saved before the next attempt.
    pub price: usize,
    pub streak: super::window::Streak,
    pub window: Option<Box<super::window::Window>>,
    pub vouched: super::access::Vouched,
    pub exposure: super::exposure::Exposure,
}

#[inline(always)]
fn is_known(span: &Span, bytes: &Range<usize>, valid: Valid) -> bool {
    span.latest == 0
        || (span.latest <= valid.time
            && contains(&(valid.start as usize..valid.end as usize), bytes))
}

impl History {
    #[inline(always)]
    pub fn start(&mut self, size: usize) {
        let bits = usize::BITS - (size.max(1) - 1).leading_zeros();
        self.shift = LEAF_SHIFT + bits.saturating_sub(LEAF_SHIFT).next_multiple_of(FAN_SHIFT);
        self.size = size;
        self.valid = Valid { start: 0, end: size as u32, time: 0 };
        (self.savings, self.price, self.streak) = (0, 0, Default::default());
        self.vouched = Default::default();
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        self.top.latest = 0;
        self.top.entries.clear();
        self.top.children = None;
        self.window = None;
        self.exposure = Default::default();
    }

    #[inline(always)]
    fn at(&self) -> At {
        At { base: 0, shift: self.shift }
    }

    /// Goes down to the smallest span that holds all the bytes, which is usually a leaf.
    #[inline(always)]
    fn descend(
        &mut self,
        bytes: &Range<usize>,
        mut pass: impl FnMut(&mut Span),
    ) -> (&mut Span, At) {
        let (mut at, mut span) = (self.at(), &mut self.top);
        while span.children.is_some() && at.indices(bytes).len() == 1 {
            pass(span);
            let index = at.indices(bytes).start;
            (at, span) =
                (at.child(index), &mut span.children.as_mut().expect("it was tested")[index % FAN]);
        }
        (span, at)
    }

    /// Shows `visit` the states of some bytes, leaving out whole spans that `valid` vouches for. It
    /// may answer with a new state for those bytes, of the same time. Returns the entries visited.
    #[inline(always)]
    pub fn update(
        &mut self,
        bytes: Range<usize>,
        valid: Valid,
        mut visit: impl FnMut(&State, Bytes) -> Verdict<Option<State>>,
    ) -> Verdict<usize> {
        if bytes.is_empty() {
            return Ok(0);
        }
        let (span, at) = self.descend(&bytes, |_| {});
        if is_known(span, &bytes, valid) {
            Ok(0)
        } else if at.is_leaf() {
            span.update_leaf(at, &bytes, &mut visit)
        } else {
            span.update(at, &bytes, valid, &mut visit)
        }
    }

    /// Gives bytes a new state. Returns a range around them that has the same writer, tip and time.
    #[inline(always)]
    pub fn write(&mut self, bytes: Range<usize>, state: State) -> Range<usize> {
        let size = self.size;
        let (span, at) = self.descend(&bytes, |span| span.latest = state.time);
        if at.is_leaf() {
            let alike = span.write_leaf(at.mask(&bytes), state);
            return run_around(alike, at, &bytes);
        }
        // What lies past the end of the allocation may as well be the same.
        span.write(
            at,
            &(bytes.start..if bytes.end == size { usize::MAX } else { bytes.end }),
            state,
        );
        bytes
    }

    /// Gives some bytes of a leaf a new state.
    pub fn write_mask(&mut self, leaf: usize, mask: u64, state: State) {
        let (mut at, mut span) = (self.at(), &mut self.top);
        while !at.is_leaf() {
            let index = at.indices(&(leaf * LEAF..leaf * LEAF + 1)).start;
            span.latest = state.time;
            (at, span) = (at.child(index), &mut span.split()[index % FAN]);
        }
        span.write_leaf(mask, state);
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
        is_quiet: impl FnMut(&State, Bytes) -> bool,
    ) -> (Range<usize>, usize) {
        let mut search = Search { core: bytes, found: window, valid, budget, is_quiet };
        let (span, at) = if budget == 0 {
            self.descend(&search.core, |_| {})
        } else {
            let at = self.at();
            (&mut self.top, at)
        };
        search.found = overlap(&search.found, &at.range());
        if at.is_leaf() {
            search.leaf(span, at)
        } else {
            search.span(span, at)
        }
        (search.found, search.budget)
    }

    /// Passes each state newer than `time` through `map`, which may drop it. Returns the spans and
    /// entries visited.
    pub fn rewrite(&mut self, time: u64, mut map: impl FnMut(State) -> Option<State>) -> usize {
        let at = self.at();
        self.top.rewrite(at, time, &mut map)
    }

    /// Shows `visit` the states newer than `time`, until it has had enough.
    pub fn visit_newer(&self, time: u64, mut visit: impl FnMut(&State, Bytes) -> ControlFlow<()>) {
        _ = self.top.visit_newer(self.at(), time, &mut visit);
    }
}

/// The run of set bits that holds `bytes`.
#[inline(always)]
fn run_around(mask: u64, at: At, bytes: &Range<usize>) -> Range<usize> {
    let first = (bytes.start - at.base) as u32;
    let below = (mask << (63 - first)).leading_ones() as usize;
    bytes.start + 1 - below..bytes.start + (mask >> first).trailing_ones() as usize
}

impl Span {
    fn split(&mut self) -> &mut [Span; FAN] {
        if self.children.is_none() {
            let whole = Span {
                latest: self.entries.first().map_or(0, |entry| entry.state.time),
                entries: SmallVec::from_slice(&self.entries),
                children: None,
            };
            self.entries.clear();
            self.children = Some(Box::new(std::array::from_fn(|_| whole.clone())));
        }
        self.children.as_mut().expect("it was just made")
    }

    #[inline(always)]
    fn update_leaf(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        visit: &mut impl FnMut(&State, Bytes) -> Verdict<Option<State>>,
    ) -> Verdict<usize> {
        let (wanted, count) = (at.mask(bytes), self.entries.len());
        for index in 0..count {
            let entry = &mut self.entries[index];
            let mask = entry.mask & wanted;
            if mask != 0
                && let Some(state) = visit(&entry.state, Bytes::Mask { base: at.base, mask })?
            {
                if mask == entry.mask {
                    entry.state = state;
                } else {
                    entry.mask &= !mask;
                    self.add(mask, state);
                }
            }
        }
        Ok(count)
    }

    fn update(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        valid: Valid,
        visit: &mut impl FnMut(&State, Bytes) -> Verdict<Option<State>>,
    ) -> Verdict<usize> {
        if at.is_leaf() {
            return self.update_leaf(at, bytes, visit);
        }
        if let Some(entry) = self.entries.first_mut() {
            match visit(&entry.state, Bytes::Range(bytes.clone()))? {
                Some(state) if *bytes == at.range() => entry.state = state,
                Some(state) => self.write(at, bytes, state),
                None => {}
            }
            return Ok(1);
        }
        let Some(children) = &mut self.children else { return Ok(0) };
        let mut visits = 1;
        for index in at.indices(bytes) {
            let (child, at) = (&mut children[index % FAN], at.child(index));
            let bytes = overlap(bytes, &at.range());
            if !is_known(child, &bytes, valid) {
                visits += child.update(at, &bytes, valid, visit)?;
            }
        }
        Ok(visits)
    }

    fn add(&mut self, mask: u64, state: State) {
        match self.entries.iter_mut().find(|entry| entry.state == state) {
            Some(entry) => entry.mask |= mask,
            None => self.entries.push(Entry { mask, state }),
        }
    }

    /// Returns the bytes that now have the same writer, tip and time.
    #[inline(always)]
    fn write_leaf(&mut self, mask: u64, state: State) -> u64 {
        self.latest = self.latest.max(state.time);
        let (mut alike, mut unplaced, mut count) = (mask, mask, self.entries.len());
        let entries = &mut self.entries[..];
        let mut index = 0;
        while index < count {
            let entry = &mut entries[index];
            entry.mask &= !mask;
            if entry.mask == 0 {
                count -= 1;
                entries[index] = entries[count];
                continue;
            }
            if (entry.state.time, entry.state.writer, entry.state.tip)
                == (state.time, state.writer, state.tip)
            {
                alike |= entry.mask;
                if entry.state == state {
                    entry.mask |= std::mem::take(&mut unplaced);
                }
            }
            index += 1;
        }
        self.entries.truncate(count);
        if unplaced != 0 {
            self.entries.push(Entry { mask, state });
        }
        alike
    }

    fn write(&mut self, at: At, bytes: &Range<usize>, state: State) {
        let bytes = overlap(bytes, &at.range());
        if at.is_leaf() {
            self.write_leaf(at.mask(&bytes), state);
        } else if bytes == at.range() {
            self.children = None;
            self.entries.clear();
            self.entries.push(Entry { mask: u64::MAX, state });
            self.latest = state.time;
        } else {
            let children = self.split();
            for index in at.indices(&bytes) {
                children[index % FAN].write(at.child(index), &bytes, state);
            }
            self.latest = self.latest.max(state.time);
        }
    }

    fn rewrite(
        &mut self,
        at: At,
        time: u64,
        map: &mut impl FnMut(State) -> Option<State>,
    ) -> usize {
        if self.latest <= time {
            return 0;
        }
        let mut visits = 1 + self.entries.len();
        if let Some(children) = &mut self.children {
            for (index, child) in children.iter_mut().enumerate() {
                visits += child.rewrite(at.child(index), time, map);
            }
            self.latest = children.iter().map(|child| child.latest).max().unwrap_or(0);
            let only = |span: &Span| match (&span.children, &span.entries[..]) {
                (None, []) => Some(None),
                (None, [Entry { mask: u64::MAX, state }]) => Some(Some(*state)),
                _ => None,
            };
            if let Some(state) = only(&children[0])
                .filter(|&first| children.iter().all(|child| only(child) == Some(first)))
            {
                self.children = None;
                self.entries.extend(state.map(|state| Entry { mask: u64::MAX, state }));
            }
            return visits;
        }
        let mut kept = 0;
        for index in 0..self.entries.len() {
            let Entry { mask, state } = self.entries[index];
            let Some(state) = (if state.time > time { map(state) } else { Some(state) }) else {
                continue;
            };
            match self.entries[..kept].iter_mut().find(|entry| entry.state == state) {
                Some(entry) => entry.mask |= mask,
                None => (self.entries[kept], kept) = (Entry { mask, state }, kept + 1),
            }
        }
        self.entries.truncate(kept);
        if kept <= 1 {
            self.entries.shrink_to_fit();
        }
        self.latest = self.entries.iter().map(|entry| entry.state.time).max().unwrap_or(0);
        visits
    }

    fn visit_newer(
        &self,
        at: At,
        time: u64,
        visit: &mut impl FnMut(&State, Bytes) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        for entry in self.entries.iter().filter(|entry| entry.state.time > time) {
            let mask = Bytes::Mask { base: at.base, mask: entry.mask };
            visit(&entry.state, if at.is_leaf() { mask } else { Bytes::Range(at.range()) })?;
        }
        for (index, child) in self.children.iter().flat_map(|children| children.iter().enumerate())
        {
            if child.latest > time {
                child.visit_newer(at.child(index), time, visit)?;
            }
        }
        ControlFlow::Continue(())
    }
}

/// Shrinks `found` until it holds nothing that is loud or unexamined. `core` is known to be quiet.
struct Search<F> {
    core: Range<usize>,
    found: Range<usize>,
    valid: Valid,
    budget: usize,
    is_quiet: F,
}

impl<F: FnMut(&State, Bytes) -> bool> Search<F> {
    #[inline(always)]
    fn exclude(&mut self, bytes: Range<usize>) {
        if bytes.start < self.core.start {
            self.found.start = self.found.start.max(bytes.end.min(self.core.start));
        }
        if bytes.end > self.core.end {
            self.found.end = self.found.end.min(bytes.start.max(self.core.end));
        }
    }

    #[inline(always)]
    fn leaf(&mut self, span: &Span, at: At) {
        let bytes = overlap(&self.found, &at.range());
        if bytes.is_empty() || contains(&self.core, &bytes) || is_known(span, &bytes, self.valid) {
            return;
        }
        let core = overlap(&self.core, &bytes);
        let wanted = at.mask(&bytes) & !if core.is_empty() { 0 } else { at.mask(&core) };
        for entry in &span.entries {
            let bytes = Bytes::Mask { base: at.base, mask: entry.mask & wanted };
            if entry.mask & wanted != 0 && !(self.is_quiet)(&entry.state, bytes.clone()) {
                bytes.ranges().for_each(|loud| self.exclude(loud));
            }
        }
    }

    fn span(&mut self, span: &Span, at: At) {
        let bytes = overlap(&self.found, &at.range());
        if bytes.is_empty() || contains(&self.core, &bytes) || is_known(span, &bytes, self.valid) {
            return;
        }
        if self.budget == 0 && overlap(&self.core, &bytes).is_empty() {
            return self.exclude(bytes);
        }
        self.budget = self.budget.saturating_sub(1 + span.entries.len());
        if at.is_leaf() {
            self.leaf(span, at);
        } else if let Some(children) = &span.children {
            // Nearest first, since whatever is loud there spares the search beyond it.
            let nearest =
                at.indices(&(self.core.start.clamp(bytes.start, bytes.end - 1)..bytes.end));
            for index in nearest.clone().chain((at.indices(&bytes).start..nearest.start).rev()) {
                self.span(&children[index % FAN], at.child(index));
            }
        } else if span
            .entries
            .first()
            .is_some_and(|entry| !(self.is_quiet)(&entry.state, Bytes::Range(bytes.clone())))
        {
            self.exclude(bytes);
        }
    }
}
