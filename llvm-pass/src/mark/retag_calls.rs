//! The calls by which rustc asks for a retag.

use crate::ir::Value;

pub const IN_REGISTER: &str = bsan_abi::rustc::RETAG_IN_REGISTER;
pub const IN_MEMORY: &str = bsan_abi::rustc::RETAG_IN_MEMORY;

/// `(address, function, flags)`: what [`super::trees`] leaves in a tree's place.
pub const IN_TREE: &str = "bsan.tree";

pub fn retags_memory(at: Value) -> bool {
    is_call_of(at, IN_MEMORY) || is_call_of(at, IN_TREE)
}

pub fn is_call_of(at: Value, name: &str) -> bool {
    at.is_call() && at.callee().name() == name
}
