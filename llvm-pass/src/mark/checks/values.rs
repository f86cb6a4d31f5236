//! Marks the values that must be valid and initialised, where no load might be left to tell.
//!
//! `lower` checks each typed load that is still there. A marker keeps a load that nothing else uses, and
//! follows a value out of a stack slot that LLVM goes on to remove.

use bsan_abi::checks::Promise;
use bsan_abi::rustc::library;
use hashbrown::HashSet;

use super::super::retag_calls::{IN_REGISTER, is_call_of, retags_memory};
use super::{Author, Claims, aborts, promises, unwritten};
use crate::claims::{Expected, Grounds};
use crate::ir::{Builder, Opcode, Position, Predicate, Value};
use crate::markers::CONSTANT_NOTE;

/// The entries of a vtable need no check.
pub fn spare_constants(claims: &Claims) {
    let loads = claims.body.instructions.iter().filter(|at| at.is(Opcode::LLVMLoad));
    loads
        .filter(|it| it.has_metadata("invariant.load"))
        .for_each(|it| it.set_note(CONSTANT_NOTE, b""));
}

/// `gaps` are the slots that their stores do not fill.
pub fn mark(claims: &Claims, gaps: HashSet<Value>) {
    let mut filled = filled_slots(claims);
    filled.extend(gaps);
    for &at in &claims.body.instructions {
        match at.opcode() {
            Some(Opcode::LLVMLoad) => load(claims, at, &filled),
            Some(Opcode::LLVMSwitch) if claims.author == Author::User => switch(at),
            Some(Opcode::LLVMCall) if at.calls_intrinsic("assume") => assumption(claims, at),
            Some(Opcode::LLVMRet) if claims.author == Author::Unsafe => result(claims, at),
            _ if unwritten::calls(at, library::ASSUME_INIT) => assume_init(claims, at),
            _ => {}
        }
    }
}

/// The slots that get bytes of which nothing is known, from a copy or through their address.
fn filled_slots(claims: &Claims) -> HashSet<Value> {
    let mut slots = HashSet::new();
    for &at in &claims.body.instructions {
        if at.is_copy() {
            slots.insert(at.operand(0).base());
        } else if at.is(Opcode::LLVMStore) {
            let value = at.operand(0);
            let is_untyped = match value.opcode() {
                Some(Opcode::LLVMLoad) => !value.has_metadata("noundef"),
                Some(Opcode::LLVMExtractValue) => false,
                _ => value.is_call() && !is_typed_result(value),
            };
            slots
                .extend(is_untyped.then(|| at.operand(1).base()).into_iter().chain([value.base()]));
        } else if at.is_call() && at.intrinsic().is_none() && !retags_memory(at) {
            slots.extend(at.arguments().map(Value::base));
        }
    }
    slots
}

fn is_typed_result(call: Value) -> bool {
    call.has(Position::Result, "noundef")
        || is_call_of(call, IN_REGISTER)
        || call.intrinsic().is_some()
}

fn load(claims: &Claims, load: Value, filled: &HashSet<Value>) {
    let (function, base) = (claims.body.function, load.operand(0).base());
    let is_lent = || {
        let index = function.parameter_index(base);
        index.is_some_and(|index| super::super::lending::lent_size(function, index).is_some())
    };
    let is_needed = match claims.author {
        _ if load.has_metadata(CONSTANT_NOTE) || base.is_constant() => false,
        Author::User => !base.is_alloca() || load.has_metadata("range") || filled.contains(&base),
        _ => base.is_argument() && !is_lent(),
    };
    let expected = Expected::of_load(claims.body.module, load).filter(|_| is_needed);
    if let Some(expected) = expected {
        expected.emit(&Builder::after(load), load, Grounds::Loaded).inspect(|&it| claims.made(it));
    }
}

/// A range cannot say that an enum's tags have gaps, but a `match` on them does.
fn switch(at: Value) {
    let default = at.block().successors().next().expect("a switch has a default");
    let tags: Option<Vec<i64>> = at.cases().into_iter().map(|(tag, _)| tag.integer()).collect();
    let has_gaps = |tags: Vec<i64>| {
        let bounds = tags.iter().min().zip(tags.iter().max());
        bounds.is_some_and(|(least, &most)| least.abs_diff(most) >= tags.len() as u64)
    };
    if default.instructions().all(|at| at.is(Opcode::LLVMUnreachable)) && tags.is_some_and(has_gaps)
    {
        let stray = at.block().function().add_block();
        let builder = &Builder::at_end(stray).located(at.location_or_function());
        aborts::stray_tag(builder, at.operand(0));
        builder.jump(default);
        at.set_default(stray);
    }
}

