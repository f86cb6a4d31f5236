//! The rules of `llvm-pass/src/simplify/retags.rs`, which replace a retag by its parent.

use std::ops::Range;

use bsan_textbook::{Access, Kind, Retag};

use crate::trace::{Event, Node, OWNER, Trace};
use crate::{Conditions, Rule};

pub const RULES: [Rule; 6] = [
    rule("a cell adds nothing", cell),
    rule("a frozen child of a frozen parent adds nothing", frozen),
    rule("an undisturbed retag", undisturbed),
    rule("a covered retag", covered),
    rule("a covered retag that is lent to a call", lent),
    rule("a retag that takes over from its cover", takes_over),
];

const fn rule(name: &'static str, conditions: fn(&Trace, usize) -> Option<Conditions>) -> Rule {
    Rule { name, conditions, rewrite: replace_by_parent }
}

pub fn is_unique(retag: &Retag) -> bool {
    retag.kind != Kind::Shared
}

pub fn is_frozen(retag: &Retag) -> bool {
    retag.kind == Kind::Shared && retag.cells.is_none()
}

fn is_reserved(retag: &Retag) -> bool {
    is_unique(retag) && (retag.cells.is_none() || retag.protected)
}

pub fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start < other.end && other.start < one.end
}

/// The check that a retag makes through its parent.
fn read_of(parent: Node, retag: &Retag) -> Event {
    let end = match retag.cells.as_deref() {
        Some([cell]) if !is_unique(retag) => cell.start,
        _ => retag.bytes.end,
    };
    match retag.bytes.start..end {
        _ if retag.bytes.is_empty() => Event::Removed,
        plain if plain.is_empty() => Event::Span,
        plain => Event::Access(parent, Access::Read, plain),
    }
}

fn replace_by_parent(trace: &Trace, node: Node) -> Trace {
    let (parent, retag) = trace.birth(node).expect("the rule applies to a retag");
    let mut events = trace.0.clone();
    events[node] = read_of(parent, retag);
    for event in &mut events {
        event.redirect(node, parent);
        if let Event::Leave(nodes) = event {
            nodes.retain(|&other| other != node);
        }
    }
    Trace(events)
}

fn cell(trace: &Trace, node: Node) -> Option<Conditions> {
    let (_, retag) = trace.birth(node)?;
    let is_all_cell = retag.cells.as_ref().is_some_and(|cells| cells.contains(&retag.bytes));
    Some(vec![("it is shared", !is_unique(retag)), ("every byte is a cell", is_all_cell)])
}

fn frozen(trace: &Trace, node: Node) -> Option<Conditions> {
    let (parent, retag) = trace.birth(node)?;
    Some(vec![
        ("it is frozen", is_frozen(retag)),
        ("its parent is frozen", trace.birth(parent).is_some_and(|(_, parent)| is_frozen(parent))),
        (
            "its parent is protected if it is",
            !retag.protected || trace.scope(parent).contains(&node),
        ),
    ])
}

fn undisturbed(trace: &Trace, node: Node) -> Option<Conditions> {
    let watch = Watch::new(trace, node, OWNER, |via| via == node)?;
    Some([watch.uses(), watch.disturbances(false)].concat())
}

fn covered(trace: &Trace, node: Node) -> Option<Conditions> {
    let (head, cover) = cover(trace, node)?;
    let watch = Watch::new(trace, node, head, |via| via == node)?;
    let writes_unseen = watch.writable_children().next().is_some();
    Some([cover, watch.uses(), watch.disturbances(writes_unseen)].concat())
}

/// The call may do anything with the tag, but nothing of it is used afterwards.
fn lent(trace: &Trace, node: Node) -> Option<Conditions> {
    let (head, cover) = cover(trace, node)?;
    let watch = Watch::new(trace, node, head, |via| trace.is_within(via, node))?;
    Some([cover, vec![("it is unique", is_unique(watch.retag))], watch.disturbances(true)].concat())
}

fn takes_over(trace: &Trace, node: Node) -> Option<Conditions> {
    let (parent, retag) = trace.birth(node)?;
    let is_relative = |via| trace.is_within(via, parent) && !trace.is_within(via, node);
    let later = || node + 1..trace.0.len();
    let is_used = later().filter_map(|event| trace.0[event].via()).any(is_relative);
    let is_released = later().any(|event| {
        trace.0[event].via().is_none()
            && trace.actors(event).any(|via| via != parent && is_relative(via))
    });
    let own = vec![
        ("it is unique", is_unique(retag)),
        ("the rest of the family is not used again", !is_used),
        ("the rest of the family ends no protector", !is_released),
    ];
    Some([covers(trace, parent, node)?, own].concat())
}

/// The nearest reference that covers the node. Failing that, the nearest ancestor that fails at most
/// one condition.
fn cover(trace: &Trace, node: Node) -> Option<(Node, Conditions)> {
    let candidates =
        || trace.path(node).skip(1).filter_map(|head| Some((head, covers(trace, head, node)?)));
    let failures = |conditions: &Conditions| conditions.iter().filter(|(_, holds)| !holds).count();
    let exact = candidates().find(|(head, conditions)| *head != OWNER && failures(conditions) == 0);
    exact.or_else(|| candidates().find(|(_, conditions)| failures(conditions) <= 1))
}

