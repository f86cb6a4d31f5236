//! Gives the source's casts between pointers and integers their meaning.
//!
//! After this stage, a bare `ptrtoint` or `inttoptr` keeps provenance: those that SROA makes stand
//! for a pointer that passed through memory of another type.

use bsan_abi::Provenance;
use bsan_abi::rustc::library;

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
        } else if !body.is_rust && may_load_pointer_as_integer(at) {
            Marker::Reveal.emit(&Builder::after(at), &[at]);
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
    if !body.is_rust {
        return !cast.name().starts_with("sub.ptr.");
    }
    // Rust's library says so when it means to expose. Its other casts are transmutes.
    if body.is_library {
        return body.function.source_name() == b"expose_provenance";
    }
    cast.is_unused() || !cast.users().all(|user| is_compilers_test(user, 6))
}

/// Whether the address only ends up choosing a variant, or in the check that rustc puts before a
/// dereference. Neither can be written in Rust: a condition in the source is always a branch.
fn is_compilers_test(user: Value, depth: u32) -> bool {
    use Opcode::*;
    match user.opcode() {
        Some(LLVMSelect) => true,
        Some(LLVMICmp | LLVMAnd | LLVMXor | LLVMAdd | LLVMSub | LLVMTrunc) => {
            depth > 0
                && !user.is_unused()
                && user.users().all(|next| is_compilers_test(next, depth - 1))
        }
        _ if user.is_branch() => {
            user.block().successors().any(|arm| arm.instructions().any(fails_pointer_check))
        }
        _ => user.calls_intrinsic("assume") || fails_pointer_check(user),
    }
}

fn fails_pointer_check(at: Value) -> bool {
    let is_about_pointer =
        |name: &str| name.contains(library::MISALIGNED_PANIC) || name.contains(library::NULL_PANIC);
    at.is_call() && crate::names::starts_panic(at) && is_about_pointer(at.callee().name())
}

/// C exposes a pointer by reading it as an integer too, through a union or after a `memcpy`. That
/// cannot be so for a variable that only ever holds integers, and clang's atomics only move it.
fn may_load_pointer_as_integer(at: Value) -> bool {
    if !at.is(Opcode::LLVMLoad) || !at.ty().is_i64() || at.is_atomic() {
        return false;
    }
    let address = at.operand(0);
    let is_integer_use = |user: Value| {
        user.calls_intrinsic("lifetime")
            || Marker::of(user).is_some()
            || user.access().is_some_and(|(place, ty)| place == address && ty.is_i64())
    };
    // Looking at every use for each load would be quadratic.
    const MAX_USES: usize = 256;
    let is_integer_variable = address.is_alloca()
        && address.allocated_type().is_i64()
        && address.users().take(MAX_USES).all(is_integer_use);
    !is_integer_variable && !at.users().all(Value::is_atomic)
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
