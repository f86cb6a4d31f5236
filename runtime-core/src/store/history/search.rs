//! Finds how far around an access a cache may reach.

use std::ops::Range;

use super::span::{At, Body, FAN, Span};
use super::states::{Bytes, Entries, LastWrite};
use crate::store::node::Valid;
use crate::store::ranges::{contains, overlap};

/// Shrinks `found` until it holds nothing that is loud or unexamined. `core` is known to be quiet.
pub struct Search<F> {
    pub core: Range<usize>,
    pub found: Range<usize>,
    pub valid: Valid,
    pub budget: usize,
    pub is_quiet: F,
}

impl<F: FnMut(&LastWrite, Bytes) -> bool> Search<F> {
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
    pub fn span(&mut self, span: &Span, at: At) {
        let bytes = overlap(&self.found, &at.range());
        if bytes.is_empty() || contains(&self.core, &bytes) || span.is_known(&bytes, self.valid) {
            return;
        }
        if self.budget == 0 && overlap(&self.core, &bytes).is_empty() {
            return self.exclude(bytes);
        }
        match &span.body {
            Body::Entries(states) if at.is_leaf() => self.leaf(states, at, bytes),
            _ => self.above_leaves(span, at, bytes),
        }
    }

    #[inline(always)]
    fn leaf(&mut self, states: &Entries, at: At, bytes: Range<usize>) {
        let core = overlap(&self.core, &bytes);
        let wanted = at.mask(&bytes) & !if core.is_empty() { 0 } else { at.mask(&core) };
        let (mut loud, mut visits) = (0, 1);
        for entry in states.entries() {
            visits += 1;
            let mask = entry.mask & wanted;
            if mask != 0 && !(self.is_quiet)(&entry.state, Bytes::Mask { base: at.base, mask }) {
                loud |= mask;
            }
        }
        self.budget = self.budget.saturating_sub(visits);
        // Only the nearest loud byte on each side counts.
        let below = self.core.start.saturating_sub(at.base) as u32;
        let above = loud & u64::MAX.unbounded_shl(below);
        if let Some(last) = (loud & !above).checked_ilog2() {
            self.found.start = self.found.start.max(at.base + last as usize + 1);
        }
        if above != 0 {
            self.found.end = self.found.end.min(at.base + above.trailing_zeros() as usize);
        }
    }

    #[inline(never)]
    fn above_leaves(&mut self, span: &Span, at: At, bytes: Range<usize>) {
        self.budget = self.budget.saturating_sub(1);
        match &span.body {
            Body::Children(None) => {}
            Body::Entries(whole) => {
                if whole
                    .only()
                    .is_some_and(|last| !(self.is_quiet)(last, Bytes::Range(bytes.clone())))
                {
                    self.exclude(bytes);
                }
            }
            Body::Children(Some(children)) => {
                let children = &children.spans;
                // Nearest first, since whatever is loud there spares the search beyond it.
                let nearest =
                    at.indices(&(self.core.start.clamp(bytes.start, bytes.end - 1)..bytes.end));
                let known = self.valid.time_for(&bytes);
                let is_newer = |index: &usize| children[index % FAN].latest > known;
                for index in nearest.clone().filter(is_newer) {
                    if at.child(index).base >= self.found.end {
                        break;
                    }
                    self.span(&children[index % FAN], at.child(index));
                }
                for index in (at.indices(&bytes).start..nearest.start).rev().filter(is_newer) {
                    if at.child(index).range().end <= self.found.start {
                        break;
                    }
                    self.span(&children[index % FAN], at.child(index));
                }
            }
        }
    }
}
