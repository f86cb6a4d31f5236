//! Marks the addresses whose alignment the compiler claims, and that may not have it.

use bsan_abi::checks::{Claim, Purpose};

use super::super::pointees::{Pointees, field_at, pointee_alignment};
use super::super::retag_calls::{IN_REGISTER, is_call_of};
use super::Claims;
use crate::arch::VECTOR_ALIGNMENT;
use crate::claims::known_alignment;
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{Marker, TOLERATED_NOTE};

fn emit(claims: &Claims, builder: &Builder, pointer: Value, alignment: u64, purpose: Purpose) {
    let claim = builder.module.word(Claim::new(alignment, purpose).0);
    claims.made(Marker::Aligned.emit(builder, &[pointer, claim]));
}

fn purpose_of(access: Value) -> Purpose {
    if access.is(Opcode::LLVMLoad) { Purpose::Read } else { Purpose::Write }
}

/// The pointers of `memcpy`, `memmove` or `memset`, with what is claimed of them.
fn bulk_operands(call: Value) -> impl Iterator<Item = (Value, u64, Purpose)> {
    let count = if call.is_copy() { 2 } else { usize::from(call.calls_intrinsic("memset")) };
    [Purpose::Write, Purpose::Read].into_iter().enumerate().take(count).map(move |(index, why)| {
        let claimed = call.attribute_number(Position::Parameter(index), "align");
        (call.operand(index), claimed.unwrap_or(1), why)
    })
}

struct Marking<'a> {
    claims: &'a Claims<'a>,
    pointees: &'a Pointees,
}

impl Marking<'_> {
    fn known(&self, pointer: Value) -> Option<u64> {
        known_alignment(self.claims.body.function, pointer, &|value| {
            if is_call_of(value, IN_REGISTER) {
                return self.known(value.operand(0)).max(self.pointees.alignment(value));
            }
            // Half of a result in two registers has no attributes.
            let call = value.is(Opcode::LLVMExtractValue).then(|| value.operand(0))?;
            let callee = call.is_call().then(|| call.callee()).filter(|it| it.is_function())?;
            let offset = self.claims.body.module.member(call.ty(), value.indices()[0].into()).0;
            pointee_alignment(field_at(callee.result_debug_type()?, offset as u64)?)
        })
    }

    fn require(&self, at: Value, pointer: Value, alignment: u64, purpose: Purpose) {
        if alignment > 1 && pointer.ty().is_pointer() && self.known(pointer) < Some(alignment) {
            emit(self.claims, &Builder::before(at), pointer, alignment, purpose);
        }
    }

    /// For an argument or a result that is a reference, or an `Option` of one.
    fn require_stated(&self, at: Value, pointer: Value, subject: Value, place: Position) {
        if let Some(alignment) = subject.attribute_number(place, "align") {
            let is_not_null =
                subject.has(place, "nonnull") || subject.has(place, "dereferenceable");
            let purpose = if is_not_null { Purpose::Reference } else { Purpose::Use };
            self.require(at, pointer, alignment, purpose);
        }
    }

    /// An `Option` of a reference is put together in a slot, and the load from there claims the alignment.
    fn wrapped_result(&self, result: Value) {
        let stated = self.claims.body.function.attribute_number(Position::Result, "align");
        let slot =
            result.is(Opcode::LLVMLoad).then(|| result.operand(0)).filter(|it| it.is_alloca());
        let Some((slot, alignment)) = slot.zip(stated) else { return };
        let is_wrapping =
            |at: &Value| at.is(Opcode::LLVMStore) && is_call_of(at.operand(0), IN_REGISTER);
        for store in slot.users().filter(is_wrapping).collect::<Vec<_>>() {
            self.require(store, store.operand(0), alignment, Purpose::Reference);
        }
    }

    /// The retag itself reports a null reference, unless that covers no bytes.
    fn reference(&self, retag: Value) {
        let Some(alignment) = self.pointees.alignment(retag) else { return };
        let pointer = retag.operand(0);
        let is_in_doubt = match self.known(pointer) {
            Some(known) => known < alignment,
            None => alignment > 1 || retag.operand(1).is_zero(),
        };
        if is_in_doubt && !pointer.is_undefined() {
            let builder = Builder::after(retag).located(super::super::retags::statement_of(retag));
            emit(self.claims, &builder, pointer, alignment, Purpose::Reference);
        }
    }
}

