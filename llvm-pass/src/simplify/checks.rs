//! Removes checks that repeat earlier ones.
//!
//! Repeating an access through the same tag, or reading after writing, changes no node and cannot
//! fail, until another tag touches those bytes or the allocation gains a node.

use super::flow::{Flow, Kind, Step, WALK_LIMIT};
use super::pointers::Pointers;
use crate::ir::Value;
use crate::markers::{Marker, Retag};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Bounds,
    Read,
    Write,
}

/// A check that would now be redundant. Its bytes are `start..start + size` from `base`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Fact {
    base: Value,
    start: i64,
    size: Value,
    level: Level,
}

/// The oldest facts are forgotten beyond this many.
const MAX_FACTS: usize = 24;

impl Fact {
    fn new(pointers: &Pointers, pointer: Value, size: Value, level: Level) -> Self {
        let (base, start) = pointers.module.base_and_offset(pointer);
        Self { base, start, size, level }
    }

    fn covers(self, other: Fact) -> bool {
        let end =
            |fact: Fact| fact.start.checked_add(fact.size.integer().filter(|&size| size >= 0)?);
        let is_same = (self.start, self.size) == (other.start, other.size);
        let contains =
            || self.start <= other.start && end(self).zip(end(other)).is_some_and(|(a, b)| b <= a);
        self.base == other.base && self.level >= other.level && (is_same || contains())
    }
}

pub fn merge(flow: &mut Flow, pointers: &mut Pointers) {
    let mut at_end: Vec<Vec<Fact>> = Vec::with_capacity(flow.blocks.len());
    for block in 0..flow.blocks.len() {
        let mut facts = at_start(flow, pointers, block, &at_end);
        for event in flow.blocks[block].events.clone() {
            let wanted = wanted(flow, pointers, event);
            if wanted.is_some_and(|wanted| facts.iter().any(|fact| fact.covers(wanted))) {
                flow.remove(event);
                continue;
            }
            weaken(flow, pointers, event, &mut facts);
            let at = flow.events[event].at;
            let is_read = |retag: &Retag| retag.is_unique() || retag.is_freeze();
            match flow.events[event].kind {
                Kind::Marker(Marker::Retag) if is_read(&Retag(at)) => {
                    facts.push(Fact::new(pointers, at, at.operand(1), Level::Read));
                }
                Kind::Marker(marker) if marker.is_check() => facts.extend(wanted),
                _ => {}
            }
            facts.drain(..facts.len().saturating_sub(MAX_FACTS));
        }
        at_end.push(facts);
    }
}

/// What holds on every way into a block, and survives the loop that it heads.
fn at_start(flow: &Flow, pointers: &mut Pointers, block: usize, at_end: &[Vec<Fact>]) -> Vec<Fact> {
    let (earlier, latches): (Vec<usize>, Vec<usize>) =
        flow.blocks[block].predecessors.iter().partition(|&&from| from < block);
    let Some((&first, others)) = earlier.split_first() else { return Vec::new() };
    let mut facts = at_end[first].clone();
    facts.retain_mut(|fact| {
        others.iter().all(|&from| {
            let weakest = Fact { level: Level::Bounds, ..*fact };
            let there = at_end[from]
                .iter()
                .filter(|other| other.covers(weakest))
                .map(|other| other.level)
                .max();
            there.inspect(|&level| fact.level = fact.level.min(level)).is_some()
        })
    });
    let ends = latches.into_iter().map(|latch| flow.end_of(latch)).collect();
    let survives = flow.walk_back(ends, Some(block), WALK_LIMIT, |event| {
        // Only a second way into the loop leads to an earlier block.
        if facts.is_empty() || flow.events[event].block < block {
            return Step::Fail;
        }
        weaken(flow, pointers, event, &mut facts);
        Step::Continue
    });
    if survives { facts } else { Vec::new() }
}

fn wanted(flow: &Flow, pointers: &Pointers, event: usize) -> Option<Fact> {
    let at = flow.events[event].at;
    let level = match flow.events[event].kind {
        Kind::Marker(Marker::Read | Marker::Reborrow) => Level::Read,
        Kind::Marker(Marker::Write) => Level::Write,
        Kind::Marker(Marker::Span) => Level::Bounds,
        Kind::Marker(Marker::Offset) => {
            let module = pointers.module;
            let ((base, from), (other, to)) =
                (module.base_and_offset(at.operand(0)), module.base_and_offset(at.operand(1)));
            let size = module.word(from.abs_diff(to));
            return (base == other).then_some(Fact {
                base,
                start: from.min(to),
                size,
                level: Level::Bounds,
            });
        }
        _ => return None,
    };
    Some(Fact::new(pointers, at.operand(0), at.operand(1), level))
}

fn weaken(flow: &Flow, pointers: &mut Pointers, event: usize, facts: &mut Vec<Fact>) {
    let at = flow.events[event].at;
    let mut limit = |pointers: &mut Pointers, pointer: Value, size: Option<Value>, level: Level| {
        for fact in facts.iter_mut().filter(|fact| fact.level > level) {
            let is_spared = size.is_some_and(|size| {
                let mine = pointers.extent(fact.base, fact.size).map(|mut bytes| {
                    (bytes.start, bytes.end) = (
                        bytes.start.saturating_add(fact.start),
                        bytes.end.saturating_add(fact.start),
                    );
                    bytes
                });
                mine.zip(pointers.extent(pointer, size)).is_some_and(|(a, b)| a.is_apart_from(b))
                    || pointers.tag(flow, fact.base) == pointers.tag(flow, pointer)
            });
            if !is_spared && pointers.may_alias(flow, fact.base, pointer) {
                fact.level = level;
            }
        }
    };
    // A read makes a protected unique reference conflicted, so it is no longer a repeat.
    let after_retag = |retag: Retag| {
        if retag.is_unique() && retag.scope().is_some() { Level::Bounds } else { Level::Read }
    };
    match flow.events[event].kind {
        Kind::Marker(Marker::Read | Marker::Reborrow) => {
            limit(pointers, at.operand(0), Some(at.operand(1)), Level::Read)
        }
        Kind::Marker(Marker::Write) => {
            limit(pointers, at.operand(0), Some(at.operand(1)), Level::Bounds)
        }
        Kind::Marker(Marker::Retag) => limit(pointers, at.operand(0), None, after_retag(Retag(at))),
        Kind::Start | Kind::End | Kind::Marker(Marker::SlotEnd) => {
            facts.retain(|fact| !pointers.may_alias(flow, fact.base, at.operand(0)));
        }
        Kind::Opaque => facts.retain(|fact| pointers.is_private(flow, fact.base)),
        Kind::Unlisted | Kind::Marker(Marker::Caught) => facts.clear(),
        _ => {}
    }
}
