//! The rules of `llvm-pass/src/simplify/checks.rs` and `slots.rs`, which remove a check.

use bsan_textbook::Access;

use crate::retags::{is_unique, overlap};
use crate::trace::{Event, Node, OWNER, Trace};
use crate::{Conditions, Rule};

pub const RULES: [Rule; 2] = [
    Rule { name: "a repeated check", conditions: repeated, rewrite: remove },
    Rule { name: "a check of a plain slot", conditions: plain_slot, rewrite: remove },
];

fn remove(trace: &Trace, event: usize) -> Trace {
    let mut trace = trace.clone();
    trace.0[event] = Event::Removed;
    trace
}

fn repeated(trace: &Trace, event: usize) -> Option<Conditions> {
    let Event::Access(tag, access, ref bytes) = trace.0[event] else { return None };
    let is_write = access == Access::Write;
    // A retag's read counts as one through the new tag.
    let fact = |earlier: usize| match &trace.0[earlier] {
        Event::Access(via, access, bytes) if *via == tag => Some((earlier, *access, bytes)),
        Event::Retag(_, retag) if earlier == tag && (is_unique(retag) || retag.cells.is_none()) => {
            Some((earlier, Access::Read, &retag.bytes))
        }
        _ => None,
    };
    let facts = || {
        (0..event)
            .rev()
            .filter_map(fact)
            .filter(|fact| fact.2.start <= bytes.start && bytes.end <= fact.2.end)
    };
    let (earlier, level, _) =
        facts().find(|fact| fact.1 == Access::Write || !is_write).or(facts().next())?;

    let any =
        |is: &dyn Fn(usize, &Event) -> bool| (earlier + 1..event).any(|at| is(at, &trace.0[at]));
    let other = |wanted: Access| {
        any(
            &|_, event| matches!(event, Event::Access(via, access, these) if *via != tag && *access == wanted && overlap(these, bytes)),
        )
    };
    let protects_uniquely = |node: Node| {
        trace.birth(node).is_some_and(|(_, retag)| is_unique(retag) && retag.protected)
    };
    Some(vec![
        ("a write repeats a write", !is_write || level == Access::Write),
        ("no write through another tag", !other(Access::Write)),
        ("no free", !any(&|_, event| matches!(event, Event::Free(_)))),
        ("no unique protector begins", !any(&|at, _| protects_uniquely(at))),
        ("before a write, no read through another tag", !(is_write && other(Access::Read))),
        (
            "before a write, no other retag",
            !(is_write && any(&|at, _| trace.birth(at).is_some() && !protects_uniquely(at))),
        ),
    ])
}

fn plain_slot(trace: &Trace, event: usize) -> Option<Conditions> {
    let Event::Access(OWNER, ..) = trace.0[event] else { return None };
    let has_ended = trace.0[..event].iter().any(|event| matches!(event, Event::Free(_)));
    Some(vec![
        ("the slot has no references", trace.nodes().count() == 1),
        ("it has not ended", !has_ended),
    ])
}
