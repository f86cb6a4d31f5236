//! The radix tree above the leaves.

use std::ops::{ControlFlow, Range};
use std::rc::Rc;

use super::states::{Bytes, State, States};
use crate::node::Valid;
use crate::tree::{Verdict, overlap};

pub const LEAF_SHIFT: u32 = 6;
pub const FAN_SHIFT: u32 = 4;
pub const FAN: usize = 1 << FAN_SHIFT;
pub const LEAF: usize = 1 << LEAF_SHIFT;

#[derive(Default)]
pub struct Span {
    /// No state below here is newer.
    pub latest: u64,
    pub body: Body,
}

#[derive(Default)]
pub enum Body {
    #[default]
    Unwritten,
    /// A leaf, or a larger span with one state. The parts of a span that was split share them.
    States(Rc<States>),
    Children(Box<[Span; FAN]>),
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
        if !matches!(self.body, Body::Children(_)) {
            self.make_children();
        }
        self.latest = self.latest.max(time);
        let Body::Children(children) = &mut self.body else { unreachable!("it was just split") };
        children
    }

    #[inline(never)]
    fn make_children(&mut self) {
        let mut children = Box::<[Span; FAN]>::default();
        if let Body::States(whole) = &self.body {
            children.fill_with(|| Span { latest: self.latest, body: Body::States(whole.clone()) });
        }
        self.body = Body::Children(children);
    }

    /// The states of a leaf, for a write at `time`.
    #[inline(always)]
    pub fn own_states(&mut self, time: u64) -> &mut States {
        if !matches!(&self.body, Body::States(states) if Rc::strong_count(states) == 1) {
            self.make_own_states();
        }
        self.latest = self.latest.max(time);
        let Body::States(states) = &mut self.body else { unreachable!("they were just made") };
        Rc::get_mut(states).expect("they were just made its own")
    }

    #[inline(never)]
    fn make_own_states(&mut self) {
        match &mut self.body {
            Body::States(shared) => *shared = Rc::new(States::clone(shared)),
            body => *body = Body::States(Rc::default()),
        }
    }

    #[inline(always)]
    pub fn update_leaf(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        visit: &mut impl FnMut(&State, Bytes) -> Verdict<Option<State>>,
    ) -> Verdict<usize> {
        let Body::States(states) = &mut self.body else { return Ok(0) };
        let (wanted, count) = (at.mask(bytes), states.entries.len());
        for index in 0..count {
            let entry = &states.entries[index];
            let mask = entry.mask & wanted;
            if mask != 0
                && let Some(state) = visit(&entry.state, Bytes::Mask { base: at.base, mask })?
            {
                Rc::make_mut(states).change(index, mask, state);
            }
        }
        Ok(count)
    }

    pub fn update(
        &mut self,
        at: At,
        bytes: &Range<usize>,
        valid: Valid,
        visit: &mut impl FnMut(&State, Bytes) -> Verdict<Option<State>>,
    ) -> Verdict<usize> {
        match &mut self.body {
            Body::Unwritten => Ok(0),
            Body::States(whole) => {
                if let Some(state) = visit(&whole.entries[0].state, Bytes::Range(bytes.clone()))? {
                    self.write(at, bytes, state, &mut None);
                }
                Ok(1)
            }
            Body::Children(children) => {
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
                            false => child.update(at, &bytes, valid, visit)?,
                        };
                    }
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
        state: State,
        whole: &mut Option<Rc<States>>,
    ) {
        let bytes = overlap(bytes, &at.range());
        if bytes == at.range() {
            let whole = whole.get_or_insert_with(|| Rc::new(States::whole(state)));
            *self = Span { latest: state.time, body: Body::States(whole.clone()) };
        } else if at.is_leaf() {
            self.own_states(state.time).write(at.mask(&bytes), state);
        } else {
            let children = self.split(state.time);
            for index in at.indices(&bytes) {
                children[index % FAN].write(at.child(index), &bytes, state, whole);
            }
        }
    }

    #[inline(always)]
    pub fn rewrite(&mut self, time: u64, map: &mut impl FnMut(State) -> Option<State>) -> usize {
        if self.latest <= time { 0 } else { self.rewrite_newer(time, map) }
    }

    fn rewrite_newer(&mut self, time: u64, map: &mut impl FnMut(State) -> Option<State>) -> usize {
        match &mut self.body {
            Body::Unwritten => 0,
            Body::States(states) => {
                let (visits, states) = (1 + states.entries.len(), Rc::make_mut(states));
                states.rewrite(time, map);
                match states.entries.iter().map(|entry| entry.state.time).max() {
                    Some(latest) => self.latest = latest,
                    None => *self = Span::default(),
                }
                visits
            }
            Body::Children(children) => {
                let visits: usize = children.iter_mut().map(|child| child.rewrite(time, map)).sum();
                self.latest = children.iter().map(|child| child.latest).max().unwrap_or(0);
                let only = |span: &Span| match &span.body {
                    Body::Unwritten => Some(None),
                    Body::States(states) => states.only().map(Some),
                    Body::Children(_) => None,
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

    pub fn visit_newer(
        &self,
        at: At,
        time: u64,
        visit: &mut impl FnMut(&State, Bytes) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        match &self.body {
            Body::States(states) if self.latest > time => states
                .entries
                .iter()
                .filter(|entry| entry.state.time > time)
                .try_for_each(|entry| {
                    let mask = Bytes::Mask { base: at.base, mask: entry.mask };
                    visit(&entry.state, if at.is_leaf() { mask } else { Bytes::Range(at.range()) })
                }),
            Body::Children(children) if self.latest > time => {
                let mut spans = children.iter().enumerate();
                spans.try_for_each(|(index, child)| child.visit_newer(at.child(index), time, visit))
            }
            _ => ControlFlow::Continue(()),
        }
    }
}
