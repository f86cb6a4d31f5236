//! Finds where Rust may write a pointer's bytes as an integer, which takes its provenance away.
//!
//! Only the user's stores through raw pointers are looked at, so safe code pays nothing.

use bsan_abi::Provenance;

use super::Body;
use super::lending::is_exclusive;
use super::retag_calls::{IN_REGISTER, is_call_of};
use crate::ir::{Builder, Opcode, Value};
use crate::markers::{INTEGER_NOTE, Marker};

pub fn mark_stores(body: &Body) {
    for &store in body.instructions.iter().filter(|at| at.is(Opcode::LLVMStore)) {
        let (value, address) = (store.operand(0), store.operand(1));
        let size = body.module.stored_size(value.ty());
        let is_in_one_word = size <= 8 && store.alignment() >= size;
        let is_ordinary = !store.is_atomic() && !store.is_volatile();
        if !(is_integer(value) && is_in_one_word && is_ordinary && is_raw(body, address)) {
            continue;
        }
        store.set_note(INTEGER_NOTE, b"");
        // LLVM would see through the copy, and hand on the pointer that was loaded.
        if value.is(Opcode::LLVMLoad) && value.ty().is_i64() {
            let builder = &Builder::before(store);
            let pointer = builder.cast(Opcode::LLVMIntToPtr, value, body.module.pointer());
            let word = body.module.word(Provenance::STRIPPED.0);
            store.set_operand(0, builder.to_word(Marker::Assign.emit(builder, &[pointer, word])));
        }
    }
}

/// Parameters and results are left out: a small struct with a pointer in it travels as an integer.
fn is_integer(value: Value) -> bool {
    use Opcode::*;
    value.ty().is_integer()
        && match value.opcode() {
            Some(LLVMLoad) => value.has_metadata("noundef"),
            Some(LLVMAdd | LLVMSub | LLVMAnd | LLVMOr | LLVMXor) => true,
            _ => value.integer().is_some(),
        }
}

fn is_raw(body: &Body, address: Value) -> bool {
    let base = address.base();
    !(base.is_alloca()
        || base.is_constant()
        || is_exclusive(body, base)
        || is_call_of(base, IN_REGISTER))
}
