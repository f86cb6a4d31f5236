//! Runs a program on the textbook model.
//!
//! Where rustc makes several unprotected retags of one kind in a row and uses only the last, one
//! stands for them: all would keep the same permissions.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem;

use bsan_textbook::Kind;

use crate::memory::{Location, Memory, Stop, Violation};
use crate::program::{
    Action, Address, Block, Cast, Condition, Expected, Form, Label, Nowhere, Number, Program,
    Reference, Route, Shape, Statement, Storage, Type, Value, Variable,
};

/// Nested loops and calls could otherwise take long.
const MAX_STEPS: usize = 300;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// With the entry's sum.
    Correct(u64),
    Faulty(Violation, Label),
    Unspecified,
}

impl Verdict {
    pub fn violation(self) -> Option<Violation> {
        match self {
            Self::Faulty(violation, _) => Some(violation),
            _ => None,
        }
    }
}

pub struct Run {
    pub verdict: Verdict,
    /// Equal for inputs that run the same statements on the same pointers.
    pub path: u64,
    /// Whether the fault is at a word that the same pointer wrote before.
    pub is_lost_permission: bool,
}

pub fn run(program: &Program, input: usize) -> Run {
    let mut machine = Machine {
        program,
        input,
        memory: Memory::new(),
        bindings: vec![Binding::Counter(0); program.variables.len()],
        holders: Vec::new(),
        statics: HashMap::new(),
        in_library: false,
        sum: 0,
        label: 0,
        steps: 0,
        path: DefaultHasher::new(),
    };
    for &slot in &program.slots {
        machine.bindings[slot] = Binding::Holder(machine.holders.len());
        machine.holders.push(Holder { held: Location::nowhere(Nowhere::Null), is_shared: true });
    }
    let verdict = match machine.block(&program.functions[0].body) {
        Ok(Flow::Unwind) => Verdict::Unspecified,
        Ok(_) => Verdict::Correct(machine.sum),
        Err(Stop::Violation(violation)) => Verdict::Faulty(violation, machine.label),
        Err(Stop::Unspecified) => Verdict::Unspecified,
    };
    Run {
        verdict,
        path: machine.path.finish(),
        is_lost_permission: machine.memory.has_lost_permission,
    }
}

#[derive(Clone, Copy)]
enum Binding {
    Pointer(Location),
    /// An index into `Machine::holders`.
    Holder(usize),
    /// Only its address counts.
    Handle(Location),
    Counter(isize),
}

struct Holder {
    held: Location,
    /// Whether unchecked code knows the place.
    is_shared: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Next,
    Break,
    Unwind,
}

/// What the end of a block must do.
enum Cleanup {
    Local(Location),
    Guard(Label, Location),
}

struct Machine<'a> {
    program: &'a Program,
    input: usize,
    memory: Memory,
    /// Nothing recurses, so each variable needs one.
    bindings: Vec<Binding>,
    holders: Vec<Holder>,
    statics: HashMap<Variable, Location>,
    /// Whether the running function is unchecked.
    in_library: bool,
    sum: u64,
    label: Label,
    steps: usize,
    path: DefaultHasher,
}

