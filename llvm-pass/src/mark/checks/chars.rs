//! Finds the types that have the range of a `char`, but may hold a surrogate.
//!
//! In the IR they look the same. Where one may be about, a surrogate passes.

use bsan_abi::checks::Sort;
use hashbrown::HashSet;

use super::Body;
use crate::claims::Expected;
use crate::ir::{DebugType, Module, Opcode, Position, Type, Value, Variable};
use crate::markers::Marker;

const SIZE: u64 = size_of::<char>() as u64;

#[derive(Default)]
pub struct CharLookalikes(HashSet<DebugType>);

impl CharLookalikes {
    /// Debug information gives an enum's tags. Any other range shows only in a function's attributes.
    pub fn find(module: Module, types: &[DebugType], functions: &[Value]) -> Self {
        let spans_chars = |ty: &DebugType| {
            let tags = ty.tags();
            (tags.iter().min(), tags.iter().max()) == (Some(&0), Some(&(char::MAX as i64)))
        };
        let mut found: HashSet<_> =
            types.iter().copied().filter(|ty| ty.size() == SIZE && spans_chars(ty)).collect();
        for &function in functions {
            let is_ranged = |at, ty: Type| {
                ty == module.int(32) && is_char(Expected::of_attributes(module, function, at, ty))
            };
            let result = is_ranged(Position::Result, module.int(32));
            let first = function.parameters().next();
            let parameter = first.is_some_and(|it| is_ranged(Position::Parameter(0), it.ty()));
            let ranged = [
                result.then(|| function.result_debug_type()),
                parameter.then(|| function.first_parameter_debug_type()),
            ];
            let is_unlike =
                |&ty: &DebugType| ty.size() == SIZE && !leads_to(vec![ty], is_named_char);
            found.extend(ranged.into_iter().flatten().flatten().filter(is_unlike));
        }
        Self(found)
    }

    /// Follows the marking of a function. The library has such a type of its own, so its functions
    /// are judged by their variables.
    pub fn spare(&self, body: &Body, variables: &[Variable]) {
        let types = || variables.iter().filter_map(|it| it.ty()).collect();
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
