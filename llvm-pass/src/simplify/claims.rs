//! Removes the claims that plainly hold, and those that the standard library makes to itself.

use bsan_abi::checks::Claim;

use super::pointers::is_slot;
use super::uses::{Role, role};
use crate::claims::{Expected, Grounds, known_alignment, sources};
use crate::ir::{Block, Builder, Opcode, Position, Value};
use crate::markers::{Marker, PASSING_NOTE, TRUSTED, USERS};

/// Returns whether it has let go of a pointer, which may free a slot.
pub fn fold(function: Value, marker: Marker, at: Value) -> bool {
    let is_passing = at.has_metadata(PASSING_NOTE);
    if is_passing && function.has(Position::Function, USERS) {
        at.remove_metadata(PASSING_NOTE);
    }
    let is_idle = (is_passing && function.has(Position::Function, TRUSTED))
        || match marker {
            Marker::Aligned => is_aligned(function, at),
            Marker::Typed => is_valid(function, at),
            Marker::Promise => at.operand(0).unsigned() == Some(1),
            Marker::Apart => are_apart(function, at),
            _ => false,
        };
    let is_of_pointer = at.operand(0).ty().is_pointer();
    if is_idle {
        at.erase();
    }
    is_idle && is_of_pointer
}

fn is_aligned(function: Value, at: Value) -> bool {
    let claim = Claim(at.operand(1).unsigned().expect("the claim is constant"));
    let pointer = at.operand(0);
    // A reference of C++ is not checked where it is made.
    let is_variable = pointer.base().is_alloca() || pointer.base().is_global_variable();
    known_alignment(function, pointer, &|_| None) >= Some(claim.alignment())
        && (is_variable || crate::names::is_rust(function.module()))
}

fn is_valid(function: Value, at: Value) -> bool {
    let (module, (expected, grounds)) = (function.module(), Expected::of_marker(at));
    let value = at.operand(0);
    if let Some(number) = value.unsigned().or(value.is_zero().then_some(0)) {
        return expected.rule(false).allows(number);
    }
    if value.is_undefined() {
        return false;
    }
    let is_reference = || known_alignment(function, value, &|_| None) >= Some(expected.alignment);
    let is_known_valid = || {
        let stated = match function.parameter_index(value) {
            Some(index) => {
                Expected::of_attributes(module, function, Position::Parameter(index), value.ty())
            }
            None if value.is_call() && value.callee().is_function() => {
                Expected::of_attributes(module, value.callee(), Position::Result, value.ty())
            }
            None => None,
        };
        let is_bool = value.is(Opcode::LLVMZExt) && value.operand(0).ty() == module.int(1);
        stated == Some(expected)
            || (is_bool && [0, 1].iter().all(|&it| expected.rule(false).allows(it)))
    };
    match grounds {
        Grounds::Loaded => sources(module, value).is_empty(),
        _ if value.ty().is_pointer() => !value.is(Opcode::LLVMLoad) && is_reference(),
        Grounds::Converted => is_known_valid(),
        Grounds::Received => false,
    }
}

fn are_apart(function: Value, at: Value) -> bool {
    let module = function.module();
    let (to, from) = (at.operand(0), at.operand(1));
    let ((base, offset), (other, other_offset)) =
        (module.base_and_offset(to), module.base_and_offset(from));
    let size = at.operand(2).unsigned();
    if size == Some(0) || base == other {
        return size.is_some_and(|size| offset.abs_diff(other_offset) >= size);
    }
    let bases = [to.base(), from.base()];
    let is_object = |base: &Value| is_slot(*base) || base.is_global_variable();
    let is_constant = from.base().is_global_variable() && from.base().is_read_only();
    let is_alone = |(slot, other): (Value, Value)| is_slot(slot) && is_only_way_in(slot, other);
    bases[0] != bases[1]
        && (is_constant
            || bases.iter().all(is_object)
            || [(bases[0], bases[1]), (bases[1], bases[0])].into_iter().any(is_alone))
}

/// Whether another pointer cannot lead into a slot.
fn is_only_way_in(slot: Value, other: Value) -> bool {
    let mut derived = vec![slot];
    while let Some(value) = derived.pop().filter(|_| !other.is_argument()) {
        for user in value.users() {
            match role(user, value) {
                Role::Derives | Role::Retags if user != other => derived.push(user),
                Role::Address | Role::Checks => {}
                _ => return false,
            }
        }
    }
    true
}

/// SROA leaves a store to `poison` where a typed load could only have read uninitialised bytes, and the
/// next pass would drop the whole path. This says what has happened, first.
pub fn state_undefined_loads(function: Value) {
    let is_trace = |at: &Value| at.is(Opcode::LLVMStore) && at.operand(1).is_undefined();
    if !function.has(Position::Function, USERS) {
        return;
    }
    let module = function.module();
    for store in function.blocks().flat_map(Block::instructions).filter(is_trace) {
        let is_stated =
            |at: Value| Marker::of(at) == Some(Marker::Typed) && at.operand(0).is_undefined();
        if !store.previous().is_some_and(is_stated) {
            let place =
                std::iter::successors(Some(store), |at| at.next()).find_map(Value::location);
            let any = Expected::any(module, module.int(64)).expect("it is a word");
            any.emit(
                &Builder::before(store).located(place),
                module.int(64).undefined(),
                Grounds::Loaded,
            );
        }
    }
}