impl Machine<'_> {
    fn block(&mut self, block: &Block) -> Result<Flow, Stop> {
        let mut cleanups = Vec::new();
        let flow = self.statements(block, &mut cleanups)?;
        self.clean_up(cleanups)?;
        Ok(flow)
    }

    fn clean_up(&mut self, cleanups: Vec<Cleanup>) -> Result<(), Stop> {
        cleanups.into_iter().rev().try_for_each(|cleanup| match cleanup {
            Cleanup::Local(local) => self.memory.free(local, Storage::Stack, 0),
            Cleanup::Guard(label, at) => {
                self.label = label;
                self.memory.write(at, &[self.program.constant(label)])
            }
        })
    }

    fn statements(&mut self, block: &Block, cleanups: &mut Vec<Cleanup>) -> Result<Flow, Stop> {
        for statement in block {
            self.label = statement.label;
            self.label.hash(&mut self.path);
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(Stop::Unspecified);
            }
            match self.statement(statement, cleanups)? {
                Flow::Next => {}
                flow => return Ok(flow),
            }
        }
        Ok(Flow::Next)
    }

    fn statement(
        &mut self,
        statement: &Statement,
        cleanups: &mut Vec<Cleanup>,
    ) -> Result<Flow, Stop> {
        let constant = self.program.constant(statement.label);
        match statement.action {
            Action::Allocate { variable, storage, words } => {
                let fill =
                    if matches!(storage, Storage::Malloc | Storage::Global) { 0 } else { constant };
                let mut allocate = || self.memory.allocate(storage, vec![fill; words]);
                let at = match storage {
                    Storage::Static => *self.statics.entry(variable).or_insert_with(allocate),
                    _ => allocate(),
                };
                if self.in_library && storage.is_heap() {
                    self.memory.doubt_dead_blocks();
                }
                cleanups.extend((storage == Storage::Stack).then_some(Cleanup::Local(at)));
                self.bindings[variable] = Binding::Pointer(at);
            }
            Action::Let(variable, value) => self.bindings[variable] = self.binding(value)?,
            Action::Hold { holder, value, storage } => {
                let held = self.value(value)?;
                if storage.is_heap() {
                    self.memory.stir_heap();
                    if self.in_library {
                        self.memory.doubt_dead_blocks();
                    }
                }
                self.bindings[holder] = Binding::Holder(self.holders.len());
                self.holders.push(Holder { held, is_shared: self.in_library });
            }
            Action::Assign(variable, value) => match self.bindings[variable] {
                Binding::Holder(holder) => {
                    let held = self.value(value)?;
                    if self.holders[holder].is_shared && !self.in_library {
                        self.memory.lend(held);
                    }
                    self.holders[holder].held = held;
                }
                _ => self.bindings[variable] = self.binding(value)?,
            },
            Action::Read(address) => {
                let at = self.address(address)?;
                self.sum ^= self.memory.read(at, 1)?[0];
            }
            Action::Write(address) => {
                let at = self.address(address)?;
                self.memory.write(at, &[self.sum ^ constant])?;
            }
            Action::Copy { from, to, words } => {
                let (from, to) = (self.address(from)?, self.address(to)?);
                if from.is_null() || to.is_null() {
                    return Err(Stop::Unspecified);
                }
                let values = self.memory.read(from, self.number(words) as usize)?;
                self.memory.write(to, &values)?;
            }
            Action::Fill(address, words) => {
                let at = self.address(address)?;
                if at.is_null() {
                    return Err(Stop::Unspecified);
                }
                let word = u64::from_ne_bytes([constant as u8; 8]) >> (64 - self.program.word_bits);
                self.memory.write(at, &vec![word; self.number(words) as usize])?;
            }
            Action::Exchange(address, expected) => {
                // The reference to the atomic is all cells, so it allows what its parent does.
                let at = self.address(address)?;
                let old = self.memory.read(at, 1)?[0];
                if expected == Expected::Loaded || old == 0 {
                    self.memory.write(at, &[self.sum ^ constant])?;
                }
                self.sum ^= old;
            }
            Action::Contest(address) => {
                // Whatever the threads do follows this write, through the same pointer.
                let at = self.address(address)?;
                self.memory.write(at, &[0])?;
                self.memory.stir_heap();
                // Their many accesses may use up what bsan spends on a protector or on wildcards.
                self.memory.excuses.pardon(at.allocation);
            }
            Action::Inspect(address, _) => _ = self.integer(address, Cast::Exposing)?,
            Action::Free { address, storage, words } => {
                let mut at = self.address(address)?;
                if storage == Storage::Box {
                    at =
                        self.retag(at, Reference { kind: Kind::Box, shape: Shape::Array(words) })?;
                }
                self.memory.free(at, storage, words)?;
            }
            Action::Call { function, ref arguments, result, manner } => {
                if manner.catches() {
                    self.memory.stir_heap();
                }
                let (flow, returned) = self.call(function, arguments)?;
                if flow == Flow::Unwind && !manner.catches() {
                    return Ok(flow);
                }
                self.label = statement.label;
                if let Some((variable, mut binding)) = result.zip(returned) {
                    let reference = self.program.variables[variable].reference();
                    if let (Some(reference), Binding::Pointer(at)) = (reference, &mut binding) {
                        *at = self.retag(*at, reference)?;
                    }
                    self.bindings[variable] = binding;
                }
            }
            Action::If(condition, ref then, ref otherwise) => {
                return self.block(if self.holds(condition) { then } else { otherwise });
            }
            Action::Loop { counter, turns, ref body } => {
                for turn in 0..self.number(turns) {
                    self.bindings[counter] = Binding::Counter(turn);
                    match self.block(body)? {
                        Flow::Next => {}
                        Flow::Break => break,
                        Flow::Unwind => return Ok(Flow::Unwind),
                    }
                }
            }
            Action::Break(condition) if self.holds(condition) => return Ok(Flow::Break),
            Action::Panic { condition, .. } if condition.is_none_or(|test| self.holds(test)) => {
                self.memory.stir_heap();
                return Ok(Flow::Unwind);
            }
            Action::Break(_) | Action::Panic { .. } => {}
            Action::Guard { address, .. } => {
                cleanups.push(Cleanup::Guard(statement.label, self.address(address)?));
            }
        }
        Ok(Flow::Next)
    }

    fn call(
        &mut self,
        function: usize,
        arguments: &[Value],
    ) -> Result<(Flow, Option<Binding>), Stop> {
        let function = &self.program.functions[function];
        let arguments: Result<Vec<_>, _> = arguments.iter().map(|&v| self.binding(v)).collect();
        let (mut protected, mut boxes) = (Vec::new(), Vec::new());
        let from_library = mem::replace(&mut self.in_library, function.form == Form::Unchecked);
        if self.in_library {
            self.memory.excuses.note_unchecked_call();
        }
        for (&parameter, mut binding) in function.parameters.iter().zip(arguments?) {
            self.label = function.entry;
            if self.in_library && !from_library {
                self.hand_over(binding, self.program.variables[parameter]);
            }
            let reference = self.program.variables[parameter].reference();
            if let (Some(reference), Binding::Pointer(at)) = (reference, &mut binding) {
                *at = self.retag_as(*at, reference, true)?;
                protected.push(*at);
                boxes.extend((reference.kind == Kind::Box).then_some((*at, reference)));
            }
            self.bindings[parameter] = binding;
        }

        let (outer_sum, mut cleanups) = (mem::take(&mut self.sum), Vec::new());
        if self.statements(&function.body, &mut cleanups)? == Flow::Unwind {
            // It would abort, or drop the boxes at a line that has no label.
            let aborts = function.form.has_c_abi() && !self.program.unwinds_through_c;
            if aborts || function.form == Form::C || !boxes.is_empty() {
                return Err(Stop::Unspecified);
            }
            self.clean_up(cleanups)?;
            self.memory.release(&protected);
            (self.sum, self.in_library) = (outer_sum, from_library);
            return Ok((Flow::Unwind, None));
        }
        self.label = function.exit;
        for (at, reference) in boxes {
            let moved = self.retag(at, reference)?;
            if function.drops_boxes {
                self.memory.free(moved, Storage::Box, reference.shape.least_words())?;
            }
        }
        let returned = match function.result {
            Some((ty, value)) => {
                let binding = self.binding(value)?;
                if from_library && !self.in_library {
                    self.hand_over(binding, ty);
                }
                Some(binding)
            }
            None => None,
        };
        self.in_library = from_library;
        self.clean_up(cleanups)?;
        self.memory.release(&protected);
        self.sum = if returned.is_some() { outer_sum } else { outer_sum ^ self.sum };
        Ok((Flow::Next, returned))
    }

    /// Checked code passes or returns a value to unchecked code.
    fn hand_over(&mut self, binding: Binding, ty: Type) {
        match binding {
            Binding::Pointer(at) if matches!(ty, Type::Record { .. }) => self.memory.lend(at),
            Binding::Pointer(at) => self.memory.give(at),
            Binding::Holder(holder) => {
                let holder = &mut self.holders[holder];
                // The holder's own address may have come from unchecked code.
                if mem::replace(&mut holder.is_shared, true) {
                    self.memory.excuses.note_blind_call();
                }
                self.memory.lend(holder.held);
                self.memory.doubt_dead_blocks();
            }
            // An integer gives its block away just as a pointer does.
            Binding::Handle(_) => self.memory.doubt_dead_blocks(),
            Binding::Counter(_) => {}
        }
    }

    fn binding(&mut self, value: Value) -> Result<Binding, Stop> {
        match value {
            _ if let Some(handle) = self.program.copied_handle(value) => Ok(self.bindings[handle]),
            Value::Integer(address, cast) => self.integer(address, cast).map(Binding::Handle),
            Value::Holder(holder) => Ok(self.bindings[holder]),
            _ => self.value(value).map(Binding::Pointer),
        }
    }

    fn value(&mut self, value: Value) -> Result<Location, Stop> {
        match value {
            Value::Address(address) => self.address(address),
            Value::Borrow(address, reference, route) => {
                let mut at = self.address(address)?;
                if route == Route::Library {
                    at = self.retag_as(at, reference, true)?;
                    self.memory.release(&[at]);
                }
                self.retag(at, reference)
            }
            Value::Wildcard(address, cast) => {
                let at = self.integer(address, cast)?;
                if cast == Cast::Strict {
                    self.memory.doubt_if_static(at);
                }
                let wildcard = self.memory.wildcard(at)?;
                Ok(self.as_seen(wildcard))
            }
            Value::Holder(_) | Value::Integer(..) => unreachable!("it is no pointer to words"),
        }
    }

    fn integer(&mut self, address: Address, cast: Cast) -> Result<Location, Stop> {
        let at = self.address(address)?;
        if cast == Cast::Exposing {
            self.memory.expose(at)?;
        }
        Ok(at)
    }

    /// bsan knows nothing of a pointer that unchecked code has computed.
    fn as_seen(&self, at: Location) -> Location {
        if self.in_library { at.unknown() } else { at }
    }

    fn retag(&mut self, at: Location, reference: Reference) -> Result<Location, Stop> {
        self.retag_as(at, reference, false)
    }

    fn retag_as(&mut self, at: Location, to: Reference, protected: bool) -> Result<Location, Stop> {
        let words = self.number(to.shape.words()) as usize;
        words.hash(&mut self.path);
        self.memory.retag(at, (to.kind, to.shape), words, protected)
    }

    fn address(&mut self, address: Address) -> Result<Location, Stop> {
        if let Some((_, nowhere)) = address.absent.filter(|&(test, _)| self.holds(test)) {
            (nowhere as usize).hash(&mut self.path);
            return Ok(Location::nowhere(nowhere));
        }
        let base = match self.bindings[address.base] {
            Binding::Pointer(at) => at,
            Binding::Handle(at) => {
                self.memory.doubt_if_static(at);
                self.memory.wildcard(at)?
            }
            Binding::Holder(holder) => match self.holders[holder] {
                Holder { held, is_shared: true } => held.unknown(),
                Holder { held, is_shared: false } => held,
            },
            Binding::Counter(_) => unreachable!("a counter is no pointer"),
        };
        let (base, by) = (self.as_seen(base), self.number(address.offset));
        let at = if address.wraps { base.moved(by) } else { self.memory.advance(base, by)? };
        at.hash(&mut self.path);
        Ok(at)
    }

    fn number(&self, number: Number) -> isize {
        match number {
            Number::Constant(value) => value,
            Number::Bit { bit, least } => least + (self.input >> bit & 1) as isize,
            Number::Counter(counter) => match self.bindings[counter] {
                Binding::Counter(turn) => turn,
                _ => unreachable!("a pointer is no counter"),
            },
        }
    }

    fn holds(&self, condition: Condition) -> bool {
        match condition {
            Condition::InputIs(input) => self.input == input,
            Condition::Equal(number, value) => self.number(number) == value,
        }
    }
}
