//! What is known beforehand of the function that a call reaches.

use crate::ir::{Linkage, Position, Value};
use crate::markers::CHECKED;
use crate::{mark, names};

/// The functions whose names start like this only carry an exception to its handler, and the pointers
/// in it should stay checked.
const THROWING: [&str; 2] = ["_Unwind_", "__cxa_throw"];

pub fn is_surely_checked(call: Value) -> bool {
    let callee = call.callee();
    // All that marks a naked function's declaration is `noinline`.
    let may_be_naked =
        || callee.has(Position::Function, "noinline") && !callee.has(Position::Function, "cold");
    // The linker may prefer an unchecked definition to a weak one.
    let is_final = || callee.is_local() || callee.linkage() == Linkage::LLVMExternalLinkage;
    call.has(Position::Function, CHECKED)
        || callee.is_function()
            && ((mark::is_checked(callee) && is_final())
                || (names::is_rust_symbol(callee) && !may_be_naked())
                || callee.name().starts_with("__bsan_")
                || THROWING.iter().any(|start| callee.name().starts_with(start)))
}
