//! Finds the enums for which rustc emits the wrong variant's retag.
//!
//! When it builds an enum in registers, it takes the discriminant for the variant's index. So a raw
//! pointer or an integer may be retagged as another variant's reference, in IR that looks like any
//! reborrow. Only the debug information shows that a module has such a type, and it leaves out the
//! type of a value that is only handed to other code.

use hashbrown::HashSet;

use super::pointees::field_at;
use crate::ir::{DebugType, Module, Opcode, Position, Value};
use crate::markers::{Marker, VARIABLE_NOTE};
use crate::names;

/// A tag and a pointer.
const SIZE_IN_REGISTERS: u64 = 16;
const PAYLOAD: u64 = 8;

/// A tag is taken for the index of a variant, and no enum has more than this.
const MAX_VARIANTS: i64 = 1024;

/// The sizes of the retags that may be wrong in a module with these types.
pub fn doubtful_sizes(types: &[DebugType]) -> HashSet<u64> {
    let candidates = types.iter().copied().filter(|ty| ty.size() == SIZE_IN_REGISTERS);
    let mut sizes = HashSet::new();
    for variants in candidates.filter_map(DebugType::tagged_variants) {
        for &(tag, variant) in &variants {
            let is_unborrowed = referent(variant).is_none() && !variant.members().is_empty();
            let mistaken = variants.get(tag as usize).filter(|_| is_unborrowed);
            sizes.extend(mistaken.and_then(|&(_, other)| referent(other)).map(DebugType::size));
        }
    }
    sizes
}

/// What a variant's reference or box points to.
fn referent(variant: DebugType) -> Option<DebugType> {
    field_at(variant, PAYLOAD).filter(|ty| ty.is_pointer() && !ty.name().starts_with('*'))?.base()
}

/// Whether a retag's result does nothing but follow a constant tag, into a place whose type the
/// module does not describe.
pub fn may_be_of_unseen_enum(module: Module, retag: Value) -> bool {
    let follows_tag = |user: Value| match user.is_call() {
        true => is_passed_after_tag(user, retag),
        false => is_stored_after_tag(module, user, retag),
    };
    !retag.operand(1).is_zero() && !retag.is_unused() && retag.users().all(follows_tag)
}

fn is_tag(value: Value) -> bool {
    // A tag of one bit reads as -1.
    value.integer().is_some_and(|tag| (-1..MAX_VARIANTS).contains(&tag))
}

fn is_defined(callee: Value) -> bool {
    callee.is_function() && !callee.is_declaration()
}

/// Only Rust's own calling convention passes the two halves as they are. It can unwind, and it says
/// of each reference that it is not null.
fn is_passed_after_tag(call: Value, retag: Value) -> bool {
    let index = call.arguments().position(|argument| argument == retag).filter(|&index| index > 0);
    let is_reference = |index| {
        ["nonnull", "dereferenceable", "dereferenceable_or_null"]
            .iter()
            .any(|name| call.has(Position::Parameter(index), name))
    };
    let is_rust =
        names::is_rust_symbol(call.callee()) || !call.call_has(Position::Function, "nounwind");
    is_rust
        && !is_defined(call.callee())
        && index.is_some_and(|index| is_tag(call.operand(index - 1)) && !is_reference(index))
}

fn is_stored_after_tag(module: Module, store: Value, retag: Value) -> bool {
    if !store.is(Opcode::LLVMStore) || store.operand(0) != retag {
        return false;
    }
    let (base, offset) = module.base_and_offset(store.operand(1));
    let mut earlier = std::iter::successors(store.previous(), |at| at.previous());
    let tag = earlier.find(|at| !at.is(Opcode::LLVMGetElementPtr) && Marker::of(*at).is_none());
    let has_tag = tag.is_some_and(|tag| {
        tag.is(Opcode::LLVMStore)
            && is_tag(tag.operand(0))
            && module.base_and_offset(tag.operand(1)) == (base, offset - PAYLOAD as i64)
    });
    let is_described = || match base.is_alloca() {
        true => {
            base.has_metadata(VARIABLE_NOTE)
                || base.users().any(|user| user.is_call() && is_defined(user.callee()))
        }
        false => !base.is_call(),
    };
    has_tag && !is_described()
}
