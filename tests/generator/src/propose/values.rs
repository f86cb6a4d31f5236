//! Proposes the parts of statements: types, pointers, numbers and conditions.

use bsan_textbook::Kind;

use super::Proposer;
use crate::features::LARGE_WORDS;
use crate::program::{
    Address, Cast, Condition, Form, INPUTS, Nowhere, Number, Reference, Route, Shape, Type, Value,
    Variable, walk,
};

impl Proposer<'_> {
    /// One that C has too.
    pub(super) fn raw_type(&mut self) -> Type {
        let fits_registers = self.chance(35);
        let types = [
            (true, 5, Type::Raw),
            (self.features.handles, 5, Type::Handle),
            (self.features.records, 3, Type::Record { fits_registers }),
        ];
        self.weighted(&types).unwrap_or(Type::Raw)
    }

    pub(super) fn reference_type(&mut self) -> Type {
        let features = self.features;
        let (array, slice) = (Shape::Array(self.rng.usize(0..=4)), Shape::Slice(self.length()));
        let shapes = [
            (true, 10, Shape::Word),
            (true, 4, Shape::Pair),
            (true, 3, array),
            (features.cells, 6, Shape::Cell),
            (features.cells, if features.objects { 60 } else { 6 }, Shape::Mixed),
            (features.slices, if features.absences { 20 } else { 10 }, slice),
            (features.large, 8, Shape::Array(LARGE_WORDS)),
        ];
        let shape = self.weighted(&shapes).unwrap_or(Shape::Word);
        let reference = Reference { kind: self.kind(), shape };
        match features.wrappers && self.chance(30) {
            true => Type::Wrapped(reference),
            false => Type::Reference(reference),
        }
    }

    pub(super) fn route(&mut self) -> Route {
        if self.features.library && self.rng.bool() { Route::Library } else { Route::Direct }
    }

    fn kind(&mut self) -> Kind {
        if self.chance(if self.features.objects { 25 } else { 62 }) {
            Kind::Mutable
        } else {
            Kind::Shared
        }
    }

    pub(super) fn value(&mut self, ty: Type) -> Option<Value> {
        let mut address = self.address()?;
        if self.features.large && self.chance(85) {
            // Offsets from different pointers then meet.
            address.offset = Number::ZERO;
        }
        Some(match ty.reference() {
            Some(reference) => {
                let address = self.absent_if_empty(address, reference.shape.words());
                Value::Borrow(address, reference, self.route())
            }
            None if ty == Type::Handle => {
                if self.features.library_handles && self.form() != Form::Unchecked {
                    address =
                        Address::of(self.rng.choice(self.variables(|ty| ty == Type::Handle))?);
                }
                Value::Integer(address, self.cast())
            }
            None if self.features.casts && self.chance(45) => Value::Wildcard(address, self.cast()),
            None if self.features.absences && self.chance(30) => {
                let nowhere = self.rng.choice([Nowhere::Null, Nowhere::Dangling])?;
                Value::Address(Address { absent: Some((self.condition(), nowhere)), ..address })
            }
            None if self.in_c() || self.chance(if self.features.unchecked { 40 } else { 65 }) => {
                Value::Address(address)
            }
            None => Value::Borrow(address, self.reference_type().reference()?, self.route()),
        })
    }

    fn cast(&mut self) -> Cast {
        let is_strict = self.features.inspections && !self.in_c() && self.chance(60);
        if is_strict { Cast::Strict } else { Cast::Exposing }
    }

    /// May put a dangling pointer in its place on the inputs that give no words.
    pub(super) fn absent_if_empty(&mut self, address: Address, words: Number) -> Address {
        let is_wanted = self.features.absences && words.bounds().contains(&0) && self.chance(80);
        let absent = is_wanted.then_some((Condition::Equal(words, 0), Nowhere::Dangling));
        Address { absent, ..address }
    }

    pub(super) fn address(&mut self) -> Option<Address> {
        let base = self.base()?;
        let counter = self.rng.choice(self.variables(|ty| ty == Type::Counter));
        let (bit, far) = (Number::Bit { bit: self.bit(), least: 0 }, self.rng.isize(2..10));
        let anywhere = Number::Constant(self.rng.isize(0..LARGE_WORDS as isize));
        let offset = self.weighted(&[
            (true, if self.features.crowded { 150 } else { 24 }, Number::ZERO),
            (true, 14, Number::Constant(1)),
            (true, 3, Number::Constant(2)),
            (true, 3, Number::Constant(far)),
            (true, 2, Number::Constant(-1)),
            (self.features.large, 100, Number::Constant(self.features.landmark)),
            (self.features.large, 20, anywhere),
            (self.features.hidden_numbers, 12, bit),
            (counter.is_some(), 25, counter.map_or(Number::ZERO, Number::Counter)),
        ])?;
        // bsan checks the accesses of C, and not its arithmetic.
        Some(Address { base, offset, wraps: self.in_c() || self.chance(25), absent: None })
    }

    /// Favours the pointers that have had little use.
    pub(super) fn base(&mut self) -> Option<Variable> {
        let mut uses = vec![0; self.program.variables.len()];
        walk(&self.program.functions[self.place.function].body, &mut |statement| {
            statement.action.uses().into_iter().for_each(|used| uses[used] += 1);
        });
        let choice = |&variable: &Variable| match self.program.variables[variable] {
            Type::Data(_) => (true, 3, variable),
            Type::Handle if self.features.objects => (true, 30, variable),
            ty => (ty != Type::Counter, 3 + 16 / (1 + uses[variable]), variable),
        };
        let choices: Vec<_> = self.place.variables.iter().map(choice).collect();
        self.weighted(&choices)
    }

    pub(super) fn length(&mut self) -> Number {
        if self.features.absences && self.chance(70) {
            return Number::Bit { bit: self.bit(), least: 0 };
        }
        match self.features.hidden_numbers && self.rng.bool() {
            true => Number::Bit { bit: self.bit(), least: self.rng.isize(0..=2) },
            false => Number::Constant(self.rng.isize(1..=3)),
        }
    }

    pub(super) fn condition(&mut self) -> Condition {
        let counter = self.rng.choice(self.variables(|ty| ty == Type::Counter));
        let number = match counter.filter(|_| self.chance(65)) {
            Some(counter) => Number::Counter(counter),
            None => Number::Bit { bit: self.bit(), least: 0 },
        };
        Condition::Equal(number, self.rng.isize(0..=1))
    }

    pub(super) fn bit(&mut self) -> u32 {
        self.rng.u32(..INPUTS.ilog2())
    }
}
