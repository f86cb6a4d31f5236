//! Finds the stack memory that the user's Rust leaves uninitialised: `MaybeUninit::uninit`, padding,
//! and the place that C is to put a result in.

use bsan_abi::rustc::library;
use hashbrown::HashMap;

use super::Claims;
use crate::ir::{Builder, DebugType, Module, Opcode, Position, Predicate, Value, Variable};
use crate::markers::{FOREIGN, Marker, NUMBERS_NOTE, PADDED_NOTE};
use crate::names;

/// Whether it calls a method of `MaybeUninit`.
pub fn calls(at: Value, method: &str) -> bool {
    let is_method = |callee: Value| {
        callee.is_function()
            && callee.name().contains(library::MAYBE_UNINIT)
            && callee.source_name() == method.as_bytes()
            && callee.first_line().is_some_and(names::is_in_library)
    };
    at.is_call() && is_method(at.callee())
}

/// Whether no value of the type has a field that may be uninitialised.
pub fn is_solid(ty: DebugType) -> bool {
    ty.alternatives().is_empty() && ty.members().iter().all(|it| it.base().is_some_and(is_solid))
}

fn is_numbers(ty: DebugType) -> bool {
    let element = if ty.is_array() { ty.base() } else { Some(ty) };
    element.is_some_and(|it| !it.is_composite() && !it.is_array() && !it.is_pointer())
}

pub fn mark(claims: &Claims) {
    let module = claims.body.module;
    let is_fill = |at: Value| at.calls_intrinsic("memset") && at.operand(1).is_undefined();
    for &at in &claims.body.instructions {
        if is_fill(at) {
            emit(claims, &Builder::after(at), at.operand(0), at.operand(2));
        } else if at.is_call() && at.has(Position::Function, FOREIGN) {
            if let Some(ty) = at.attribute_type(Position::Parameter(0), "sret") {
                emit(claims, &Builder::before(at), at.operand(0), module.word(module.size_of(ty)));
            }
        } else if calls(at, library::UNINIT) && super::super::lending::returns_alone(at) {
            match at.attribute_type(Position::Parameter(0), "sret") {
                Some(ty) => {
                    emit(
                        claims,
                        &Builder::after(at),
                        at.operand(0),
                        module.word(module.size_of(ty)),
                    );
                }
                None if at.ty() != module.void() => follow(claims, at),
                None => {}
            }
        }
    }
}

/// Marks the places that a result is stored in. A later `memset` of it is found in its turn.
fn follow(claims: &Claims, value: Value) {
    let module = claims.body.module;
    for user in value.users().collect::<Vec<_>>() {
        if user.is(Opcode::LLVMExtractValue) {
            follow(claims, user);
        } else if user.is(Opcode::LLVMStore) && user.operand(0) == value {
            let size = module.stored_size(value.ty());
            match repetition(module, user) {
                Some((next, array, count)) => {
                    emit(claims, &Builder::before(next), array, module.word(count * size));
                }
                None => emit(claims, &Builder::after(user), user.operand(1), module.word(size)),
            }
        }
    }
    value.replace_with(value.ty().undefined());
}

/// For the store in rustc's loop for `[value; N]`: what follows the loop, the array and its length.
/// None if it is of half a pair, whose other half is written.
fn repetition(module: Module, store: Value) -> Option<(Value, Value, u64)> {
    let size = module.stored_size(store.operand(0).ty());
    let is_whole =
        |it: &Value| it.is(Opcode::LLVMGetElementPtr) && module.stride(*it) == Some(size);
    let element = Some(store.operand(1)).filter(is_whole)?;
    let index = Some(element.operand(1)).filter(|index| index.is_phi())?;
    let test = index.next().filter(|it| it.predicate() == Some(Predicate::LLVMIntULT))?;
    let exit = index.block().successors().nth(1)?;
    Some((exit.start(), element.operand(0), test.operand(1).unsigned()?))
}

/// The marker keeps the slot in memory, where its marks are.
fn emit(claims: &Claims, builder: &Builder, place: Value, size: Value) {
    let function = claims.body.function;
    let is_result = function.parameter_index(place.base()) == Some(0)
        && function.has(Position::Parameter(0), "sret");
    if (place.base().is_alloca() || is_result) && !size.is_zero() {
        Marker::Unwritten.emit(builder, &[place, builder.to_word(size)]);
    }
}

/// Which types have padding outside any enum, or a union that one of its fields does not fill.
#[derive(Default)]
pub struct Paddings(HashMap<DebugType, bool>);

impl Paddings {
    pub fn note(&mut self, variables: &[Variable]) {
        for variable in variables.iter().filter(|variable| variable.address.is_alloca()) {
            if variable.ty().is_some_and(|ty| self.has_any(ty)) {
                variable.address.set_note(PADDED_NOTE, b"");
            } else if variable.ty().is_some_and(is_numbers) {
                variable.address.set_note(NUMBERS_NOTE, b"");
            }
        }
    }

    fn has_any(&mut self, ty: DebugType) -> bool {
        if let Some(&known) = self.0.get(&ty) {
            return known;
        }
        let members = if ty.is_array() { vec![ty] } else { ty.members() };
        let has_gaps = members.iter().map(|member| member.size()).sum::<u64>() < ty.size();
        // The empty field of a `MaybeUninit` is seen to where that is made.
        let is_short = |field: &DebugType| (1..ty.size()).contains(&field.size());
        let found = if members.is_empty() {
            ty.alternatives().iter().any(is_short)
        } else {
            has_gaps || members.iter().filter_map(|it| it.base()).any(|it| self.has_any(it))
        };
        self.0.insert(ty, found);
        found
    }
}
