//! Finds the types that have the range of a `char`, but may hold a surrogate.
//!
//! In the IR they look the same. Where one may be about, a surrogate passes.

use std::ops::RangeInclusive;

use bsan_abi::checks::Sort;
use hashbrown::HashSet;

use super::super::variables;
use super::Body;
use crate::claims::{Expected, SURROGATES};
use crate::ir::{DebugType, Module, Opcode, Position, Value, Variable};
use crate::markers::Marker;

const SIZE: u64 = size_of::<char>() as u64;

#[derive(Default)]
pub struct CharLookalikes(HashSet<DebugType>);

impl CharLookalikes {
    /// Debug information gives an enum's tags. Any other range shows only in a function's attributes.
    pub fn find(module: Module, types: &[DebugType], functions: &[Value]) -> Self {
        let mut found: HashSet<_> = types.iter().copied().filter(|&ty| spans_chars(ty)).collect();
        for &function in functions {
            let is_ranged =
                |at| is_char(Expected::of_attributes(module, function, at, module.int(32)));
            let result = is_ranged(Position::Result).then(|| function.result_debug_type());
            let parameters = function.parameters().enumerate().filter(|&(index, parameter)| {
                parameter.ty() == module.int(32) && is_ranged(Position::Parameter(index))
            });
            let ranged = parameters.map(|(_, it)| declared_type(function, it)).chain(result);
            found.extend(ranged.flatten().filter(|&ty| !leads_to(vec![ty], is_named_char)));
        }
        Self(found)
    }

    /// Follows the marking of a function. The library has such a type of its own, so its functions
    /// are judged by their variables and results.
    pub fn spare(&self, body: &Body, variables: &[Variable]) {
        let types = || {
            variables
                .iter()
                .filter_map(|it| it.ty())
                .chain(body.function.result_debug_type())
                .collect()
        };
        if self.0.is_empty() || (body.is_library && !leads_to(types(), |ty| self.0.contains(&ty))) {
            return;
        }
        for at in body.function.instructions() {
            if at.is(Opcode::LLVMLoad) && is_char(Expected::of_load(body.module, at)) {
                at.remove_metadata("range");
            } else if Marker::of(at) == Some(Marker::Typed)
                && is_char(Some(Expected::of_marker(at).0))
            {
                Expected::change_sort(body.module, at, Sort::Number);
            }
        }
    }
}

/// An enum around it may take up the values that are left at either end.
fn spans_chars(ty: DebugType) -> bool {
    const LAST_PLANE: RangeInclusive<i64> = 0x10_0000..=char::MAX as i64;
    let tags = if ty.alignment() >= SIZE { ty.tags() } else { Vec::new() };
    tags.iter().any(|&tag| SURROGATES.contains(&(tag as u64)))
        && tags.iter().max().is_some_and(|tag| LAST_PLANE.contains(tag))
}

/// That of the variable which a parameter is put in.
fn declared_type(function: Value, parameter: Value) -> Option<DebugType> {
    let stores = || parameter.users().filter(|user| user.is(Opcode::LLVMStore));
    let holds_it = |variable: &Variable| {
        variable.is_parameter() && stores().any(|it| it.operand(1).base() == variable.address)
    };
    variables::collect(function).into_iter().find(holds_it)?.ty()
}

fn is_char(expected: Option<Expected>) -> bool {
    expected.is_some_and(|it| it.sort == Sort::Char)
}

fn is_named_char(ty: DebugType) -> bool {
    ty.name() == "char"
}

/// Whether one of the types is, holds or points to a wanted one.
fn leads_to(mut types: Vec<DebugType>, is_wanted: impl Fn(DebugType) -> bool) -> bool {
    let mut met = HashSet::new();
    while let Some(ty) = types.pop() {
        if is_wanted(ty) {
            return true;
        }
        let members = ty.members().into_iter().chain(ty.alternatives());
        let parts = members.filter_map(DebugType::base).chain(ty.base());
        types.extend(parts.filter(|&part| met.insert(part)));
    }
    false
}
