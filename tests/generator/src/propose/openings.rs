//! Calls that a program may start from. Each joins several functions in a way that is common in real
//! code and rare by chance. They then grow like any others.

use bsan_textbook::Kind;

use super::Proposer;
use crate::program::{
    Action, Address, Cast, Form, Manner, Reference, Route, Shape, Storage, Type, Value,
};

impl Proposer<'_> {
    /// Passes a pointer and a mutable reborrow of it to a new function, which cannot tell that
    /// they are related.
    pub fn call_with_rivals(&mut self) -> Option<Action> {
        let address = Address::of(self.base()?);
        let reference = Reference { kind: Kind::Mutable, shape: Shape::Word };
        let is_protected = self.chance(if self.features.large { 20 } else { 65 });
        let child = if is_protected { Type::Reference(reference) } else { Type::Raw };
        let parameters = vec![self.declare(child), self.declare(Type::Raw)];
        let function = self.empty_function(Form::Outlined, parameters);
        let arguments =
            vec![Value::Borrow(address, reference, Route::Direct), Value::Address(address)];
        let manner = if self.features.panics { Manner::Caught } else { Manner::Direct };
        Some(Action::Call { function, arguments, result: None, manner })
    }

    /// Passes a holder and a pointer to a new function of the library, which stores the one in the
    /// other and shows the holder to a new callback.
    pub fn call_with_request(&mut self) -> Option<Action> {
        let ty = self.raw_type();
        let arguments = vec![Value::Holder(self.holder()?), self.value(ty)?];
        let [holder, pointer, shown] = [Type::Holder, ty, Type::Holder].map(|ty| self.declare(ty));
        let function = self.empty_function(Form::Unchecked, vec![holder, pointer]);
        let callback = self.empty_function(Form::Callback, vec![shown]);
        let manner = Manner::Direct;
        let actions = [
            Action::Assign(holder, Value::Address(Address::of(pointer))),
            Action::Call {
                function: callback,
                arguments: vec![Value::Holder(holder)],
                result: None,
                manner,
            },
        ];
        self.program.functions[function].body = actions.map(|action| self.labelled(action)).into();
        let manner = if self.features.panics { Manner::Caught } else { manner };
        Some(Action::Call { function, arguments, result: None, manner })
    }

    /// Calls a new function of the library, which gets a block from a new callback and returns it.
    /// The callback returns the block, or stores it in one of the library's slots.
    pub fn call_with_factory(&mut self) -> Option<Action> {
        let slot = self.rng.choice(self.program.slots.clone()).filter(|_| self.chance(60));
        let (made, returned) = (self.raw_type(), self.raw_type());
        let [block, shown, got, result] =
            [Type::Raw, Type::Holder, made, returned].map(|ty| self.declare(ty));
        let function = self.empty_function(Form::Unchecked, vec![]);
        let callback = self.empty_function(Form::Callback, Vec::from_iter(slot.map(|_| shown)));
        let value = |base, ty| match ty {
            Type::Handle => Value::Integer(Address::of(base), Cast::Exposing),
            _ => Value::Address(Address::of(base)),
        };

        let storage = self.rng.choice([Storage::Malloc, Storage::Global, Storage::Box])?;
        let mut body = vec![self.labelled(Action::Allocate { variable: block, storage, words: 2 })];
        match slot {
            Some(_) => body.push(self.labelled(Action::Assign(shown, value(block, Type::Raw)))),
            None => self.program.functions[callback].result = Some((made, value(block, made))),
        }
        self.program.functions[callback].body = body;

        let manner = Manner::Direct;
        let call = self.labelled(Action::Call {
            function: callback,
            arguments: Vec::from_iter(slot.map(Value::Holder)),
            result: slot.is_none().then_some(got),
            manner,
        });
        self.program.functions[function].body = vec![call];
        self.program.functions[function].result =
            Some((returned, value(slot.unwrap_or(got), returned)));
        Some(Action::Call { function, arguments: vec![], result: Some(result), manner })
    }
}
