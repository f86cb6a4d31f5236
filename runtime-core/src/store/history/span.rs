//! The radix tree above the leaves.

use std::ops::{ControlFlow, Range};

use bsan_abi::Provenance;

use super::states::{Bytes, Entries, LastWrite};
use crate::store::node::Valid;
use crate::store::ranges::overlap;
use crate::store::verdict::Verdict;

pub const LEAF_SHIFT: u32 = 6;
pub const FAN_SHIFT: u32 = 4;
pub const FAN: usize = 1 << FAN_SHIFT;
pub const LEAF: usize = 1 << LEAF_SHIFT;

#[derive(Clone, Default)]
pub struct Span {
    /// No state below here is newer.
    pub latest: u64,
    pub body: Body,
}

#[derive(Clone)]
pub enum Body {
    /// A leaf, or a larger span with one state. The parts of a span that was split share them.
    Entries(Entries),
    /// None if nothing here has been written. A variant for that would make each span larger.
    Children(Option<Box<Children>>),
}

#[derive(Clone)]
pub struct Children {
    pub spans: [Span; FAN],
    /// The last to read them all. A node's one valid range cannot hold several arrays.
    reader: Reader,
}

/// A node whose read has passed and had its effect on all the states that are as old as `time`.
#[derive(Clone, Copy)]
pub struct Reader {
    pub tag: Provenance,
    pub time: u64,
}

impl Reader {
    /// For a visit that is not a read.
    pub const NONE: Reader = Reader { tag: Provenance::NONE, time: 0 };
}

impl Default for Body {
    fn default() -> Self {
        Self::Children(None)
    }
}

/// Where a span lies.
#[derive(Clone, Copy)]
pub struct At {
    pub base: usize,
    pub shift: u32,
}

impl At {
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.base..self.base + (1 << self.shift)
    }

    #[inline(always)]
    pub fn is_leaf(self) -> bool {
        self.shift == LEAF_SHIFT
    }

    #[inline(always)]
    pub fn child(self, index: usize) -> At {
        At { base: self.base + (index << (self.shift - FAN_SHIFT)), shift: self.shift - FAN_SHIFT }
    }

    /// The children that hold these bytes of the span.
    #[inline(always)]
    pub fn indices(self, bytes: &Range<usize>) -> Range<usize> {
        let shift = self.shift - FAN_SHIFT;
        (bytes.start - self.base) >> shift..((bytes.end - 1 - self.base) >> shift) + 1
    }

    /// The bits of a leaf for these bytes of it.
    #[inline(always)]
    pub fn mask(self, bytes: &Range<usize>) -> u64 {
        (u64::MAX >> (LEAF - (bytes.end - bytes.start))) << (bytes.start - self.base)
    }
}

impl Span {
    /// Whether these bytes of it need not be looked at.
    #[inline(always)]
    pub fn is_known(&self, bytes: &Range<usize>, valid: Valid) -> bool {
        self.latest <= valid.time_for(bytes)
    }

    /// Its children, for a write at `time`.
    #[inline(always)]
    pub fn split(&mut self, time: u64) -> &mut [Span; FAN] {
        if !matches!(self.body, Body::Children(Some(_))) {
            self.make_children();
        }
        self.latest = self.latest.max(time);
        let Body::Children(Some(children)) = &mut self.body else {
            unreachable!("it was just split")
        };
        &mut children.spans
    }

    #[inline(never)]
    fn make_children(&mut self) {
        let mut children = Box::new(Children { spans: Default::default(), reader: Reader::NONE });
        if let Body::Entries(whole) = &self.body {
            children
                .spans
                .fill_with(|| Span { latest: self.latest, body: Body::Entries(whole.clone()) });
        }
        self.body = Body::Children(Some(children));
    }

    /// The states of a leaf, for a write at `time`.
    #[inline(always)]
    pub fn states(&mut self, time: u64) -> &mut Entries {
        if !matches!(self.body, Body::Entries(_)) {
            self.make_states();
        }
        self.latest = self.latest.max(time);
        let Body::Entries(states) = &mut self.body else { unreachable!("they were just made") };
        states
    }

    #[inline(never)]
    fn make_states(&mut self) {
        self.body = Body::Entries(Entries::default());
    }

    #[inline(always)]
    pub fn update_leaf(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        visit: &mut impl FnMut(&LastWrite, Bytes) -> Verdict<Option<LastWrite>>,
    ) -> Verdict<usize> {
        let Body::Entries(states) = &mut self.body else { return Ok(0) };
        let (mut unseen, mut index) = (at.mask(bytes), 0);
        while let Some(entry) = states.get(index).filter(|_| unseen != 0) {
            let mask = entry.mask & unseen;
            unseen ^= mask;
            if mask != 0
                && let Some(state) = visit(&entry.state, Bytes::Mask { base: at.base, mask })?
            {
                states.change(index, mask, state);
            }
            index += 1;
        }
        Ok(index)
    }

