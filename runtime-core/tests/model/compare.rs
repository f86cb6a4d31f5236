//! Runs a script on both implementations.
//!
//! An operation that the textbook rejects, or that frees the allocation, is tried on a replay of the
//! trace so far and then left out. So one script yields many verdicts, and gets deep.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use bsan_abi::{Provenance, RetagInfo};
use bsan_core::testing::{self, Call, Harness};
use bsan_report::violation::Problem;
use bsan_textbook::{Access, Kind, Pointer, ROOT, Retag, Tag, Textbook, Ub};

use crate::script::{Cells, Collection, Script, Step, Via};

#[derive(Clone, Debug)]
enum Operation {
    Access(Pointer, Access, Range<usize>),
    Retag(Pointer, Retag, Tag),
    Release(Tag),
    Expose(Tag),
    Switch(usize),
    Elsewhere,
    GiveUp,
    Free(Pointer),
    Collect { live: Vec<Tag>, major: bool },
}

impl Operation {
    fn is_through_wildcard(&self) -> bool {
        use Operation::{Access, Free, Retag};
        matches!(
            self,
            Access(Pointer::Wildcard, ..) | Retag(Pointer::Wildcard, ..) | Free(Pointer::Wildcard)
        )
    }
}

struct Runtime {
    harness: Harness,
    /// By tag.
    words: Vec<Provenance>,
    calls: HashMap<Tag, Call>,
    /// In another allocation, a reference that has been invalidated, and the one that did it.
    bystanders: Vec<Provenance>,
}

/// The runtime never frees a layout, so each is made once.
fn layout(retag: &Retag) -> testing::Cells {
    type Layouts = HashMap<Vec<Range<usize>>, testing::Cells>;
    static LAYOUTS: LazyLock<Mutex<Layouts>> = LazyLock::new(Mutex::default);
    let start = retag.bytes.start;
    match retag.cells.as_deref() {
        None => testing::Cells::ALL,
        Some([only]) if *only == retag.bytes => testing::Cells::ALL,
        Some(cells) => {
            let ranges = cells.iter().map(|cell| cell.start - start..cell.end - start).collect();
            *LAYOUTS
                .lock()
                .unwrap()
                .entry(ranges)
                .or_insert_with_key(|ranges| testing::Cells::new(ranges))
        }
    }
}

fn flags(retag: &Retag) -> u64 {
    let when = |applies, flag| if applies { flag } else { 0 };
    when(retag.kind != Kind::Shared, RetagInfo::MUTABLE)
        | when(retag.kind == Kind::Box, RetagInfo::BOX)
        | when(retag.cells.is_none(), RetagInfo::FREEZE)
}

impl Runtime {
    fn new(size: usize) -> Self {
        let harness = Harness::new(size);
        Self { words: vec![harness.root()], calls: HashMap::new(), bystanders: Vec::new(), harness }
    }

    /// Sees that the last visit's verdicts have survived whatever came between, and leaves new ones.
    fn visit_elsewhere(&mut self) {
        const MUTABLE: u64 = RetagInfo::MUTABLE | RetagInfo::FREEZE;
        let harness = &mut self.harness;
        if let [slot, stale, valid] = self.bystanders[..] {
            assert!(matches!(*harness.read(stale, 0..8).unwrap_err(), Problem::Invalidated { .. }));
            harness.write(valid, 0..8).unwrap();
            harness.end_slot(slot).unwrap();
            assert_eq!(*harness.read(valid, 0..8).unwrap_err(), Problem::Dangling);
        }
        let slot = harness.begin_slot(8);
        let [stale, valid] =
            [(); 2].map(|()| harness.retag(slot, 0..8, MUTABLE, testing::Cells::ALL).unwrap());
        harness.write(valid, 4..8).unwrap();
        self.bystanders = vec![slot, stale, valid];
    }

