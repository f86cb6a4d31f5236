//! Prepares a function for LLVM's quick code generator.

use crate::ir::{Position, Value};

/// Returns whether the function can have it.
pub fn request(function: Value) -> bool {
    if !function.has(Position::Function, "noinline") {
        return false;
    }
    function.remove(Position::Function, &["optsize", "minsize"]);
    function.add(Position::Function, "optnone");
    // It cannot select these, and leaves the whole of their blocks to the usual one.
    for block in function.blocks().collect::<Vec<_>>() {
        let end = block.terminator();
        let is_hard = end.is_call() || end.is(crate::ir::Opcode::LLVMSwitch);
        if is_hard && std::iter::successors(Some(end), |at| at.previous()).nth(super::knob("X_SPLIT", 3)).is_some_and(|at| !at.is_phi()) {
            end.start_block();
        }
    }
    true
}