    pub fn update(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        mut valid: Valid,
        reader: Reader,
        visit: &mut impl FnMut(&LastWrite, Bytes) -> Verdict<Option<LastWrite>>,
    ) -> Verdict<usize> {
        match &mut self.body {
            Body::Children(None) => Ok(0),
            Body::Entries(whole) => {
                let last = whole.only().expect("a span above the leaves has one state");
                if let Some(state) = visit(last, Bytes::Range(bytes.clone()))? {
                    self.write(at, bytes, state, &mut None);
                }
                Ok(1)
            }
            Body::Children(Some(children)) => {
                let Children { spans: children, reader: last } = &mut **children;
                if last.tag == reader.tag && last.time > valid.time_for(bytes) {
                    valid =
                        Valid { start: bytes.start as u32, end: bytes.end as u32, time: last.time };
                }
                let (mut visits, known) = (1, valid.time_for(bytes));
                for index in at.indices(bytes) {
                    if children[index % FAN].latest <= known {
                        continue;
                    }
                    let (child, at) = (&mut children[index % FAN], at.child(index));
                    let bytes = overlap(bytes, &at.range());
                    if !child.is_known(&bytes, valid) {
                        visits += match at.is_leaf() {
                            true => child.update_leaf(at, &bytes, visit)?,
                            false => child.update(at, &bytes, valid, reader, visit)?,
                        };
                    }
                }
                if reader.time > known && *bytes == at.range() {
                    *last = reader;
                }
                Ok(visits)
            }
        }
    }

    /// The spans that the bytes fill all get `whole`, which is made for the first.
    pub fn write(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        state: LastWrite,
        whole: &mut Option<Entries>,
    ) {
        let bytes = overlap(bytes, &at.range());
        if bytes == at.range() {
            let whole = whole.get_or_insert_with(|| Entries::whole(state));
            *self = Span { latest: state.time, body: Body::Entries(whole.clone()) };
        } else if at.is_leaf() {
            self.states(state.time).write(at.mask(&bytes), state);
        } else {
            let children = self.split(state.time);
            for index in at.indices(&bytes) {
                children[index % FAN].write(at.child(index), &bytes, state, whole);
            }
        }
    }

    #[inline(always)]
    pub fn rewrite(
        &mut self,
        time: u64,
        map: &mut impl FnMut(LastWrite) -> Option<LastWrite>,
    ) -> usize {
        if self.latest <= time { 0 } else { self.rewrite_newer(time, map) }
    }

    fn rewrite_newer(
        &mut self,
        time: u64,
        map: &mut impl FnMut(LastWrite) -> Option<LastWrite>,
    ) -> usize {
        match &mut self.body {
            Body::Children(None) => 0,
            Body::Entries(states) => {
                let visits = 1 + states.rewrite(time, map);
                match states.entries().map(|entry| entry.state.time).max() {
                    Some(latest) => self.latest = latest,
                    None => *self = Span::default(),
                }
                visits
            }
            Body::Children(Some(children)) => {
                let children = &mut children.spans;
                let visits: usize = children.iter_mut().map(|child| child.rewrite(time, map)).sum();
                self.latest = children.iter().map(|child| child.latest).max().unwrap_or(0);
                let only = |span: &Span| match &span.body {
                    Body::Children(None) => Some(None),
                    Body::Entries(states) => states.only().copied().map(Some),
                    Body::Children(Some(_)) => None,
                };
                if children.iter().all(|child| child.latest == self.latest)
                    && let Some(first) = only(&children[0])
                    && children.iter().all(|child| only(child) == Some(first))
                {
                    *self = std::mem::take(&mut children[0]);
                }
                1 + visits
            }
        }
    }

    /// The span has a state that is newer than `time`, and holds some of the bytes.
    pub fn visit_newer(
        &self,
        at: At,
        bytes: &Range<usize>,
        time: u64,
        visit: &mut impl FnMut(&LastWrite, Bytes) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Body::Children(Some(children)) = &self.body else {
            return self.visit_own(at, time, visit);
        };
        for index in at.indices(&overlap(bytes, &at.range())) {
            let (child, at) = (&children.spans[index % FAN], at.child(index));
            match at.is_leaf() {
                _ if child.latest <= time => {}
                true => child.visit_own(at, time, visit)?,
                false => child.visit_newer(at, bytes, time, visit)?,
            }
        }
        ControlFlow::Continue(())
    }

    #[inline(always)]
    fn visit_own(
        &self,
        at: At,
        time: u64,
        visit: &mut impl FnMut(&LastWrite, Bytes) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let Body::Entries(states) = &self.body else { return ControlFlow::Continue(()) };
        for entry in states.entries() {
            if entry.state.time > time {
                let mask = Bytes::Mask { base: at.base, mask: entry.mask };
                visit(&entry.state, if at.is_leaf() { mask } else { Bytes::Range(at.range()) })?;
            }
        }
        ControlFlow::Continue(())
    }
}
