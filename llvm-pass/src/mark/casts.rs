//! Gives the source's casts between pointers and integers their meaning.
//!
//! After this stage, a bare `ptrtoint` or `inttoptr` keeps provenance: those that SROA makes stand
//! for a pointer that passed through memory of another type.

use bsan_abi::Provenance;

use super::Body;
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{INTEGER, Marker, POINTER_NOTE};

pub fn mark(body: &Body) {
    for &at in &body.instructions {
        if at.is(Opcode::LLVMPtrToInt) && exposes(body, at) {
            let (builder, pointer) = (Builder::before(at), at.operand(0));
            if pointer.ty().is_pointer() {
                Marker::Expose.emit(&builder, &[pointer]);
            } else if pointer.ty().is_vector() {
                for lane in 0..pointer.ty().lanes() {
                    Marker::Expose.emit(&builder, &[builder.lane(pointer, lane)]);
                }
            }
        } else if at.is(Opcode::LLVMIntToPtr) && at.operand(0).is_atomic() {
            at.operand(0).set_note(POINTER_NOTE, b"");
        } else if at.is(Opcode::LLVMIntToPtr) && at.ty().is_pointer() {
            let word = body.module.word(provenance_of_cast(body).0);
            let assigned = Marker::Assign.emit(&Builder::after(at), &[at, word]);
            at.replace_with(assigned);
            assigned.set_operand(0, at);
        }
    }
}

fn provenance_of_cast(body: &Body) -> Provenance {
    match body.function.source_name() {
        b"without_provenance" | b"without_provenance_mut" if body.is_library => Provenance::NONE,
        _ => Provenance::WILDCARD,
    }
}

/// rustc also casts to test a niche or an alignment, and clang does to subtract pointers.
fn exposes(body: &Body, cast: Value) -> bool {
    // Rust's library says so when it means to expose. Its other casts are transmutes.
    if body.is_rust && body.is_library {
        return body.function.source_name() == b"expose_provenance";
    }
    let may_subtract = !body.is_rust;
    let is_difference = |user: Value| {
        user.is(Opcode::LLVMSub) && user.operands().all(|side| side.is(Opcode::LLVMPtrToInt))
    };
    cast.is_unused() && body.is_rust
        || !cast.users().all(|user| is_test(user, 3) || (may_subtract && is_difference(user)))
}

/// Whether the address only ends up compared with a constant, or in a panic's message.
fn is_test(user: Value, depth: u32) -> bool {
    let has_constant = || user.operands().any(Value::is_constant);
    match user.opcode() {
        Some(Opcode::LLVMICmp) => has_constant(),
        Some(Opcode::LLVMAnd | Opcode::LLVMAdd | Opcode::LLVMSub | Opcode::LLVMTrunc) => {
            depth > 0 && has_constant() && user.users().all(|next| is_test(next, depth - 1))
        }
        _ => user.is_call() && crate::names::starts_panic(user),
    }
}

/// rustc passes a small struct as `i64` by way of a stack slot. Any other `i64` that cannot be
/// uninitialised is an integer, and saying so saves carrying provenance for it.
pub fn note_integers(body: &Body) {
    let is_spilled = |value: Value| {
        value.users().any(|user| user.is(Opcode::LLVMStore) && user.operand(1).base().is_alloca())
    };
    let is_integer = |value: Value| value.ty().is_i64() && !is_spilled(value);
    for (index, parameter) in body.function.parameters().enumerate() {
        if is_integer(parameter) && body.function.has(Position::Parameter(index), "noundef") {
            body.function.add(Position::Parameter(index), INTEGER);
        }
    }
    for &call in body.instructions.iter().filter(|at| at.is_call()) {
        // The attributes of a forced tail call's result must be those of its caller's.
        if is_integer(call) && call.has(Position::Result, "noundef") && !call.is_must_tail_call() {
            call.add(Position::Result, INTEGER);
        }
    }
}
