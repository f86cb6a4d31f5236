//! Proposes calls, and the functions that they need.

use bsan_textbook::Kind;

use super::{Place, Proposer};
use crate::program::{Action, Form, Function, Manner, Reference, Shape, Type, Value, Variable};

const MAX_FUNCTIONS: usize = 6;

impl Proposer<'_> {
    pub fn call(&mut self) -> Option<Action> {
        let (functions, in_c) = (&self.program.functions, self.in_c());
        let is_callable = |&index: &usize| !in_c || functions[index].form.has_c_abi();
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
            arguments.push(match self.spelled_here(self.program.variables[parameter]) {
                Type::Holder => Value::Holder(self.holder()?),
                ty => self.value(ty)?,
            });
        }
        let result = callee.result.map(|(ty, _)| self.declare(self.spelled_here(ty)));
        let may_catch = !in_c && result.is_none();
        let manner = self.weighted(&[
            (true, 12, Manner::Direct),
            (self.features.outlines, 1, Manner::Indirect),
            (self.features.panics && may_catch, 24, Manner::Caught),
            (self.features.threads && may_catch, 8, Manner::Spawned),
            (self.features.threads && may_catch, 20, Manner::Handed),
        ])?;
        Some(Action::Call { function, arguments, result, manner })
    }

    /// C has a pointer where Rust has a reference.
    fn spelled_here(&self, ty: Type) -> Type {
        if self.in_c() && ty.reference().is_some() { Type::Raw } else { ty }
    }

    fn function(&mut self) -> Option<usize> {
        let (features, in_rust) = (self.features, !self.in_c());
        let form = self.weighted(&[
            (in_rust, 5, Form::Inlined),
            (in_rust, 2, Form::Plain),
            (in_rust && features.outlines, if features.absences { 25 } else { 5 }, Form::Outlined),
            (features.c || features.unchecked, if in_rust { 1 } else { 16 }, Form::Callback),
            (
                features.unchecked,
                if self.form() == Form::Unchecked { 2 } else { 35 },
                Form::Unchecked,
            ),
            (features.c, 8, Form::C),
        ])?;
        let types: Vec<_> = (0..self.rng.usize(1..=3)).map(|_| self.passed_type(form)).collect();
        let mut parameters: Vec<_> = types.into_iter().map(|ty| self.declare(ty)).collect();
        let has_holders = !self.variables(|ty| ty == Type::Holder).is_empty();
        if features.unchecked && form.has_c_abi() && has_holders && self.chance(60) {
            // A place for the library to store in, and to show to its callback.
            parameters.push(self.declare(Type::Holder));
        }
        let has_references =
            parameters.iter().any(|&x| self.program.variables[x].reference().is_some());
        if has_references && self.chance(if features.absences { 85 } else { 35 }) {
            // Without one, nothing could disturb the other parameters.
            parameters.push(self.declare(Type::Raw));
        }
        let function = self.empty_function(form, parameters);
        let inside = Place::start_of(self.program, function);
        let outer = std::mem::replace(&mut self.place, inside);
        let last = *self.place.variables.last()?;
        let takes_holder = self.program.variables[last] == Type::Holder;
        let first = match form {
            Form::Callback if self.chance(70) => Some(self.access_through(last)),
            Form::Unchecked if takes_holder && self.chance(70) => {
                self.store().map(|store| self.labelled(store))
            }
            _ => self.statement(),
        };
        let body = first.map_or(vec![], |first| self.with_sequels(first));
        self.place.variables.extend(body.iter().filter_map(|statement| statement.action.defines()));
        self.program.functions[function].body = body;
        if self.chance(if features.unchecked { 55 } else { 35 }) {
            let ty = self.passed_type(form);
            if !matches!(ty, Type::Wrapped(_)) && !ty.is_box() {
                self.program.functions[function].result = self.result(ty);
            }
        }
        self.place = outer;
        Some(function)
    }

    pub(super) fn empty_function(&mut self, form: Form, parameters: Vec<Variable>) -> usize {
        let (entry, exit, drops_boxes) = (self.label(), self.label(), self.rng.bool());
        let (body, result) = (vec![], None);
        let function = Function { form, entry, parameters, body, exit, drops_boxes, result };
        self.program.functions.push(function);
        self.program.functions.len() - 1
    }

    /// What the function may return, if the place is its end.
    pub fn result(&mut self, ty: Type) -> Option<(Type, Value)> {
        if ty == Type::Holder {
            // Any other might be a local.
            let slots =
                self.program.slots.iter().filter(|slot| self.place.variables.contains(slot));
            return Some((ty, Value::Holder(*self.rng.choice(slots.collect::<Vec<_>>())?)));
        }
        self.place.variables.retain(|&variable| !self.program.variables[variable].is_box());
        Some((ty, self.value(ty)?))
    }

    fn passed_type(&mut self, form: Form) -> Type {
        if self.features.holders && self.chance(if self.features.unchecked { 35 } else { 25 }) {
            return Type::Holder;
        }
        let ty = match self.reference_type() {
            _ if form.is_c() || self.chance(20) => self.raw_type(),
            _ if self.features.handles && self.chance(25) => Type::Handle,
            _ if self.features.heap && self.chance(10) => {
                let shape = Shape::Array(self.rng.usize(1..=2));
                Type::Reference(Reference { kind: Kind::Box, shape })
            }
            ty => ty,
        };
        let is_wide = matches!(ty, Type::Wrapped(_)) || matches!(ty.shape(), Some(Shape::Slice(_)));
        if form == Form::Callback && is_wide { Type::Raw } else { ty }
    }
}
