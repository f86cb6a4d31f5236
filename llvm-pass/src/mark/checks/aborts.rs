//! A debug build tests some claims itself, and aborts if one is false. A report comes first.

use bsan_abi::checks::{Claim, Purpose, Sort};
use bsan_abi::rustc::library;

use super::Claims;
use crate::claims::{Expected, Grounds};
use crate::ir::{Builder, Opcode, Value};
use crate::markers::Marker;
use crate::names;

pub fn mark(claims: &Claims) {
    let module = claims.body.module;
    let text = (claims.name == library::PRECONDITION_CHECK && claims.body.is_library)
        .then(|| precondition(claims))
        .flatten();
    for &at in &claims.body.instructions {
        if at.is(Opcode::LLVMCall) && at.calls_intrinsic("assume") && at.operand(0).is_zero() {
            Marker::Unreachable.emit(&Builder::before(at), &[]);
        }
        if !at.is_call() || !names::starts_panic(at) {
            continue;
        }
        let (builder, name) = (&Builder::before(at), at.callee().name());
        if name.contains(library::MISALIGNED_PANIC) {
            let Some(alignment) = at.operand(0).unsigned() else { continue };
            let pointer = builder.cast(Opcode::LLVMIntToPtr, at.operand(1), module.pointer());
            let claim = module.word(Claim::new(alignment, Purpose::Use).0);
            Marker::Aligned.emit(builder, &[pointer, claim]);
        } else if name.contains(library::NULL_PANIC) {
            let claim = module.word(Claim::new(1, Purpose::Dereference).0);
            Marker::Aligned.emit(builder, &[module.pointer().zero(), claim]);
        } else if name.contains(library::ENUM_PANIC) && at.operand(0).ty().is_integer() {
            stray_tag(builder, at.operand(0));
        } else if let Some((global, length)) = text.filter(|_| name.contains(library::ABORT)) {
            Marker::Precondition.emit(builder, &[global, module.word(length as u64)]);
        }
    }
}

pub fn stray_tag(builder: &Builder, tag: Value) {
    let any = Expected::any(builder.module, builder.module.int(64)).expect("it is a word");
    Expected { sort: Sort::StrayTag, ..any }.emit(
        builder,
        builder.to_word(tag),
        Grounds::Converted,
    );
}

/// The constant with the function's message, and its length.
fn precondition(claims: &Claims) -> Option<(Value, usize)> {
    let operands = claims.body.instructions.iter().flat_map(|at| at.operands());
    operands.filter(|operand| operand.is_global_variable()).find_map(|global| {
        let text = global.initializer()?.constant_bytes()?;
        text.starts_with(library::PRECONDITION_TEXT.as_bytes()).then_some((global, text.len()))
    })
}
