//! Where Rust may meet C: the values that it is given there, and the calls that may not match.

use bsan_abi::checks::Sort;

use super::super::lending::returns_alone;
use super::Claims;
use crate::claims::{Expected, Grounds};
use crate::ir::{Builder, Module, Opcode, Position, Type, Value};
use crate::markers::{CHECKED, FOREIGN, Marker, WIDENED};
use crate::names;

/// With these, LLVM would take the checks to be always true.
const CLAIMS: &[&str] = &["range", "align"];

fn has_c_name(function: Value) -> bool {
    let is_reserved = |start: &&str| function.name().starts_with(start);
    !names::is_rust_symbol(function) && !["llvm.", "__rust_", "bsan."].iter().any(is_reserved)
}

/// Only its name, or that it cannot unwind, tells that a function follows C's convention.
fn may_be_called_by_c(function: Value) -> bool {
    let is_taken = |user: Value| {
        user.is_instruction() && !(user.is_call() && user.callee() == function)
            || user.is_constant() && !user.users().any(|it| it.name().starts_with("vtable"))
    };
    has_c_name(function)
        || function.has(Position::Function, "nounwind") && function.users().any(is_taken)
}

fn may_call_c(call: Value) -> bool {
    match call.callee() {
        callee if callee.is_function() => callee.is_declaration() && has_c_name(callee),
        callee if callee.is_assembly() => false,
        _ => call.has(Position::Function, "nounwind") && !call.has(Position::Function, CHECKED),
    }
}

/// A `bool` travels in a byte, of which an `i1` would show one bit. Functions that this module calls
/// directly are left as they are.
pub fn widen_bool_parameters(module: Module) {
    let (bit, byte) = (module.int(1), module.int(8));
    for function in module.functions().into_iter().filter(|&it| super::super::is_checked(it)) {
        let is_called = |user: Value| user.is_call() && user.callee() == function;
        let is_wanted = function.parameters().any(|parameter| parameter.ty() == bit)
            && !function.value_type().is_variadic()
            && !function.users().any(is_called)
            && may_be_called_by_c(function)
            && !function.first_line().is_none_or(names::is_in_library)
            && !function.instructions().iter().any(|at| at.is_must_tail_call());
        if !is_wanted {
            continue;
        }
        let mut stand_ins = Vec::new();
        for (index, parameter) in function.parameters().enumerate().filter(|it| it.1.ty() == bit) {
            let stand_in = Builder::before(function.body_start()).freeze(bit.zero());
            parameter.replace_with(stand_in);
            stand_ins.push((index, stand_in));
        }
        let widened = |it: Value| if it.ty() == bit { byte } else { it.ty() };
        let types: Vec<Type> = function.parameters().map(widened).collect();
        let function = function.retype_parameters(&types);
        for (index, stand_in) in stand_ins {
            let parameter = function.parameters().nth(index).expect("it has as many");
            stand_in.replace_with(Builder::before(stand_in).cast(
                Opcode::LLVMTrunc,
                parameter,
                bit,
            ));
            stand_in.erase();
            function.add(Position::Parameter(index), WIDENED);
        }
    }
}

pub fn mark(claims: &Claims) {
    let (function, module) = (claims.body.function, claims.body.module);
    let is_entry = may_be_called_by_c(function);
    if is_entry || function.has(Position::Function, "nounwind") {
        function.add(Position::Function, FOREIGN);
    }
    for (index, parameter) in function.parameters().enumerate().filter(|_| is_entry) {
        let at = Position::Parameter(index);
        let ty = if function.has(at, WIDENED) { module.int(1) } else { parameter.ty() };
        if !function.has(at, "byval") && !function.has(at, "sret") {
            let builder = Builder::before(function.body_start()).located(function.first_line());
            receive(&builder, parameter, Expected::of_attributes(module, function, at, ty));
        }
    }
    for &call in claims.body.instructions.iter().filter(|at| at.is_call() && may_call_c(**at)) {
        call.add(Position::Function, FOREIGN);
        if returns_alone(call) && !call.is(Opcode::LLVMCallBr) {
            receive_result(module, call);
        }
    }
}

fn receive(builder: &Builder, value: Value, expected: Option<Expected>) {
    let expected =
        expected.filter(|it| it.has_invalid_values() && value.ty() != builder.module.int(1));
    expected.inspect(|it| _ = it.emit(builder, value, Grounds::Received));
}

fn receive_result(module: Module, call: Value) {
    let (ty, callee) = (call.ty(), call.callee());
    let is_declared = callee.is_function() && callee.value_type() == call.signature();
    let subject = if is_declared { callee } else { call };
    let expected = Expected::of_attributes(module, subject, Position::Result, ty);
    let builder = &Builder::after(call);
    if expected.is_some_and(|it| it.sort == Sort::Bool) && ty == module.int(1) {
        let stand_in = builder.freeze(ty.zero());
        call.replace_with(stand_in);
        call.remove(Position::Result, &["zeroext"]);
        call.retype_result(module.int(8));
        stand_in.replace_with(builder.cast(Opcode::LLVMTrunc, call, ty));
        stand_in.erase();
    }
    call.remove(Position::Result, CLAIMS);
    receive(builder, call, expected);
}

/// Follows the marking of all functions, which reads these attributes of their callees.
pub fn forget_claims(function: Value) {
    let is_received = |value: Value| {
        let is_marker = |user: Value| {
            Marker::of(user) == Some(Marker::Typed)
                && Expected::of_marker(user).1 == Grounds::Received
        };
        value.users().any(is_marker)
    };
    if function.is_declaration() && has_c_name(function) {
        function.remove(Position::Result, CLAIMS);
    }
    if function.has(Position::Function, FOREIGN) {
        for (index, _) in function.parameters().enumerate().filter(|it| is_received(it.1)) {
            function.remove(Position::Parameter(index), CLAIMS);
        }
    }
}
