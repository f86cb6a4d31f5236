//! Proposes random statements that fit a place in a program, with no thought for their verdict.

mod calls;
mod openings;
mod repeats;
mod values;

use fastrand::Rng;

use crate::features::{Features, LARGE_WORDS};
use crate::program::{
    Action, Address, Block, Cast, Expected, Form, Inspection, Label, MAX_TURNS, Number, Program,
    Shape, Statement, Storage, Type, Value, Variable,
};

/// A place between two statements.
#[derive(Clone)]
pub struct Place {
    pub function: usize,
    /// For each block around it, the index of the statement and of its block.
    pub path: Vec<(usize, usize)>,
    pub index: usize,
    /// Those in scope, oldest first.
    pub variables: Vec<Variable>,
}

impl Place {
    pub fn start_of(program: &Program, function: usize) -> Self {
        Self { function, path: vec![], index: 0, variables: program.outermost_scope(function) }
    }
}

pub struct Proposer<'a> {
    pub rng: &'a mut Rng,
    pub features: Features,
    /// It gains the variables and functions that the statement needs.
    pub program: &'a mut Program,
    pub next_label: &'a mut Label,
    pub place: Place,
}

impl Proposer<'_> {
    pub fn statement(&mut self) -> Option<Statement> {
        let features = self.features;
        let in_loop = !self.variables(|ty| ty == Type::Counter).is_empty();
        let in_rust_helper = self.place.function != 0 && !self.in_c();
        let is_shallow = self.place.path.len() < 2;
        type Propose<'a> = fn(&mut Proposer<'a>) -> Option<Action>;
        let recycles = features.heap && features.handles && !features.library_handles;
        let has_ranges = features.large || features.absences;
        let has_holders = !self.variables(|ty| ty == Type::Holder).is_empty();
        let choices: [(bool, u32, Propose); _] = [
            (!features.few_blocks, 3, Self::allocate),
            (true, 18, Self::define),
            (true, 14, Self::access_again),
            (true, 12, |this| Some(Action::Read(this.address()?))),
            (true, 16, |this| Some(Action::Write(this.address()?))),
            (true, if features.many_calls { 30 } else { 12 }, Self::call),
            (features.heap, 12, Self::free),
            (features.holders, 4, Self::hold),
            (features.assignments || has_holders, 8, Self::assign),
            (features.unchecked && has_holders, 12, Self::store),
            (features.copies, 3, Self::copy),
            (features.branches && is_shallow, 4, Self::branch),
            (features.escapes && is_shallow, 6, Self::escape),
            (features.loops && is_shallow, 3, Self::repeat),
            (features.panics && in_rust_helper, 8, |this| Some(this.panic(true))),
            (features.panics && in_rust_helper && is_shallow, 10, Self::fail),
            (features.guards && !self.in_c(), if features.panics { 14 } else { 6 }, Self::guard),
            (features.copies || has_ranges, if has_ranges { 30 } else { 2 }, Self::fill),
            (features.atomics, 8, Self::exchange),
            (features.contests && !self.in_c(), 2, |this| Some(Action::Contest(this.address()?))),
            (features.inspections, 8, Self::inspect),
            (recycles && is_shallow && !in_loop, 6, Self::recycle),
            (in_loop, 2, |this| Some(Action::Break(this.condition()))),
        ];
        // What the library does to memory is not seen, so it mostly passes pointers about.
        let errands: [(bool, u32, Propose); _] =
            [(true, 3, Self::call), (has_holders, 3, Self::store), (true, 1, Self::define)];
        let runs_errand = self.form() == Form::Unchecked && self.chance(65);
        let propose = self.weighted(if runs_errand { &errands } else { &choices })?;
        let action = propose(self)?;
        Some(self.labelled(action))
    }

    pub fn labelled(&mut self, action: Action) -> Statement {
        Statement { label: self.label(), action }
    }

    pub fn allocate(&mut self) -> Option<Action> {
        let (features, in_rust) = (self.features, !self.in_c());
        let storage = self.weighted(&[
            (true, 5, Storage::Stack),
            (features.statics, 3, Storage::Static),
            (features.heap, 3, Storage::Malloc),
            (features.heap && in_rust, 3, Storage::Global),
            (features.heap && in_rust, 2, Storage::Box),
        ])?;
        let words = self.weighted(&[
            (true, 3, 1),
            (true, 5, 2),
            (true, 2, 3),
            (true, 3, 4),
            (true, 1, 10),
            (features.large, 300, LARGE_WORDS),
            (features.few_blocks, 8, 4),
        ])?;
        let has_cells = features.cells && storage == Storage::Stack;
        let shape = self.weighted(&[
            (true, 1, Shape::Array(words)),
            (in_rust && words == 1, 3, Shape::Word),
            (in_rust && words == 2, 2, Shape::Pair),
            (in_rust && words == 1 && has_cells, 3, Shape::Cell),
            (in_rust && words == 2 && has_cells, 2, Shape::Mixed),
        ])?;
        let is_named = matches!(storage, Storage::Stack | Storage::Static);
        let variable = self.declare(if is_named { Type::Data(shape) } else { Type::Raw });
        Some(Action::Allocate { variable, storage, words })
    }

    fn define(&mut self) -> Option<Action> {
        let ty =
            if self.in_c() || self.chance(35) { self.raw_type() } else { self.reference_type() };
        let value = self.value(ty)?;
        Some(Action::Let(self.declare(ty), value))
    }

    pub fn hold(&mut self) -> Option<Action> {
        let storage = self.rng.choice([Storage::Stack, Storage::Static, Storage::Malloc])?;
        let value = self.value(Type::Raw)?;
        Some(Action::Hold { holder: self.declare(Type::Holder), storage, value })
    }

    fn assign(&mut self) -> Option<Action> {
        let targets =
            self.variables(|ty| !matches!(ty, Type::Data(_) | Type::Counter) && !ty.is_box());
        let target = self.rng.choice(targets)?;
        let ty = self.program.variables[target];
        Some(Action::Assign(target, self.value(if ty == Type::Holder { Type::Raw } else { ty })?))
    }

    fn store(&mut self) -> Option<Action> {
        let holder = self.holder()?;
        let value = self.value(Type::Raw)?;
        (!value.uses().contains(&holder)).then_some(Action::Assign(holder, value))
    }

    /// Favours the newest, so that one place is passed from function to function.
    fn holder(&mut self) -> Option<Variable> {
        let holders = self.variables(|ty| ty == Type::Holder);
        if self.chance(60) { holders.last().copied() } else { self.rng.choice(holders) }
    }

    fn fill(&mut self) -> Option<Action> {
        let address = self.address()?;
        let words = match address.offset {
            Number::Constant(start @ 0..) if self.features.large && self.chance(75) => {
                Number::Constant((LARGE_WORDS as isize - start - self.rng.isize(0..4)).max(0))
            }
            _ => self.length(),
        };
        Some(Action::Fill(self.absent_if_empty(address, words), words))
    }

    fn exchange(&mut self) -> Option<Action> {
        let expected = if self.chance(65) { Expected::Zero } else { Expected::Loaded };
        Some(Action::Exchange(self.address()?, expected))
    }

    fn inspect(&mut self) -> Option<Action> {
        let kinds = [Inspection::IsNull, Inspection::IsMisaligned, Inspection::Distance];
        Some(Action::Inspect(self.address()?, self.rng.choice(kinds)?))
    }

    fn panic(&mut self, is_conditional: bool) -> Action {
        let condition = is_conditional.then(|| self.condition());
        Action::Panic { condition, shows_sum: self.rng.bool() }
    }

    /// A branch that ends in a panic.
    fn fail(&mut self) -> Option<Action> {
        let panic = self.panic(false);
        Some(Action::If(self.condition(), vec![self.labelled(panic)], vec![]))
    }

    fn guard(&mut self) -> Option<Action> {
        let (padding, is_outlined) = (self.rng.usize(0..=3), self.chance(30));
        Some(Action::Guard { address: self.address()?, padding, is_outlined })
    }

    /// A loop that makes a block and a handle to it, and frees it. So each turn reuses an address.
    pub fn recycle(&mut self) -> Option<Action> {
        let storage = match self.in_c() {
            true => Storage::Malloc,
            false => {
                self.rng.choice([Storage::Malloc, Storage::Global, Storage::Box, Storage::Box])?
            }
        };
        let [counter, block, handle] =
            [Type::Counter, Type::Raw, Type::Handle].map(|ty| self.declare(ty));
        let (words, freed) = (self.rng.usize(2..=4), self.rng.choice([block, handle])?);
        let actions = [
            Action::Allocate { variable: block, storage, words },
            Action::Let(handle, Value::Integer(Address::of(block), Cast::Exposing)),
            Action::Free { address: Address::of(freed), storage, words },
        ];
        let body = actions.map(|action| self.labelled(action)).into();
        Some(Action::Loop { counter, turns: Number::Constant(self.rng.isize(2..=MAX_TURNS)), body })
    }

    fn copy(&mut self) -> Option<Action> {
        let (from, to, words) = (self.address()?, self.address()?, self.length());
        Some(Action::Copy { from: self.absent_if_empty(from, words), to, words })
    }

    fn free(&mut self) -> Option<Action> {
        let in_c = self.in_c();
        let block = |statement: &&Statement| match statement.action {
            Action::Allocate { storage: Storage::Malloc, words, .. } => Some((true, words)),
            Action::Allocate { storage: Storage::Global | Storage::Box, words, .. } if !in_c => {
                Some((false, words))
            }
            _ => None,
        };
        let blocks: Vec<_> = self.program.statements().iter().filter_map(block).collect();
        let (is_malloc, words) = self.rng.choice(blocks)?;
        let storage = match is_malloc {
            true => Storage::Malloc,
            false => self.rng.choice([Storage::Global, Storage::Box])?,
        };
        Some(Action::Free { address: self.address()?, storage, words })
    }

    fn branch(&mut self) -> Option<Action> {
        Some(Action::If(self.condition(), self.inner_block(None), vec![]))
    }

    /// A branch that makes an outer pointer point to an allocation of its own.
    fn escape(&mut self) -> Option<Action> {
        let is_target = |ty| matches!(ty, Type::Raw | Type::Holder | Type::Reference(_));
        let target = self.rng.choice(self.variables(|ty| is_target(ty) && !ty.is_box()))?;
        let allocation = self.allocate()?;
        let address = Address::of(allocation.defines()?);
        let value = match self.program.variables[target].reference() {
            Some(reference) => Value::Borrow(address, reference, self.route()),
            None => Value::Address(address),
        };
        let block = vec![self.labelled(allocation), self.labelled(Action::Assign(target, value))];
        Some(Action::If(self.condition(), block, vec![]))
    }

    fn repeat(&mut self) -> Option<Action> {
        let turns = match self.chance(30) {
            true => Number::Constant(self.rng.isize(2..=MAX_TURNS)),
            false => Number::Bit { bit: self.bit(), least: self.rng.isize(0..MAX_TURNS) },
        };
        let counter = self.declare(Type::Counter);
        Some(Action::Loop { counter, turns, body: self.inner_block(Some(counter)) })
    }

    /// Starts a block off. It grows later, as any other does.
    fn inner_block(&mut self, counter: Option<Variable>) -> Block {
        let outer = self.place.clone();
        self.place.path.push((0, 0));
        self.place.variables.extend(counter);
        let block = self.statement().into_iter().collect();
        self.place = outer;
        block
    }

    fn form(&self) -> Form {
        self.program.functions[self.place.function].form
    }

    fn in_c(&self) -> bool {
        self.form().is_c()
    }

    fn variables(&self, is_wanted: impl Fn(Type) -> bool) -> Vec<Variable> {
        let in_scope = self.place.variables.iter().copied();
        in_scope.filter(|&variable| is_wanted(self.program.variables[variable])).collect()
    }

    fn declare(&mut self, ty: Type) -> Variable {
        self.program.variables.push(ty);
        self.program.variables.len() - 1
    }

    fn label(&mut self) -> Label {
        *self.next_label += 1;
        *self.next_label
    }

    fn chance(&mut self, percent: u32) -> bool {
        self.rng.u32(..100) < percent
    }

    /// Each choice says whether it is allowed, and has a weight.
    fn weighted<T: Copy>(&mut self, choices: &[(bool, u32, T)]) -> Option<T> {
        let mut allowed = choices.iter().filter(|choice| choice.0);
        let mut left = self.rng.choice(0..allowed.clone().map(|choice| choice.1).sum())?;
        let is_drawn = |choice: &&(bool, u32, T)| match left.checked_sub(choice.1) {
            Some(rest) => {
                left = rest;
                false
            }
            None => true,
        };
        allowed.find(is_drawn).map(|choice| choice.2)
    }
}