/// rustc assumes the range of whatever it transmutes, and of much that is valid anyway.
fn assumption(claims: &Claims, at: Value) {
    let is_promised = claims.author == Author::Unsafe && claims.name.contains(library::UNCHECKED);
    let condition = at.operand(0);
    if condition.is_constant() || !(is_promised || claims.author == Author::User) {
        return;
    }
    let builder = &Builder::before(at);
    match assumed_range(claims, condition) {
        Some((value, _)) if value.ty().is_pointer() && is_plainly_not_null(claims, value) => {}
        Some((value, expected)) => {
            expected.emit(builder, value, Grounds::Converted).inspect(|&it| claims.made(it));
        }
        None if is_promised => promises::emit(claims, builder, condition, Promise::Assumption),
        None => {}
    }
}

fn assumed_range(claims: &Claims, condition: Value) -> Option<(Value, Expected)> {
    let predicate = condition.is_instruction().then(|| condition.predicate())??;
    let (value, limit) = (condition.operand(0), condition.operand(1));
    let any = Expected::any(claims.body.module, value.ty())?;
    match predicate {
        Predicate::LLVMIntNE if value.ty().is_pointer() && limit.is_zero() => {
            Some((value, any.within(1, u64::MAX)))
        }
        Predicate::LLVMIntULE => {
            let span = limit.unsigned()?;
            let is_shifted = value.is(Opcode::LLVMSub) && value.next() == Some(condition);
            match is_shifted.then(|| value.operand(1).unsigned()).flatten() {
                Some(first) => {
                    Some((value.operand(0), any.within(first, first.wrapping_add(span))))
                }
                None => Some((value, any.within(0, span))),
            }
        }
        Predicate::LLVMIntUGE => Some((value, any.within(limit.unsigned()?, u64::MAX))),
        _ => None,
    }
}

/// A pointer that is retagged is checked there, unless rustc has taken it for another variant's.
fn is_plainly_not_null(claims: &Claims, pointer: Value) -> bool {
    is_call_of(pointer, IN_REGISTER)
        || if pointer.is_constant() {
            !pointer.is_zero()
        } else {
            pointer.is(Opcode::LLVMExtractValue)
                || pointer.users().any(|user| is_call_of(user, IN_REGISTER))
                || crate::claims::known_alignment(claims.body.function, pointer, &|_| None)
                    .is_some()
        }
}

/// A value that fits in registers is never loaded as its new type.
fn assume_init(claims: &Claims, call: Value) {
    let (module, callee, builder) = (claims.body.module, call.callee(), &Builder::before(call));
    let whole = Expected::of_attributes(module, callee, Position::Result, call.ty());
    if let Some(expected) = whole.filter(|_| module.stored_size(call.ty()) <= 8) {
        expected.emit(builder, call.operand(0), Grounds::Loaded).inspect(|&it| claims.made(it));
    } else if call.ty().is_struct() && callee.result_debug_type().is_some_and(unwritten::is_solid) {
        for half in call.arguments().take(2) {
            let marker = Expected::any(module, half.ty())
                .and_then(|it| it.emit(builder, half, Grounds::Loaded));
            marker.inspect(|&it| claims.made(it));
        }
    }
}

/// A volatile or an unaligned load says nothing of its type, but the function that returns it does.
fn result(claims: &Claims, exit: Value) {
    let (module, function) = (claims.body.module, claims.body.function);
    let gives_type =
        [library::READ, library::TRANSMUTE].iter().any(|it| claims.name.starts_with(it));
    let Some(result) = exit.operands().next().filter(|_| gives_type) else { return };
    let expected = Expected::of_attributes(module, function, Position::Result, result.ty());
    let whole = if result.is(Opcode::LLVMTrunc) { result.operand(0) } else { result };
    if let Some(expected) = expected.filter(|it| module.stored_size(whole.ty()) == it.size.into()) {
        expected
            .emit(&Builder::before(exit), whole, Grounds::Loaded)
            .inspect(|&it| claims.made(it));
    }
}
