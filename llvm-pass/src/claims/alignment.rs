//! The alignment that a pointer has for certain.

use crate::ir::{Module, Opcode, Position, Value};
use crate::markers::Marker;

/// None for a raw pointer, which may be null too. A reference is taken to have what its type says, since
/// it was checked where it was made. `of_call` may know more of a call's result than its attributes tell.
pub fn known_alignment(
    function: Value,
    pointer: Value,
    of_call: &dyn Fn(Value) -> Option<u64>,
) -> Option<u64> {
    let of_operand = || known_alignment(function, pointer.operand(0), of_call);
    if pointer.is_alloca() || pointer.is_global_variable() {
        return Some(pointer.alignment().max(1));
    }
    if let Some(index) = function.parameter_index(pointer) {
        return stated(function, Position::Parameter(index));
    }
    match pointer.opcode()? {
        Opcode::LLVMGetElementPtr => Some(of_operand()?.min(of_step(function.module(), pointer))),
        Opcode::LLVMLoad => match pointer.metadata_numbers("align") {
            Some(numbers) => numbers.first().copied(),
            None => pointer.has_metadata("nonnull").then_some(1),
        },
        _ if matches!(Marker::of(pointer), Some(Marker::Retag | Marker::Slot)) => of_operand(),
        _ if pointer.is_call() => of_call(pointer).or_else(|| stated(pointer, Position::Result)),
        Opcode::LLVMExtractValue => of_call(pointer),
        _ => None,
    }
}

fn stated(subject: Value, at: Position) -> Option<u64> {
    let is_reference = || ["nonnull", "dereferenceable"].iter().any(|name| subject.has(at, name));
    subject.attribute_number(at, "align").or_else(|| is_reference().then_some(1))
}

/// The largest power of two that divides whatever a `getelementptr` adds.
fn of_step(module: Module, step: Value) -> u64 {
    let unit = module.constant_step(step).map(|bytes| bytes as u64).or_else(|| module.stride(step));
    1 << unit.unwrap_or(1).trailing_zeros().min(32)
}
