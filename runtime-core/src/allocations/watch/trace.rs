//! Keeps the latest steps in the life of each traced allocation, until a report asks for them.

use std::collections::{BTreeMap, VecDeque};

use bsan_abi::Provenance;

use super::Operation;
use super::line::Places;
use crate::model::describe::describe;
use crate::store::{Id, State, Tree};
use crate::sys::lock::Lock;
use bsan_report::details::{Step, Trace};
use bsan_report::options;
use bsan_report::options::Traced;

/// For each allocation.
const MAX_STEPS: usize = 1000;

/// Entries go by a node's place in the table, so they are reused with it and need no collecting.
pub struct Traces {
    places: Places,
    logs: BTreeMap<u32, Log>,
    numbers: BTreeMap<u32, (Provenance, u64)>,
}

struct Log {
    root: Provenance,
    references: u64,
    dropped: u64,
    steps: VecDeque<Step>,
}

/// It is locked after a tree, never before.
pub static TRACES: Lock<Traces> =
    Lock::new(Traces { places: Places::new(), logs: BTreeMap::new(), numbers: BTreeMap::new() });

impl Traces {
    fn log(&mut self, root: Id) -> Option<&mut Log> {
        self.logs.get_mut(&root.0).filter(|log| log.root == root.tag())
    }

    fn number(&self, node: Id) -> Option<u64> {
        let (tag, number) = self.numbers.get(&node.0)?;
        (*tag == node.tag()).then_some(*number)
    }
}

/// Returns whether the new allocation is traced.
pub(super) fn begin(tree: &Tree) -> bool {
    let (mut traces, root) = (TRACES.lock(), tree.root);
    let is_traced = match &options::get().trace {
        Traced::Nothing => false,
        Traced::Everything => true,
        Traced::MadeAt(line) => traces.places.is_on(root.made.get(), line),
    };
    if is_traced {
        let log = Log { root: root.tag(), references: 0, dropped: 0, steps: VecDeque::new() };
        traces.logs.insert(root.0, log);
        traces.numbers.insert(root.0, (root.tag(), 0));
    }
    is_traced
}

pub(super) fn record(tree: &Tree, operation: &Operation) {
    let mut traces = TRACES.lock();
    let via = operation.via.and_then(|via| traces.number(via));
    let Some(log) = traces.log(tree.root) else { return };
    log.references += u64::from(operation.made.is_some());
    let number = log.references;
    log.push(Step {
        event: operation.event,
        via,
        bytes: operation.bytes.clone(),
        made: operation.made.map(|node| (number, describe(tree, node))),
        count: 1,
        // SAFETY: `gettid` has no preconditions.
        thread: unsafe { libc::gettid() },
    });
    traces.numbers.extend(operation.made.map(|node| (node.0, (node.tag(), number))));
}

impl Log {
    /// A loop over neighbouring bytes is one step.
    fn push(&mut self, step: Step) {
        if let Some(last) = self.steps.back_mut()
            && (last.event, last.via, last.thread) == (step.event, step.via, step.thread)
            && (last.made.is_none() && step.made.is_none())
            && (last.bytes.start <= step.bytes.end && step.bytes.start <= last.bytes.end)
        {
            last.bytes = last.bytes.start.min(step.bytes.start)..last.bytes.end.max(step.bytes.end);
            last.count += 1;
            return;
        }
        if self.steps.len() == MAX_STEPS {
            self.steps.pop_front();
            self.dropped += 1;
        }
        self.steps.push_back(step);
    }
}

/// What the trace calls a node, if its allocation is traced.
pub fn number(tree: &Tree, node: Id) -> Option<u64> {
    tree.has(State::WATCHED).then(|| TRACES.lock().number(node))?
}

pub fn trace_of(tree: &Tree) -> Option<Trace> {
    let mut traces = tree.has(State::WATCHED).then(|| TRACES.lock())?;
    let log = traces.log(tree.root)?;
    Some(Trace { dropped: log.dropped, steps: log.steps.iter().cloned().collect() })
}
