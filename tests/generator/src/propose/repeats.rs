//! Proposes accesses that resemble earlier ones, which are those that a shortcut might skip.

use std::iter;

use super::Proposer;
use crate::features::LINE_BYTES;
use crate::program::{Action, Address, Block, Form, Number, Statement, Value, Variable, walk};

/// A statement with its sequels.
const MAX_RUN: usize = 4;

impl Proposer<'_> {
    pub fn with_sequels(&mut self, first: Statement) -> Block {
        iter::successors(Some(first), |last| self.sequel(&last.action)).take(MAX_RUN).collect()
    }

    /// What may come straight after a new statement. Chance alone would
    /// seldom use a result, a pointer that has just been passed over, or the end of a range.
    fn sequel(&mut self, before: &Action) -> Option<Statement> {
        match *before {
            Action::Call { result: Some(result), .. }
                if self.features.unchecked && !self.in_c() =>
            {
                self.chance(70).then(|| self.access_through(result))
            }
            // The runtime remembers what a thread does to an object more than once.
            Action::Call { result: None, .. } if self.features.objects => {
                self.chance(60).then(|| self.labelled(before.clone()))
            }
            Action::Let(variable, Value::Borrow(..)) if self.features.objects => {
                self.chance(70).then(|| self.access_through(variable))
            }
            Action::Assign(..) if self.form() == Form::Unchecked && self.chance(60) => {
                self.call().map(|call| self.labelled(call))
            }
            _ if let Some(address) = address_of(before).filter(|it| it.absent.is_some()) => {
                let access = if self.chance(35) { Action::Read } else { Action::Write };
                let present = Address { absent: None, ..address };
                self.chance(50).then(|| self.labelled(access(present)))
            }
            Action::Fill(address, _) | Action::Write(address) if self.features.large => {
                let next = self
                    .near(address, matches!(before, Action::Fill(..)))
                    .filter(|_| self.chance(75))?;
                Some(self.labelled(Action::Write(next)))
            }
            _ => None,
        }
    }

    pub(super) fn access_through(&mut self, variable: Variable) -> Statement {
        let access = if self.chance(35) { Action::Read } else { Action::Write };
        self.labelled(access(Address::of(variable)))
    }

    /// Repeats an address that the function uses elsewhere, as checks that can be merged do. In a
    /// large block it may be a neighbour instead, or be reached from another pointer.
    pub fn access_again(&mut self) -> Option<Action> {
        let mut addresses = Vec::new();
        walk(&self.program.functions[self.place.function].body, &mut |statement| {
            addresses.extend(self.repeatable(statement));
        });
        let follows = self.features.probes && self.chance(75);
        let last = follows.then(|| self.last_address()).flatten();
        let mut address = last.or_else(|| self.rng.choice(addresses))?;
        if self.features.large {
            address = self.near(address, false)?;
        }
        let is_read = self.chance(if self.features.large { 15 } else { 35 });
        Some(if is_read { Action::Read(address) } else { Action::Write(address) })
    }

    fn repeatable(&self, statement: &Statement) -> Option<Address> {
        let address = address_of(&statement.action)?;
        let is_in_scope = address.uses().iter().all(|used| self.place.variables.contains(used));
        is_in_scope.then_some(Address { absent: None, ..address })
    }

    /// The nearest that comes before the place, in its own block or one around it.
    fn last_address(&self) -> Option<Address> {
        let mut block = &self.program.functions[self.place.function].body;
        let mut earlier = Vec::new();
        for &(index, inner) in &self.place.path {
            earlier.extend(block.get(..index)?);
            // A block that is being proposed is not in the program yet.
            block = *block.get(index)?.action.blocks().get(inner)?;
        }
        earlier.extend(block.get(..self.place.index)?);
        earlier.into_iter().rev().find_map(|statement| self.repeatable(statement))
    }

    /// The runtime caches ranges, which grow at their ends, and keeps its history by lines.
    fn near(&mut self, address: Address, starts_range: bool) -> Option<Address> {
        let Number::Constant(offset) = address.offset else { return Some(address) };
        let line = (LINE_BYTES / self.program.word_bytes()) as isize;
        let same = address.base;
        let other = (0..4).find_map(|_| self.base().filter(|&base| base != same)).unwrap_or(same);
        let (base, step) = self.weighted(&[
            (true, if starts_range { 16 } else { 2 }, (same, -1)),
            (true, 1, (same, 1)),
            (true, 1, (same, line)),
            (true, 4, (other, 0)),
            (true, 5, (other, line)),
            (true, 1, (other, -line)),
        ])?;
        Some(Address { base, offset: Number::Constant(offset + step), ..address })
    }
}

fn address_of(action: &Action) -> Option<Address> {
    match *action {
        Action::Read(address) | Action::Write(address) | Action::Fill(address, _) => Some(address),
        Action::Copy { from: address, .. } | Action::Let(_, Value::Borrow(address, ..)) => {
            address.absent.map(|_| address)
        }
        _ => None,
    }
}
