//! Puts a check before everything that touches memory.

use hashbrown::HashSet;

use super::Body;
use super::intrinsics::IntrinsicAccess;
use super::retag_calls::{IN_MEMORY, IN_REGISTER, is_call_of};
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{COMPARES, CONDITIONAL_NOTE, HARMLESS, Marker, VALUE_NOTE, VOLATILE_NOTE};
use crate::names;

pub fn mark(body: &Body, exempt: &HashSet<Value>) {
    for &at in body.instructions.iter().filter(|&at| !exempt.contains(at)) {
        if let Some((address, ty)) = at.access() {
            let (builder, before) = (Builder::before(at), at.previous());
            let size = body.module.word(body.module.stored_size(ty));
            match at.opcode() {
                Some(Opcode::LLVMLoad) => check(&builder, Marker::Read, address, size),
                Some(Opcode::LLVMAtomicCmpXchg) => compare_exchange(&builder, at, size),
                _ => check(&builder, Marker::Write, address, size),
            }
            if let Some(check) = at.previous().filter(|&last| Some(last) != before && body.is_rust)
            {
                note_kind(body, check, at);
            }
        } else if at.is_call() {
            call(body, at);
        } else if body.is_rust && at.is(Opcode::LLVMGetElementPtr) {
            arithmetic(body, at);
        } else if body.is_rust && at.is(Opcode::LLVMUnreachable) {
            unreachable(at);
        }
    }
}

fn note_kind(body: &Body, check: Value, access: Value) {
    if access.is_volatile() {
        check.set_note(VOLATILE_NOTE, b"");
    } else if !body.is_library && access.ty().is_word() && access.has_metadata("noundef") {
        check.set_note(VALUE_NOTE, b"");
    }
}

fn check(builder: &Builder, marker: Marker, address: Value, size: Value) {
    if address.ty().is_pointer() && !size.is_zero() {
        marker.emit(builder, &[address, builder.to_word(size)]);
    }
}

/// A failed exchange only reads. The check must come first, because a successful one may let another
/// thread free the memory. So the runtime takes it for a write if it would succeed at that moment.
fn compare_exchange(builder: &Builder, at: Value, size: Value) {
    let (address, expected) = (at.operand(0), at.operand(1));
    if !address.ty().is_pointer() {
        return;
    }
    check(builder, Marker::Read, address, size);
    let current = builder.load(expected.ty(), address).aligned(at.alignment()).relaxed();
    let written = builder.select(builder.equal(current, expected), size, size.ty().zero());
    let high = match size.integer() {
        Some(16) => builder.binary(Opcode::LLVMLShr, expected, expected.ty().constant(64)),
        _ => size.ty().zero(),
    };
    Marker::Expect.emit(builder, &[builder.to_word(expected), builder.to_word(high)]);
    Marker::Write.emit(builder, &[address, written]).set_note(CONDITIONAL_NOTE, b"");
}

fn call(body: &Body, at: Value) {
    let builder = Builder::before(at);
    let name = at.callee().name();
    if at.is_copy() {
        check(&builder, Marker::Read, at.operand(1), at.operand(2));
        check(&builder, Marker::Write, at.operand(0), at.operand(2));
    } else if at.calls_intrinsic("memset") {
        check(&builder, Marker::Write, at.operand(0), at.operand(2));
    } else if let Some(access) = IntrinsicAccess::of(at) {
        let marker = if access.writes { Marker::Write } else { Marker::Read };
        for (address, size) in access.ranges(&builder) {
            check(&builder, marker, address, size);
        }
    } else if body.is_rust && name == "memcmp" && at.callee().is_declaration() {
        // This is how rustc compares slices, all of whose bytes must be readable.
        check(&builder, Marker::Read, at.operand(0), at.operand(2));
        check(&builder, Marker::Read, at.operand(1), at.operand(2));
        at.add(Position::Function, HARMLESS);
        if body.is_library {
            at.add(Position::Function, COMPARES);
        }
    } else if name.ends_with(bsan_abi::rustc::ALLOCATION_MARKER) || is_pure_call(at) {
        at.add(Position::Function, HARMLESS);
    } else if at.intrinsic().is_none() {
        for (index, argument) in at.arguments().enumerate() {
            if let Some(ty) = at.attribute_type(Position::Parameter(index), "byval") {
                check(&builder, Marker::Read, argument, body.module.word(body.module.size_of(ty)));
            }
        }
    }
}

fn is_pure_call(at: Value) -> bool {
    let callee = at.callee();
    callee.is_function()
        && callee.is_declaration()
        && names::is_pure(callee)
        && !at.call_has(Position::Function, "noreturn")
}

/// Rust's `add`, `offset` and field projections must stay in bounds even if nothing is accessed.
/// Real C steps out of bounds too often for a report to be of use.
fn arithmetic(body: &Body, at: Value) {
    let is_checked_anyway = |user: Value| {
        user.access().is_some_and(|(address, _)| address == at)
            || user.is_copy()
            || is_call_of(user, IN_MEMORY)
            || is_call_of(user, IN_REGISTER)
            || Marker::of(user).is_some_and(Marker::is_check)
    };
    let step = body.module.constant_step(at);
    // The library's fixed steps into a variable or a reference are fields of something that is there.
    let is_field = body.is_library
        && step.is_some()
        && (at.base().is_alloca() || is_call_of(at.operand(0), IN_REGISTER));
    let is_needed = at.is_in_bounds()
        && at.ty().is_pointer()
        && step != Some(0)
        && !at.users().any(is_checked_anyway)
        && !is_field;
    if is_needed {
        Marker::Offset.emit(&Builder::after(at), &[at.operand(0), at]);
    }
}

/// The arms that a `switch` cannot take are left alone, so that LLVM can still drop them.
fn unreachable(at: Value) {
    let diverges = |at: Value| at.is_call() && at.call_has(Position::Function, "noreturn");
    let is_real = |at: &Value| !at.calls_intrinsic("lifetime") && Marker::of(*at).is_none();
    let is_arm = |from: Value| from.is(Opcode::LLVMSwitch);
    let is_explained = match std::iter::successors(at.previous(), |at| at.previous()).find(is_real)
    {
        Some(before) => diverges(before),
        None => at.block().branches_here().any(|from| diverges(from) || is_arm(from)),
    };
    if !is_explained {
        Marker::Unreachable.emit(&Builder::before(at), &[]);
    }
}
