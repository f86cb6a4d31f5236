//! The rule of `llvm-pass/src/defer`, which makes a retag's node later than the retag.

use std::ops::Range;

use bsan_textbook::{Access, Retag};

use crate::retags::{Watch, is_frozen, is_unique};
use crate::trace::{Event, Node, OWNER, Sleep, Trace};
use crate::{Conditions, Rule};

pub const RULE: Rule = Rule { name: "a deferred retag", conditions, rewrite };

/// The events that a retag sleeps through. It wakes before one of the last three, or never.
fn asleep(trace: &Trace, node: Node) -> Range<usize> {
    let length = trace.0.len();
    node + 1..length.saturating_sub((node + length) % 4)
}

fn conditions(trace: &Trace, node: Node) -> Option<Conditions> {
    let (_, retag) = trace.birth(node)?;
    let events = Some(asleep(trace, node)).filter(|events| !events.is_empty())?;
    let watch = Watch { trace, node, retag, head: OWNER, events: events.clone() };
    let may_write = is_unique(retag)
        && watch.direct_uses().any(|(_, event)| match event {
            Event::Access(_, access, _) => *access == Access::Write,
            Event::Retag(_, child) => !is_frozen(child),
            _ => true,
        });
    let any = |is: &dyn Fn(usize, &Event) -> bool| {
        watch.direct_uses().any(|(at, event)| events.contains(&at) && is(at, event))
    };
    let is_written = any(&|_, event| matches!(event, Event::Access(_, Access::Write, _)));
    let strays = any(&|at, event| {
        matches!(event, Event::Access(_, Access::Read, bytes) if !watch.is_in_range(bytes))
            && trace.scope(node).contains(&at)
    });
    let is_trusted = |retag: &Retag| retag.protected || !is_frozen(retag);
    let is_told = |retag: &Retag| retag.protected && is_unique(retag);
    let is_overtaken = events.clone().any(|at| match &trace.0[at] {
        Event::Retag(_, later) => {
            (is_trusted(retag) && is_told(later)) || (is_told(retag) && is_trusted(later))
        }
        _ => false,
    });
    let own = vec![
        ("unique protectors keep their place among the births", !is_overtaken),
        ("it is unique if written through", is_unique(retag) || !is_written),
        ("nothing is freed through it", !any(&|_, event| matches!(event, Event::Free(_)))),
        ("it has no child", !any(&|_, event| matches!(event, Event::Retag(..)))),
        ("under its protector, it reads only its own range", !strays),
    ];
    Some([own, watch.disturbances(may_write)].concat())
}

fn rewrite(trace: &Trace, node: Node) -> Trace {
    let (parent, retag) = trace.birth(node).expect("the rule applies to a retag");
    let (asleep, mut events) = (asleep(trace, node), trace.0.clone());
    let mut sleep = Sleep { retag: retag.clone(), wakes: asleep.end, writes: Vec::new() };
    for event in &mut events[asleep] {
        match event {
            Event::Access(via, Access::Write, bytes) if *via == node => {
                sleep.writes.push(bytes.clone())
            }
            Event::Leave(nodes) if nodes.contains(&node) => {
                nodes.retain(|&other| other != node);
                sleep.retag.protected = false;
                // It began as Reserved in its cells too.
                sleep.retag.cells.take_if(|_| is_unique(retag));
            }
            _ => {}
        }
        event.redirect(node, parent);
    }
    events[node] = Event::Deferred(parent, retag.clone(), sleep);
    Trace(events)
}
