//! Puts off the retags that `simplify` had to keep, until something happens that needs their nodes.
//!
//! Most are kept for an access that only *may* be to the same allocation, or for a call on a rare
//! path. Such a retag makes its read and then sleeps: its pointer goes on with the parent's tag, and
//! its writes are noted in the frame. It is woken before any call, before its tag leaves the function,
//! and before an access through another pointer that proves to be in its allocation. The runtime then
//! makes the node and repeats the writes. Nothing foreign has happened meanwhile, so the tree is as
//! if the node had been there all along.

mod plan;
mod shape;

use hashbrown::{HashMap, HashSet};
pub use plan::derived_values;
use plan::{Need, Plan};
use shape::Shape;

use crate::ir::{Builder, Position, Value};
use crate::markers::{Marker, Retag};
use crate::simplify::{Flow, Pointers, Step, emit_read_of};

pub fn run(function: Value) {
    let instructions = function.instructions();
    let retags: Vec<Retag> = instructions.iter().copied().filter_map(Retag::of).collect();
    // After a `longjmp`, nothing says which retags are asleep.
    let returns_twice =
        |at: &Value| at.is_call() && at.call_has(Position::Function, "returns_twice");
    if retags.is_empty() || instructions.iter().any(returns_twice) {
        return;
    }
    let keeps: Vec<Value> = retags.iter().flat_map(|&retag| plan::mark_escapes(retag)).collect();
    let flow = Flow::new(function);
    let (shape, mut pointers) = (Shape::new(&flow), Pointers::new(function.module()));
    let mut plans = Plans::default();
    // Children first: a parent sleeps only as long as they do.
    for &retag in retags.iter().rev() {
        plans.add(Plan::new(&flow, &shape, &mut pointers, &plans, retag));
    }
    plans.all.reverse();
    plans.renumber();
    plans.apply(&flow, &shape, &pointers);
    keeps.into_iter().for_each(Value::erase);
}

#[derive(Default)]
struct Plans {
    all: Vec<Plan>,
    by_retag: HashMap<Value, usize>,
}

impl Plans {
    fn add(&mut self, plan: Option<Plan>) {
        if let Some(plan) = plan {
            self.by_retag.insert(plan.retag.0, self.all.len());
            self.all.push(plan);
        }
    }

    fn renumber(&mut self) {
        self.by_retag = self.all.iter().map(|plan| plan.retag.0).zip(0..).collect();
    }

    fn get(&self, retag: Value) -> Option<&Plan> {
        self.by_retag.get(&retag).map(|&index| &self.all[index])
    }

    /// For each plan, that of its parent.
    fn parents(&self) -> Vec<Option<usize>> {
        let mut parents = vec![None; self.all.len()];
        for (index, plan) in self.all.iter().enumerate() {
            plan.children.iter().for_each(|child| parents[self.by_retag[child]] = Some(index));
        }
        parents
    }

    fn apply(&self, flow: &Flow, shape: &Shape, pointers: &Pointers) {
        let parents = self.parents();
        let woken = self.emit_wakes(flow, shape, pointers, &parents);
        let writes: Vec<u64> = self
            .all
            .iter()
            .zip(&woken)
            .map(|(plan, woken)| emit_notes(flow, plan, woken))
            .collect();
        let module = flow.function.module();
        let mut made: Vec<Value> = Vec::new();
        for ((plan, parent), writes) in self.all.iter().zip(parents).zip(writes) {
            let builder = Builder::before(plan.retag.0);
            emit_read_of(&builder, plan.retag);
            let parent = parent.map_or(module.pointer().zero(), |parent| made[parent]);
            let mut arguments: Vec<Value> = plan.retag.0.arguments().collect();
            arguments.extend([parent, module.word(writes)]);
            let deferred = Marker::Defer.emit(&builder, &arguments);
            deferred.copy_note(plan.retag.0, crate::markers::VARIABLE_NOTE);
            plan.retag.0.replace_with(deferred);
            made.push(deferred);
        }
        self.all.iter().for_each(|plan| plan.retag.0.erase());
    }