pub fn mark_rust(claims: &Claims, pointees: &Pointees) {
    let marking = Marking { claims, pointees };
    for &at in &claims.body.instructions {
        if let Some((address, _)) = at.access() {
            marking.require(at, address, at.alignment(), purpose_of(at));
        } else if is_call_of(at, IN_REGISTER) {
            marking.reference(at);
        } else if at.intrinsic().is_some() {
            bulk_operands(at)
                .for_each(|(pointer, claimed, why)| marking.require(at, pointer, claimed, why));
        } else if at.is_call() {
            for (index, argument) in at.arguments().enumerate().filter(|it| it.1.ty().is_pointer())
            {
                if !at.has(Position::Parameter(index), "byval") {
                    marking.require_stated(at, argument, at, Position::Parameter(index));
                }
            }
        } else if at.is(Opcode::LLVMRet) && at.exit_point() == Some(at) {
            for result in at.operands().filter(|result| result.ty().is_pointer()) {
                marking.require_stated(at, result, claims.body.function, Position::Result);
                marking.wrapped_result(result);
            }
        }
    }
}

/// Only what the processor would fault on, or would not do atomically, is marked. A scalar's claim is
/// noted on its check instead, and reported on request.
pub fn mark_c(claims: &Claims) {
    let body = claims.body;
    let is_in_doubt = |pointer: Value, alignment| {
        let known = || known_alignment(body.function, pointer, &|_| None);
        let is_variable = pointer.base().is_alloca() || pointer.base().is_global_variable();
        alignment > 1 && pointer.ty().is_pointer() && !(is_variable && known() >= Some(alignment))
    };
    let require = |at, pointer, alignment, purpose| {
        if is_in_doubt(pointer, alignment) {
            emit(claims, &Builder::before(at), pointer, alignment, purpose);
        }
    };
    let tolerate = |at: Value, pointer, alignment: u64| {
        let check = at.previous().filter(|&it| Marker::of(it).is_some_and(Marker::is_check));
        if let Some(check) = check.filter(|_| is_in_doubt(pointer, alignment)) {
            check.set_note(TOLERATED_NOTE, &[alignment.ilog2() as u8]);
        }
    };
    for &at in &body.instructions {
        if let Some((address, ty)) = at.access() {
            // A field of an over-aligned struct is said to have the struct's alignment.
            let alignment = at.alignment().min(1 << body.module.stored_size(ty).max(1).ilog2());
            if at.is_atomic() || (ty.is_vector() && alignment >= VECTOR_ALIGNMENT) {
                require(at, address, alignment, purpose_of(at));
            } else {
                tolerate(at, address, alignment);
            }
        } else if at.calls_intrinsic("assume") {
            at.assumed_alignment()
                .inspect(|&(it, alignment)| require(at, it, alignment, Purpose::Use));
        } else if at.intrinsic().is_some() {
            let is_wide = || at.operand(2).unsigned() >= Some(VECTOR_ALIGNMENT);
            for (pointer, claimed, purpose) in bulk_operands(at) {
                if claimed >= VECTOR_ALIGNMENT && is_wide() {
                    require(at, pointer, VECTOR_ALIGNMENT, purpose);
                } else if let (Purpose::Write, Some(size @ 1..)) =
                    (purpose, at.operand(2).unsigned())
                {
                    // clang takes the claim from a pointer's type, and a short copy becomes a store.
                    tolerate(at, pointer, claimed.min(1 << size.ilog2()));
                }
            }
        }
    }
}
