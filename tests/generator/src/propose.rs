//! Proposes random statements that fit a place in a program, with no thought for their verdict.

use bsan_textbook::Kind;
use fastrand::Rng;

use crate::program::{
    Action, Address, Block, Condition, Form, Function, INPUTS, Label, MAX_TURNS, Manner, Number,
    Program, Reference, Route, Shape, Statement, Storage, Type, Value, Variable, walk,
};

const MAX_FUNCTIONS: usize = 6;

/// What one program may use. Each goes without many features, since stored pointers, casts and
/// opaque calls keep the simplify stage from doing anything.
#[derive(Clone, Copy)]
pub struct Features {
    heap: bool,
    casts: bool,
    statics: bool,
    holders: bool,
    cells: bool,
    slices: bool,
    copies: bool,
    branches: bool,
    loops: bool,
    assignments: bool,
    /// Whether pointers to locals leave their scopes on purpose.
    escapes: bool,
    wrappers: bool,
    outlines: bool,
    library: bool,
    panics: bool,
    guards: bool,
    c: bool,
    /// Whether offsets and lengths may depend on the input.
    hidden_numbers: bool,
    /// Whether most offsets are zero, so that pointers meet.
    crowded: bool,
}

impl Features {
    pub fn random(rng: &mut Rng) -> Self {
        let mut chance = |percent| rng.u32(..100) < percent;
        Self {
            heap: chance(40),
            casts: chance(15),
            statics: chance(15),
            holders: chance(25),
            cells: chance(35),
            slices: chance(35),
            copies: chance(20),
            branches: chance(70),
            loops: chance(45),
            assignments: chance(50),
            escapes: chance(20),
            wrappers: chance(15),
            outlines: chance(60),
            library: chance(30),
            panics: chance(20),
            guards: chance(20),
            c: chance(20),
            hidden_numbers: chance(50),
            crowded: chance(50),
        }
    }
}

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
        let choices: [(bool, u32, Propose); 16] = [
            (true, 3, Self::allocate),
            (true, 18, Self::define),
            (true, 14, Self::access_again),
            (true, 12, |this| Some(Action::Read(this.address()?))),
            (true, 16, |this| Some(Action::Write(this.address()?))),
            (true, 12, Self::call),
            (features.heap, 12, Self::free),
            (features.holders, 4, Self::hold),
            (features.assignments || features.holders, 8, Self::assign),
            (features.copies, 3, Self::copy),
            (features.branches && is_shallow, 4, Self::branch),
            (features.escapes && is_shallow, 6, Self::escape),
            (features.loops && is_shallow, 3, Self::repeat),
            (features.panics && in_rust_helper, 10, |this| Some(Action::Panic(this.condition()))),
            (features.guards && !self.in_c(), 6, |this| Some(Action::Guard(this.address()?))),
            (in_loop, 2, |this| Some(Action::Break(this.condition()))),
        ];
        let propose = self.weighted(&choices)?;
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
        let ty = if self.in_c() || self.chance(35) { Type::Raw } else { self.reference_type() };
        let value = self.value(ty)?;
        Some(Action::Let(self.declare(ty), value))
    }

    /// Repeats an address that the function uses elsewhere, as checks that can be merged do.
    fn access_again(&mut self) -> Option<Action> {
        let mut addresses = Vec::new();
        walk(&self.program.functions[self.place.function].body, &mut |statement| {
            if let Action::Read(address) | Action::Write(address) = statement.action
                && statement.action.uses().iter().all(|used| self.place.variables.contains(used))
            {
                addresses.push(address);
            }
        });
        let address = self.rng.choice(addresses)?;
        Some(if self.chance(35) { Action::Read(address) } else { Action::Write(address) })
    }

    fn hold(&mut self) -> Option<Action> {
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

    fn copy(&mut self) -> Option<Action> {
        Some(Action::Copy { from: self.address()?, to: self.address()?, words: self.length() })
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
        let address = Address { base: allocation.defines()?, offset: Number::ZERO, wraps: false };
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

    fn call(&mut self) -> Option<Action> {
        let (functions, in_c) = (&self.program.functions, self.in_c());
        let is_callable =
            |&index: &usize| !in_c || matches!(functions[index].form, Form::C | Form::Callback);
        let known: Vec<_> =
            (self.place.function + 1..functions.len()).filter(is_callable).collect();
        let is_full = functions.len() >= MAX_FUNCTIONS;
        let function = match is_full || (!known.is_empty() && self.chance(40)) {
            true => self.rng.choice(known)?,
            false => self.function()?,
        };
        let callee = self.program.functions[function].clone();
        let mut arguments = Vec::new();
        for parameter in callee.parameters {
            arguments.push(match self.program.variables[parameter] {
                Type::Holder => {
                    Value::Holder(self.rng.choice(self.variables(|ty| ty == Type::Holder))?)
                }
                _ if in_c => self.value(Type::Raw)?,
                ty => self.value(ty)?,
            });
        }
        let result = callee.result.map(|(ty, _)| self.declare(if in_c { Type::Raw } else { ty }));
        let manner = self.weighted(&[
            (true, 12, Manner::Direct),
            (self.features.outlines, 1, Manner::Indirect),
            (self.features.panics && result.is_none(), 24, Manner::Caught),
        ])?;
        Some(Action::Call { function, arguments, result, manner })
    }

    fn function(&mut self) -> Option<usize> {
        let (features, in_rust) = (self.features, !self.in_c());
        let form = self.weighted(&[
            (in_rust, 5, Form::Inlined),
            (in_rust, 2, Form::Plain),
            (in_rust && features.outlines, 5, Form::Outlined),
            (features.c, if in_rust { 1 } else { 16 }, Form::Callback),
            (features.c, 8, Form::C),
        ])?;
        let types: Vec<_> = (0..self.rng.usize(1..=3)).map(|_| self.passed_type(form)).collect();
        let mut parameters: Vec<_> = types.into_iter().map(|ty| self.declare(ty)).collect();
        if form != Form::C && self.chance(35) {
            // Without one, nothing could disturb the other parameters.
            parameters.push(self.declare(Type::Raw));
        }
        let (entry, exit, drops_boxes) = (self.label(), self.label(), self.rng.bool());
        let variables = parameters.clone();
        let function = self.program.functions.len();
        let (body, result) = (vec![], None);
        self.program.functions.push(Function {
            form,
            entry,
            parameters,
            body,
            exit,
            drops_boxes,
            result,
        });

        let inside = Place { function, path: vec![], index: 0, variables };
        let outer = std::mem::replace(&mut self.place, inside);
        let body = self.statement().into_iter().collect();
        self.program.functions[function].body = body;
        if self.chance(35) {
            let ty = self.passed_type(form);
            if matches!(ty, Type::Raw | Type::Reference(_)) && !ty.is_box() {
                self.program.functions[function].result = self.result(ty);
            }
        }
        self.place = outer;
        Some(function)
    }

    /// What the function may return, if the place is its end.
    pub fn result(&mut self, ty: Type) -> Option<(Type, Value)> {
        self.place.variables.retain(|&variable| !self.program.variables[variable].is_box());
        Some((ty, self.value(ty)?))
    }

    fn passed_type(&mut self, form: Form) -> Type {
        if self.features.holders && self.chance(25) {
            return Type::Holder;
        }
        let ty = match self.reference_type() {
            _ if form == Form::C || self.chance(20) => Type::Raw,
            _ if self.features.heap && self.chance(10) => {
                let shape = Shape::Array(self.rng.usize(1..=2));
                Type::Reference(Reference { kind: Kind::Box, shape })
            }
            ty => ty,
        };
        let is_wide = matches!(ty, Type::Wrapped(_)) || matches!(ty.shape(), Some(Shape::Slice(_)));
        if form == Form::Callback && is_wide { Type::Raw } else { ty }
    }

    fn reference_type(&mut self) -> Type {
        let features = self.features;
        let (array, slice) = (Shape::Array(self.rng.usize(0..=4)), Shape::Slice(self.length()));
        let shapes = [
            (true, 10, Shape::Word),
            (true, 4, Shape::Pair),
            (true, 3, array),
            (features.cells, 6, Shape::Cell),
            (features.cells, 6, Shape::Mixed),
            (features.slices, 10, slice),
        ];
        let shape = self.weighted(&shapes).unwrap_or(Shape::Word);
        let reference = Reference { kind: self.kind(), shape };
        match features.wrappers && self.chance(30) {
            true => Type::Wrapped(reference),
            false => Type::Reference(reference),
        }
    }

    fn route(&mut self) -> Route {
        if self.features.library && self.rng.bool() { Route::Library } else { Route::Direct }
    }

    fn kind(&mut self) -> Kind {
        if self.chance(62) { Kind::Mutable } else { Kind::Shared }
    }

    fn value(&mut self, ty: Type) -> Option<Value> {
        let address = self.address()?;
        Some(match ty.reference() {
            Some(reference) => Value::Borrow(address, reference, self.route()),
            None if self.features.casts && self.chance(45) => Value::Wildcard(address),
            None if self.in_c() || self.chance(65) => Value::Address(address),
            None => Value::Borrow(address, self.reference_type().reference()?, self.route()),
        })
    }

    fn address(&mut self) -> Option<Address> {
        let base = self.base()?;
        let counter = self.rng.choice(self.variables(|ty| ty == Type::Counter));
        let (bit, far) = (Number::Bit { bit: self.bit(), least: 0 }, self.rng.isize(2..10));
        let offset = self.weighted(&[
            (true, if self.features.crowded { 150 } else { 24 }, Number::ZERO),
            (true, 14, Number::Constant(1)),
            (true, 3, Number::Constant(2)),
            (true, 3, Number::Constant(far)),
            (true, 2, Number::Constant(-1)),
            (self.features.hidden_numbers, 12, bit),
            (counter.is_some(), 25, counter.map_or(Number::ZERO, Number::Counter)),
        ])?;
        // bsan checks the accesses of C, and not its arithmetic.
        Some(Address { base, offset, wraps: self.in_c() || self.chance(25) })
    }

    /// Favours the pointers that have had little use.
    fn base(&mut self) -> Option<Variable> {
        let mut uses = vec![0; self.program.variables.len()];
        walk(&self.program.functions[self.place.function].body, &mut |statement| {
            statement.action.uses().into_iter().for_each(|used| uses[used] += 1);
        });
        let choice = |&variable: &Variable| match self.program.variables[variable] {
            Type::Data(_) => (true, 3, variable),
            ty => (ty != Type::Counter, 3 + 16 / (1 + uses[variable]), variable),
        };
        let choices: Vec<_> = self.place.variables.iter().map(choice).collect();
        self.weighted(&choices)
    }

    fn length(&mut self) -> Number {
        match self.features.hidden_numbers && self.rng.bool() {
            true => Number::Bit { bit: self.bit(), least: self.rng.isize(0..=2) },
            false => Number::Constant(self.rng.isize(1..=3)),
        }
    }

    fn condition(&mut self) -> Condition {
        let counter = self.rng.choice(self.variables(|ty| ty == Type::Counter));
        let number = match counter.filter(|_| self.chance(65)) {
            Some(counter) => Number::Counter(counter),
            None => Number::Bit { bit: self.bit(), least: 0 },
        };
        Condition::Equal(number, self.rng.isize(0..=1))
    }

    fn bit(&mut self) -> u32 {
        self.rng.u32(..INPUTS.ilog2())
    }

    fn in_c(&self) -> bool {
        self.program.functions[self.place.function].form == Form::C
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