    /// Waking a retag changes its tag, which its sleeping descendants use too. So relatives wake
    /// together, from the youngest. Returns the events at which each may wake.
    fn emit_wakes(
        &self,
        flow: &Flow,
        shape: &Shape,
        pointers: &Pointers,
        parents: &[Option<usize>],
    ) -> Vec<HashSet<usize>> {
        let needs = self.all.iter().enumerate().flat_map(|(index, plan)| {
            let wakes = plan.needs.iter().filter(|(_, need)| need.may_wake());
            wakes.map(move |(event, need)| (*event, index, need))
        });
        let mut needs: Vec<_> = needs.collect();
        needs.sort_by_key(|&(event, _, need)| (event, *need != Need::Wake));
        let mut woken = vec![HashSet::new(); self.all.len()];
        let mut done: HashMap<(usize, Need), Vec<usize>> = HashMap::new();
        for (event, index, need) in needs {
            let is_asleep = |index: &usize| self.all[*index].asleep.contains(&event);
            let ancestors = |index| std::iter::successors(Some(index), |&at: &usize| parents[at]);
            let eldest = ancestors(index).take_while(is_asleep).last().unwrap_or(index);
            let builder = Builder::before(flow.events[event].at);
            let mut pending = vec![eldest];
            while let Some(relative) = pending.pop() {
                let (plan, count) = (&self.all[relative], pending.len());
                pending.extend(plan.children.iter().map(|c| self.by_retag[c]).filter(is_asleep));
                if pending.len() > count {
                    continue;
                }
                let kind = match *need {
                    Need::Guard(pointer) => Need::Guard(pointers.certain_allocation(pointer)),
                    other => other,
                };
                let is_repeat = [Need::Wake, kind].into_iter().any(|kind| {
                    let mut earlier = done.get(&(relative, kind)).into_iter().flatten();
                    earlier.any(|&earlier| shape.dominates(flow, earlier, event))
                });
                if !is_repeat {
                    // Each protector has a range of its own.
                    if !matches!(kind, Need::GuardRange(_)) {
                        done.entry((relative, kind)).or_default().push(event);
                    }
                    ancestors(relative).for_each(|index| _ = woken[index].insert(event));
                    let own = plan.retag.0;
                    match *need {
                        Need::Guard(pointer) => Marker::Guard.emit(&builder, &[own, pointer]),
                        Need::GuardAllocator => Marker::GuardAllocator.emit(&builder, &[own]),
                        Need::GuardRange(check) => {
                            let protected = self.all[index].retag;
                            let ranges = [
                                check.operand(0),
                                check.operand(1),
                                protected.pointer(),
                                protected.size(),
                            ];
                            Marker::GuardRange.emit(&builder, &[&[own], &ranges[..]].concat())
                        }
                        _ => Marker::Wake.emit(&builder, &[own]),
                    };
                }
            }
        }
        woken
    }
}

/// Notes what a later waking must know. Returns the number of writes among that.
fn emit_notes(flow: &Flow, plan: &Plan, woken: &HashSet<usize>) -> u64 {
    let mut writes = 0;
    for (event, need) in plan.needs.iter().filter(|(_, need)| !need.may_wake()) {
        let never_wakes = flow.walk_on(*event, true, |later| match later {
            _ if woken.contains(&later) => Step::Fail,
            _ if plan.asleep.contains(&later) => Step::Continue,
            _ => Step::Stop,
        });
        if never_wakes {
            continue;
        }
        let at = flow.events[*event].at;
        let builder = Builder::before(at);
        if *need == Need::NoteWrite {
            let index = builder.module.word(writes);
            Marker::Wrote.emit(&builder, &[plan.retag.0, index, at.operand(0), at.operand(1)]);
            writes += 1;
        } else {
            Marker::Released.emit(&builder, &[plan.retag.0]);
        }
    }
    writes
}
