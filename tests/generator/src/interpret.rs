//! Runs a program on the textbook model.
//!
//! Where rustc makes several unprotected retags of one kind in a row and uses only the last, one
//! stands for them: all would keep the same permissions.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::ControlFlow;

use bsan_textbook::Kind;

use crate::memory::{Location, Memory, Stop, Violation};
use crate::program::{
    Action, Address, Block, Condition, Label, Number, Program, Reference, Shape, Statement,
    Storage, Value, Variable,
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
    fn block(&mut self, block: &Block) -> Result<ControlFlow<()>, Stop> {
        let mut locals = Vec::new();
        let flow = self.statements(block, &mut locals)?;
        self.end_locals(&locals)?;
        Ok(flow)
    }

    fn end_locals(&mut self, locals: &[Location]) -> Result<(), Stop> {
        locals.iter().try_for_each(|&local| self.memory.free(local, Storage::Stack, 0))
    }

    fn statements(
        &mut self,
        block: &Block,
        locals: &mut Vec<Location>,
    ) -> Result<ControlFlow<()>, Stop> {
        for statement in block {
            self.label = statement.label;
            self.label.hash(&mut self.path);
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return Err(Stop::Unspecified);
            } else if self.statement(statement, locals)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }

    fn statement(
        &mut self,
        statement: &Statement,
        locals: &mut Vec<Location>,
    ) -> Result<ControlFlow<()>, Stop> {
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
                locals.extend((storage == Storage::Stack).then_some(at));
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
            Action::Call { function, ref arguments, result, .. } => {
                let returned = self.call(function, arguments)?;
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
                    if self.block(body)?.is_break() {
                        break;
                    }
                }
            }
            Action::Break(condition) if self.holds(condition) => return Ok(ControlFlow::Break(())),
            Action::Break(_) => {}
        }
        Ok(ControlFlow::Continue(()))
    }

    fn call(&mut self, function: usize, arguments: &[Value]) -> Result<Option<Location>, Stop> {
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

        let (outer_sum, mut locals) = (std::mem::take(&mut self.sum), Vec::new());
        _ = self.statements(&function.body, &mut locals)?;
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
        self.end_locals(&locals)?;
        self.memory.release(&protected);
        self.sum = if returned.is_some() { outer_sum } else { outer_sum ^ self.sum };
        Ok(returned)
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
            Value::Borrow(address, reference) => {
                let at = self.address(address)?;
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