fn covers(trace: &Trace, head: Node, node: Node) -> Option<Conditions> {
    let (_, retag) = trace.birth(node)?;
    let Some((_, outer)) = trace.birth(head) else {
        // The root covers only in a stack slot, which cannot be freed.
        return trace.0.iter().all(|event| !matches!(event, Event::Free(_))).then(Vec::new);
    };
    let is_strong_enough = retag.kind == Kind::Box || outer.kind != Kind::Box;
    Some(vec![
        ("the cover began as Reserved", is_reserved(outer)),
        ("the cover is protected if it is", !retag.protected || trace.scope(head).contains(&node)),
        ("the cover is protected as strongly", !retag.protected || is_strong_enough),
    ])
}

/// Looks at the events that happen while a retag is in use or protected.
pub struct Watch<'a> {
    pub trace: &'a Trace,
    pub node: Node,
    pub retag: &'a Retag,
    /// Only events through this node and its descendants are seen.
    pub head: Node,
    pub events: Range<usize>,
}

impl<'a> Watch<'a> {
    fn new(
        trace: &'a Trace,
        node: Node,
        head: Node,
        keeps_in_use: impl Fn(Node) -> bool,
    ) -> Option<Self> {
        let (_, retag) = trace.birth(node)?;
        let is_use = |&event: &usize| match trace.0[event].via() {
            Some(via) => keeps_in_use(via),
            None => trace.actors(event).any(|via| via != node && keeps_in_use(via)),
        };
        let last_use = (node..trace.0.len()).rfind(is_use).unwrap_or(node);
        Some(Self {
            trace,
            node,
            retag,
            head,
            events: node + 1..trace.scope(node).end.max(last_use + 1),
        })
    }

    pub fn direct_uses(&self) -> impl Iterator<Item = (usize, &'a Event)> {
        self.trace.0.iter().enumerate().filter(|(_, event)| event.via() == Some(self.node))
    }

    fn writable_children(&self) -> impl Iterator<Item = Node> {
        let is_writable =
            |event: &Event| matches!(event, Event::Retag(_, child) if !is_frozen(child));
        self.direct_uses().filter(move |(_, event)| is_writable(event)).map(|(child, _)| child)
    }

    fn uses(&self) -> Conditions {
        let retag = self.retag;
        let is_stricter = |child: &Retag| {
            let is_alike = is_unique(child) == is_unique(retag)
                && (&child.bytes, &child.cells) == (&retag.bytes, &retag.cells)
                && retag.cells.is_some()
                && !is_reserved(retag);
            is_frozen(child) || is_alike || (is_reserved(child) && is_unique(retag))
        };
        let any = |is: &dyn Fn(&Event) -> bool| self.direct_uses().any(|(_, event)| is(event));
        let is_written = any(&|event| matches!(event, Event::Access(_, Access::Write, _)));
        let first_write = self.own_writes().next().unwrap_or(usize::MAX);
        vec![
            ("it is unique if written through", is_unique(retag) || !is_written),
            ("nothing is freed through it", !any(&|event| matches!(event, Event::Free(_)))),
            (
                "its children are stricter",
                !any(&|event| matches!(event, Event::Retag(_, child) if !is_stricter(child))),
            ),
            (
                "no writable child follows a write",
                self.writable_children().all(|child| child < first_write),
            ),
        ]
    }

    fn own_writes(&self) -> impl Iterator<Item = usize> {
        self.events.clone().filter(|&event| {
            matches!(self.trace.0[event], Event::Access(via, Access::Write, _) if self.trace.is_within(via, self.node))
        })
    }

    /// Whether an access may touch a byte that the tag is used for.
    fn is_near(&self, bytes: &Range<usize>) -> bool {
        overlap(bytes, &self.retag.bytes)
            || self.direct_uses().any(|(_, event)| match event {
                Event::Access(_, _, used) => overlap(bytes, used),
                _ => true,
            })
    }

    pub fn is_in_range(&self, bytes: &Range<usize>) -> bool {
        self.retag.bytes.start <= bytes.start && bytes.end <= self.retag.bytes.end
    }

    pub fn disturbances(&self, writes_unseen: bool) -> Conditions {
        let (trace, node) = (self.trace, self.node);
        let is_foreign = |via| trace.is_within(via, self.head) && !trace.is_within(via, node);
        let stays_in_range = self.direct_uses().all(
            |(_, event)| matches!(event, Event::Access(_, _, bytes) if self.is_in_range(bytes)),
        );
        let [mut write, mut free, mut read, mut retag, mut release] = [false; 5];
        for event in self.events.clone() {
            match trace.0[event] {
                Event::Access(via, access, ref bytes) if is_foreign(via) && self.is_near(bytes) => {
                    *if access == Access::Write { &mut write } else { &mut read } = true;
                }
                Event::Retag(via, _) => retag |= is_foreign(via),
                // The pass knows a free as a call, which only a cover lets through.
                Event::Free(via) => free |= is_foreign(via) || (self.head == OWNER && via != node),
                Event::Leave(ref ended) if !stays_in_range => {
                    release |= ended.iter().any(|&other| {
                        trace.birth(other).is_some_and(|(_, other)| is_unique(other))
                            && is_foreign(other)
                            && !trace.is_within(node, other)
                    });
                }
                _ => {}
            }
        }
        let is_written = writes_unseen || self.own_writes().next().is_some();
        vec![
            ("no foreign write", !write),
            ("no free", !free),
            ("if it may leave its range, no foreign unique protector ends", !release),
            ("if it is written through, no foreign read", !(is_written && read)),
            ("if it is written through, no foreign retag", !(is_written && retag)),
        ]
    }
}
