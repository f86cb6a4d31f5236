//! What an instruction does with the provenance of one of its operands.

use crate::ir::{Opcode, Position, Value};
use crate::markers::{HARMLESS, LENT, Marker};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It needs the address alone. If it touches memory, a marker before it says so.
    Address,
    /// Its result has the same provenance.
    Derives,
    /// Its result may have the same provenance.
    Merges,
    /// It is a check through the pointer.
    Checks,
    Retags,
    /// It hands the pointer to a function.
    Passes,
    Escapes,
}

pub fn role(user: Value, value: Value) -> Role {
    use Opcode::*;
    let address_unless = |escapes: bool| if escapes { Role::Escapes } else { Role::Address };
    match user.opcode() {
        Some(LLVMGetElementPtr) if user.operand(0) != value => Role::Address,
        Some(LLVMGetElementPtr | LLVMFreeze | LLVMPtrToInt | LLVMIntToPtr)
            if user.ty().is_word() =>
        {
            Role::Derives
        }
        Some(LLVMPHI | LLVMSelect) => Role::Merges,
        Some(LLVMLoad | LLVMICmp | LLVMSwitch | LLVMPtrToInt | LLVMTrunc | LLVMZExt)
            if !user.ty().is_vector() || user.is(LLVMLoad) =>
        {
            Role::Address
        }
        Some(LLVMAdd | LLVMSub | LLVMAnd | LLVMOr | LLVMXor | LLVMLShr | LLVMURem) => Role::Address,
        Some(LLVMStore) => address_unless(user.operand(0) == value),
        Some(LLVMAtomicRMW | LLVMAtomicCmpXchg) => {
            address_unless(user.operands().skip(1).any(|v| v == value))
        }
        Some(LLVMCall | LLVMInvoke) => role_in_call(user, value),
        _ => Role::Escapes,
    }
}

fn role_in_call(call: Value, value: Value) -> Role {
    match Marker::of(call) {
        Some(Marker::Expose) => return Role::Escapes,
        Some(Marker::Retag) if call.operand(0) == value => return Role::Retags,
        Some(Marker::Offset) => return Role::Checks,
        Some(marker) if marker.is_check() && call.operand(0) == value => return Role::Checks,
        Some(_) => return Role::Address,
        None => {}
    }
    if let Some(name) = call.intrinsic() {
        // No other intrinsic keeps a pointer, and those that touch memory have markers.
        let keeps = name.starts_with("va_") || call.ty().is_pointer();
        return if keeps { Role::Escapes } else { Role::Address };
    }
    let is_copied = |index| {
        call.has(Position::Parameter(index), LENT) || call.has(Position::Parameter(index), "byval")
    };
    let mut places = call.arguments().enumerate().filter(|(_, argument)| *argument == value);
    if call.has(Position::Function, HARMLESS)
        || call.is_empty_assembly()
        || places.all(|(i, _)| is_copied(i))
    {
        Role::Address
    } else {
        Role::Passes
    }
}