    fn word(&self, pointer: Pointer) -> Provenance {
        match pointer {
            Pointer::Tagged(tag) => self.words[tag],
            Pointer::Wildcard => Provenance::WILDCARD,
        }
    }

    fn apply(&mut self, operation: &Operation) -> Result<(), Box<Problem>> {
        match operation {
            Operation::Access(via, Access::Read, bytes) => {
                self.harness.read(self.word(*via), bytes.clone())?
            }
            Operation::Access(via, Access::Write, bytes) => {
                self.harness.write(self.word(*via), bytes.clone())?
            }
            Operation::Retag(via, retag, tag) => {
                assert_eq!(*tag, self.words.len());
                let (parent, bytes) = (self.word(*via), retag.bytes.clone());
                if retag.protected {
                    let call =
                        self.harness.begin_call(parent, bytes, flags(retag), layout(retag))?;
                    self.words.push(call.argument);
                    self.calls.insert(*tag, call);
                } else {
                    self.words.push(self.harness.retag(
                        parent,
                        bytes,
                        flags(retag),
                        layout(retag),
                    )?);
                }
            }
            Operation::Release(tag) => self.harness.end_call(self.calls.remove(tag).unwrap()),
            Operation::Expose(tag) => self.harness.expose(self.words[*tag]),
            Operation::Switch(thread) => self.harness.switch_to(*thread),
            Operation::Elsewhere => self.visit_elsewhere(),
            Operation::GiveUp => self.harness.give_up_on_wildcards(),
            Operation::Free(via) => self.harness.free(self.word(*via))?,
            Operation::Collect { live, major } => {
                let live: Vec<_> = live
                    .iter()
                    .map(|tag| self.words[*tag])
                    .chain(self.bystanders.clone())
                    .collect();
                self.harness.collect(&live, *major);
            }
        }
        Ok(())
    }
}

fn apply(textbook: &mut Textbook, operation: &Operation) -> Result<(), Ub> {
    match operation {
        Operation::Access(via, access, bytes) => textbook.access(*via, *access, bytes.clone())?,
        Operation::Retag(via, retag, _) => _ = textbook.retag(*via, retag)?,
        Operation::Release(tag) => textbook.release(&[*tag]),
        Operation::Expose(tag) => textbook.expose(*tag),
        Operation::Free(via) => textbook.free(*via)?,
        Operation::Switch(_)
        | Operation::Elsewhere
        | Operation::GiveUp
        | Operation::Collect { .. } => {}
    }
    Ok(())
}

struct Comparison<'a> {
    script: &'a Script,
    textbook: Textbook,
    runtime: Runtime,
    trace: Vec<Operation>,
    live: Vec<Tag>,
    /// With their threads.
    protectors: Vec<(Tag, usize)>,
    thread: usize,
}

/// Fails with the trace that led to a disagreement.
pub fn run(script: &Script, collection: Collection) -> Result<(), String> {
    let mut comparison = Comparison {
        script,
        textbook: Textbook::new(script.size),
        runtime: Runtime::new(script.size),
        trace: vec![],
        live: vec![ROOT],
        protectors: vec![],
        thread: 0,
    };
    for (index, step) in script.steps.iter().enumerate() {
        comparison.step(step)?;
        let major = match (collection, step) {
            (Collection::Constant, _) => index % 3 == 0,
            (Collection::Scripted, Step::Collect { major }) => *major,
            _ => continue,
        };
        comparison.attempt(Operation::Collect { live: comparison.live.clone(), major })?;
    }
    Ok(())
}

fn index_back<T>(list: &[T], back: usize) -> usize {
    list.len() - 1 - back % list.len()
}

fn cell_ranges(script: &Script, cells: &Cells, bytes: &Range<usize>) -> Option<Vec<Range<usize>>> {
    match cells {
        Cells::None => None,
        Cells::All => Some(vec![bytes.clone()]),
        Cells::Between(offsets) => {
            let mut offsets: Vec<_> =
                offsets.iter().map(|at| script.offset(*at).clamp(bytes.start, bytes.end)).collect();
            offsets.sort();
            offsets.dedup();
            Some(offsets.chunks_exact(2).map(|pair| pair[0]..pair[1]).collect())
        }
    }
}

