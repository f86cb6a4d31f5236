//! Marks what the callers of unsafe functions promise.

use bsan_abi::checks::Promise;
use bsan_abi::rustc::library;

use super::{Author, Claims};
use crate::ir::{Builder, FloatPredicate, Opcode, Predicate, Value};
use crate::markers::Marker;

pub fn emit(claims: &Claims, builder: &Builder, holds: Value, promise: Promise) {
    claims.made(Marker::Promise.emit(builder, &[holds, builder.module.word(promise as u64)]));
}

pub fn mark_rust(claims: &Claims) {
    if claims.author != Author::Unsafe {
        return;
    }
    let name = claims.name;
    let instructions = claims.body.instructions.iter().copied();
    if name.starts_with(library::UNCHECKED) {
        instructions.for_each(|at| arithmetic(claims, at));
    } else if name.ends_with(library::UNCHECKED) {
        instructions.for_each(|at| conversion(claims, at));
    } else if name.starts_with(library::OFFSET_FROM) {
        instructions.for_each(|at| distance(claims, at));
    } else if name.starts_with(library::COPY) && name.ends_with(library::NONOVERLAPPING) {
        mark_copies(claims);
    }
}

/// clang also assigns a struct with `memcpy`, and C may assign one to itself.
pub fn mark_copies(claims: &Claims) {
    let may_be_same = claims.body.module.int(1).constant((!claims.body.is_rust).into());
    for &copy in claims.body.instructions.iter().filter(|at| at.calls_intrinsic("memcpy")) {
        let (builder, to, from) = (&Builder::before(copy), copy.operand(0), copy.operand(1));
        if to.ty().is_pointer() && from.ty().is_pointer() {
            let size = builder.to_word(copy.operand(2));
            claims.made(Marker::Apart.emit(builder, &[to, from, size, may_be_same]));
        }
    }
}

fn arithmetic(claims: &Claims, at: Value) {
    use Opcode::*;
    let (operation, promise) = match at.opcode().filter(|_| at.ty().is_integer()) {
        Some(LLVMAdd) => ("add", Promise::Addition),
        Some(LLVMSub) => ("sub", Promise::Subtraction),
        Some(LLVMMul) => ("mul", Promise::Multiplication),
        Some(LLVMShl | LLVMLShr | LLVMAShr) => return shift(claims, at),
        _ => return,
    };
    let builder = &Builder::before(at);
    let (bit, bits) = (builder.module.int(1), builder.module.bits(at.ty()));
    for (sign, is_promised) in [("u", at.has_no_unsigned_wrap()), ("s", at.has_no_signed_wrap())] {
        if is_promised {
            let name = format!("llvm.{sign}{operation}.with.overflow.i{bits}");
            let pair = builder.module.record(&[at.ty().zero(), bit.zero()]).ty();
            let result = builder.intrinsic(&name, pair, &[at.operand(0), at.operand(1)]);
            emit(claims, builder, builder.equal(builder.field(result, 1), bit.zero()), promise);
        }
    }
}

fn shift(claims: &Claims, at: Value) {
    let (builder, cut) = (&Builder::before(at), at.operand(1));
    let amount = if cut.is(Opcode::LLVMTrunc) { cut.operand(0) } else { cut };
    let width = amount.ty().constant(builder.module.bits(at.ty()));
    emit(claims, builder, builder.compare(Predicate::LLVMIntULT, amount, width), Promise::Shift);
}

/// The fraction is dropped first. A limit that the float's type cannot hold is rounded outwards, or to a
/// value that the other comparison lets through.
fn conversion(claims: &Claims, at: Value) {
    use FloatPredicate::{LLVMRealOGE, LLVMRealOGT, LLVMRealOLT};
    let is_signed = at.is(Opcode::LLVMFPToSI);
    if !(is_signed || at.is(Opcode::LLVMFPToUI)) || !at.ty().is_integer() {
        return;
    }
    let (builder, float) = (&Builder::before(at), at.operand(0));
    let end = 2_f64.powi(builder.module.bits(at.ty()) as i32 - i32::from(is_signed));
    let least = if is_signed { -end } else { 0.0 };
    let is = |predicate, limit| builder.compare_floats(predicate, float, float.ty().real(limit));
    let is_above =
        builder.binary(Opcode::LLVMOr, is(LLVMRealOGE, least), is(LLVMRealOGT, least - 1.0));
    let fits = builder.binary(Opcode::LLVMAnd, is_above, is(LLVMRealOLT, end));
    emit(claims, builder, fits, Promise::Conversion);
}

fn distance(claims: &Claims, at: Value) {
    let is_difference =
        |it: Value| it.is(Opcode::LLVMSub) && it.operands().all(|it| it.is(Opcode::LLVMPtrToInt));
    let remainder = match at.opcode() {
        Some(Opcode::LLVMSDiv) => Opcode::LLVMSRem,
        Some(Opcode::LLVMUDiv) => Opcode::LLVMURem,
        _ => return,
    };
    let difference = at.operand(0);
    if !is_difference(difference) || at.operand(1).is_zero() {
        return;
    }
    let (builder, to, from) =
        (&Builder::before(difference), difference.operand(0), difference.operand(1));
    claims.made(Marker::Distance.emit(builder, &[from.operand(0), to.operand(0)]));
    if difference.has_no_unsigned_wrap() {
        let is_forward = builder.compare(Predicate::LLVMIntUGE, to, from);
        emit(claims, builder, is_forward, Promise::ForwardDistance);
    }
    let builder = &Builder::before(at);
    let rest = builder.binary(remainder, difference, at.operand(1));
    emit(claims, builder, builder.equal(rest, rest.ty().zero()), Promise::WholeDistance);
}
