//! Runs a program on the textbook model.
//!
//! Where rustc makes several unprotected retags of one kind in a row and uses only the last, one
//! stands for them: all would keep the same permissions.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use bsan_textbook::Kind;

use crate::memory::{Location, Memory, Stop, Violation};
use crate::program::{
    Action, Address, Block, Condition, Form, Label, Manner, Number, Program, Reference, Route,
    Shape, Statement, Storage, Value, Variable,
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
}

pub fn run(program: &Program, input: usize) -> Run {
    let mut machine = Machine {
        program,
        input,
        memory: Memory::default(),
        bindings: vec![Binding::Counter(0); program.variables.len()],
        holders: Vec::new(),
        statics: HashMap::new(),
        sum: 0,
        label: 0,
        steps: 0,
        path: DefaultHasher::new(),
    };
    let verdict = match machine.block(&program.functions[0].body) {
        Ok(Flow::Unwind) => Verdict::Unspecified,
        Ok(_) => Verdict::Correct(machine.sum),
        Err(Stop::Violation(violation)) => Verdict::Faulty(violation, machine.label),
        Err(Stop::Unspecified) => Verdict::Unspecified,
    };
    Run { verdict, path: machine.path.finish() }
}

#[derive(Clone, Copy)]
enum Binding {
    Pointer(Location),
    /// An index into `Machine::holders`.
    Holder(usize),
    Counter(isize),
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
    holders: Vec<Location>,
    statics: HashMap<Variable, Location>,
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
                cleanups.extend((storage == Storage::Stack).then_some(Cleanup::Local(at)));
                self.bindings[variable] = Binding::Pointer(at);
            }
            Action::Let(variable, value) => self.bindings[variable] = self.binding(value)?,
            Action::Hold { holder, value, .. } => {
                let at = self.value(value)?;
                self.bindings[holder] = Binding::Holder(self.holders.len());
                self.holders.push(at);
            }
            Action::Assign(variable, value) => {
                let at = self.value(value)?;
                match self.bindings[variable] {
                    Binding::Holder(holder) => self.holders[holder] = at,
                    _ => self.bindings[variable] = Binding::Pointer(at),
                }
            }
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
                let values = self.memory.read(from, self.number(words) as usize)?;
                self.memory.write(to, &values)?;
            }
            Action::Free { address, storage, words } => {
                let mut at = self.address(address)?;
                if storage == Storage::Box {
                    at =
                        self.retag(at, Reference { kind: Kind::Box, shape: Shape::Array(words) })?;
                }
                self.memory.free(at, storage, words)?;
            }
            Action::Call { function, ref arguments, result, manner } => {
                let (flow, returned) = self.call(function, arguments)?;
                if flow == Flow::Unwind && manner != Manner::Caught {
                    return Ok(flow);
                }
                self.label = statement.label;
                if let Some((variable, mut at)) = result.zip(returned) {
                    if let Some(reference) = self.program.variables[variable].reference() {
                        at = self.retag(at, reference)?;
                    }
                    self.bindings[variable] = Binding::Pointer(at);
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
            Action::Panic(condition) if self.holds(condition) => return Ok(Flow::Unwind),
            Action::Break(_) | Action::Panic(_) => {}
            Action::Guard(address) => {
                cleanups.push(Cleanup::Guard(statement.label, self.address(address)?));
            }
        }
        Ok(Flow::Next)
    }

    fn call(
        &mut self,
        function: usize,
        arguments: &[Value],
    ) -> Result<(Flow, Option<Location>), Stop> {
        let function = &self.program.functions[function];
        let arguments: Result<Vec<_>, _> = arguments.iter().map(|&v| self.binding(v)).collect();
        let (mut protected, mut boxes) = (Vec::new(), Vec::new());
        for (&parameter, mut binding) in function.parameters.iter().zip(arguments?) {
            self.label = function.entry;
            let reference = self.program.variables[parameter].reference();
            if let (Some(reference), Binding::Pointer(at)) = (reference, &mut binding) {
                *at = self.retag_as(*at, reference, true)?;
                protected.push(*at);
                boxes.extend((reference.kind == Kind::Box).then_some((*at, reference)));
            }
            self.bindings[parameter] = binding;
        }

        let (outer_sum, mut cleanups) = (std::mem::take(&mut self.sum), Vec::new());
        if self.statements(&function.body, &mut cleanups)? == Flow::Unwind {
            // It would abort, or drop the boxes at a line that has no label.
            if matches!(function.form, Form::C | Form::Callback) || !boxes.is_empty() {
                return Err(Stop::Unspecified);
            }
            self.clean_up(cleanups)?;
            self.memory.release(&protected);
            self.sum = outer_sum;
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
            Some((_, value)) => Some(self.value(value)?),
            None => None,
        };
        self.clean_up(cleanups)?;
        self.memory.release(&protected);
        self.sum = if returned.is_some() { outer_sum } else { outer_sum ^ self.sum };
        Ok((Flow::Next, returned))
    }

    fn binding(&mut self, value: Value) -> Result<Binding, Stop> {
        match value {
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
            Value::Wildcard(address) => {
                let at = self.address(address)?;
                self.memory.cast(at)
            }
            Value::Holder(_) => unreachable!("a holder is only ever an argument"),
        }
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
        let base = match self.bindings[address.base] {
            Binding::Pointer(at) => at,
            Binding::Holder(holder) => self.holders[holder],
            Binding::Counter(_) => unreachable!("a counter is no pointer"),
        };
        let by = self.number(address.offset);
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