impl Comparison<'_> {
    fn pointer(&self, via: Via) -> Pointer {
        match via {
            Via::Live(back) => Pointer::Tagged(self.live[index_back(&self.live, back)]),
            Via::Wildcard => Pointer::Wildcard,
        }
    }

    fn forget(&mut self, back: usize) {
        let index = index_back(&self.live, back);
        if index != 0 {
            self.live.remove(index);
        }
    }

    fn step(&mut self, step: &Step) -> Result<(), String> {
        match step.clone() {
            Step::Access { via, access, bytes } => {
                self.attempt(Operation::Access(
                    self.pointer(via),
                    access,
                    self.script.range(bytes),
                ))?;
            }
            Step::Walk { via, access, bytes, pieces, skips } => {
                let bytes = self.script.range(bytes);
                let cut = |piece| bytes.start + bytes.len() * piece / pieces;
                for piece in 0..pieces {
                    let (start, end) = (cut(piece), cut(piece + 1));
                    let end = if skips { end.min(start + 8) } else { end };
                    self.attempt(Operation::Access(self.pointer(via), access, start..end))?;
                }
            }
            Step::Retag { via, kind, protected, bytes, cells, replaces } => {
                let bytes = self.script.range(bytes);
                let retag = Retag {
                    kind,
                    protected,
                    cells: cell_ranges(self.script, &cells, &bytes),
                    bytes,
                };
                let replaced = match via {
                    Via::Live(back) if replaces => index_back(&self.live, back),
                    _ => 0,
                };
                if self.retag(self.pointer(via), retag)?.is_some() && replaced != 0 {
                    self.live.remove(replaced);
                }
            }
            Step::Release(back) if !self.protectors.is_empty() => {
                let (_, thread) = self.protectors[index_back(&self.protectors, back)];
                let innermost = self.protectors.iter().rposition(|(_, it)| *it == thread);
                let (tag, _) = self.protectors.remove(innermost.unwrap());
                self.attempt(Operation::Release(tag))?;
            }
            Step::Switch(thread) => {
                self.thread = thread;
                self.attempt(Operation::Switch(thread))?;
            }
            Step::Elsewhere => _ = self.attempt(Operation::Elsewhere)?,
            Step::Again { back, times } => self.again(back, times)?,
            Step::Forget(back) => self.forget(back),
            // The textbook lets a later exposure justify an earlier cast, which no program may rely
            // on. Once it has given up, the runtime does not.
            Step::Expose(_) if !self.runtime.harness.is_exact() => {}
            Step::Expose(back) => {
                self.attempt(Operation::Expose(self.live[index_back(&self.live, back)]))?;
            }
            Step::GiveUp => _ = self.attempt(Operation::GiveUp)?,
            Step::Free(via) => _ = self.attempt(Operation::Free(self.pointer(via)))?,
            Step::Release(_) | Step::Collect { .. } => {}
        }
        Ok(())
    }

    fn again(&mut self, back: usize, times: usize) -> Result<(), String> {
        let is_repeatable = |operation: &&Operation| match operation {
            Operation::Access(Pointer::Tagged(via), ..)
            | Operation::Retag(Pointer::Tagged(via), ..) => self.live.contains(via),
            Operation::Access(..) | Operation::Retag(..) => true,
            _ => false,
        };
        match self.trace.iter().rev().filter(is_repeatable).cycle().nth(back).cloned() {
            Some(Operation::Retag(parent, retag, _)) => {
                for turns_left in (0..times).rev() {
                    let Some(tag) = self.retag(parent, retag.clone())? else { break };
                    if turns_left > 0 {
                        self.live.pop();
                        if self.protectors.pop_if(|(newest, _)| *newest == tag).is_some() {
                            self.attempt(Operation::Release(tag))?;
                        }
                    }
                }
            }
            Some(access) => {
                (0..times.min(2)).try_for_each(|_| self.attempt(access.clone()).map(drop))?
            }
            None => {}
        }
        Ok(())
    }

    /// The new tag, if the retag became part of the trace.
    fn retag(&mut self, parent: Pointer, retag: Retag) -> Result<Option<Tag>, String> {
        let (tag, protected) = (self.runtime.words.len(), retag.protected);
        // The runtime leaves an empty reference a wildcard.
        let makes_no_node = parent == Pointer::Wildcard && retag.bytes.is_empty();
        if makes_no_node || !self.attempt(Operation::Retag(parent, retag, tag))? {
            return Ok(None);
        }
        // The runtime may let one node stand for two references, and then exposing one exposes both.
        let words = &self.runtime.words;
        let is_same =
            |older: &Tag| words[*older] == words[tag] && words[tag] != Provenance::WILDCARD;
        let stand_in = (0..tag).find(is_same).filter(|_| self.script.has_wildcards);
        self.live.push(stand_in.unwrap_or(tag));
        self.protectors.extend(protected.then_some((tag, self.thread)));
        Ok(Some(tag))
    }

    /// Returns whether the operation became part of the trace.
    fn attempt(&mut self, operation: Operation) -> Result<bool, String> {
        let mut after = self.textbook.clone();
        let expected = apply(&mut after, &operation);
        if expected.is_ok() && !matches!(operation, Operation::Free(_)) {
            let found = self.runtime.apply(&operation);
            self.judge(&self.runtime, &operation, expected, found)?;
            self.textbook = after;
            self.trace.push(operation);
            return Ok(true);
        }
        let mut replay = Runtime::new(self.script.size);
        self.trace
            .iter()
            .for_each(|earlier| replay.apply(earlier).expect("it passed the first time"));
        let found = replay.apply(&operation);
        self.judge(&replay, &operation, expected, found)?;
        if expected.is_ok() {
            for &tag in
                self.live.iter().filter(|&&tag| self.runtime.words[tag] != Provenance::WILDCARD)
            {
                let late = Operation::Access(Pointer::Tagged(tag), Access::Read, 0..1);
                let found = replay.apply(&late);
                self.judge(&replay, &late, apply(&mut after, &late), found)?;
            }
        }
        Ok(false)
    }

    fn judge(
        &self,
        runtime: &Runtime,
        operation: &Operation,
        expected: Result<(), Ub>,
        found: Result<(), Box<Problem>>,
    ) -> Result<(), String> {
        let agrees = match (expected, found.as_ref().map_err(|problem| &**problem)) {
            (Ok(()), found) => found.is_ok(),
            // Only the addresses of other blocks and the program's debug information could tell.
            (Err(ub), _)
                if operation.is_through_wildcard()
                    && (!runtime.harness.is_exposed() || matches!(ub, Ub::OutOfBounds)) =>
            {
                true
            }
            (Err(_), Ok(())) => !runtime.harness.is_exact(),
            (Err(Ub::Dangling), Err(problem)) => *problem == Problem::Dangling,
            (Err(Ub::OutOfBounds), Err(problem)) => {
                matches!(problem, Problem::OutOfBounds | Problem::NotExposed { .. })
            }
            (Err(_), Err(problem)) => !matches!(problem, Problem::Dangling | Problem::OutOfBounds),
        };
        let wrong_cache = runtime.harness.wrong_cache();
        if agrees && wrong_cache.is_none() {
            return Ok(());
        }
        let steps: String =
            self.trace.iter().chain([operation]).map(|step| format!("  {step:?}\n")).collect();
        let fault = match wrong_cache {
            Some(claim) if agrees => format!("{claim} is wrong"),
            _ => format!("the textbook says {expected:?} and the runtime {found:?}"),
        };
        Err(format!("on {} bytes, after\n{steps}{fault}", self.script.size))
    }
}
