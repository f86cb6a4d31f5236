//! Picks the functions for LLVM's quick code generator, which takes less than half the time.
//!
//! Checked code spends most of its time in the runtime, so the quality of the rest shows only in loops.

use hashbrown::HashSet;

use super::{slots, thread_block};
use crate::ir::{Block, Opcode, Position, Value};
use crate::{budget, names};

/// A function keeps the usual code generator up to this many instructions, and so many more for each one
/// in a small loop.
const SHORT: usize = 30;
const FOR_EACH_HOT: usize = 6;
/// Fewer instructions than this are not worth a block of their own.
const MIN_SPLIT: usize = 6;

pub fn consider(function: Value, hot: &HashSet<Block>) {
    if function.may_be_optimised() && !budget::is_generous() && is_cold(function, hot) {
        function.forbid_optimisation();
    }
    if !function.may_be_optimised() {
        if !returns_twice(function) && !budget::keeps_locals() {
            slots::share(function);
        }
        thread_block::find_after_each_call(function);
        isolate_terminators(function);
    }
}

/// After a `longjmp`, the markers do not say which slots are in use.
fn returns_twice(function: Value) -> bool {
    let mut instructions = function.blocks().flat_map(Block::instructions);
    instructions.any(|at| at.is_call() && at.call_has(Position::Function, "returns_twice"))
}

fn is_cold(function: Value, hot: &HashSet<Block>) -> bool {
    let instructions = function.instructions();
    let in_loops = instructions.iter().filter(|at| hot.contains(&at.block())).count();
    function.has(Position::Function, "noinline")
        && !returns_twice(function)
        && instructions.len() > SHORT + FOR_EACH_HOT * in_loops
        // C makes no retags, and writes out in one long loop what Rust leaves to calls.
        && (names::is_rust(function.module()) || !is_mostly_loops(function))
}

fn is_mostly_loops(function: Value) -> bool {
    let in_loops = function.looping_blocks().into_iter().flat_map(Block::instructions).count();
    in_loops * 3 > function.size() * 2
}

/// It cannot select these, and would leave the rest of their blocks to the usual one too.
fn isolate_terminators(function: Value) {
    let is_hard = |end: &Value| end.is(Opcode::LLVMInvoke) || end.is(Opcode::LLVMSwitch);
    for end in function.blocks().map(Block::terminator).filter(is_hard).collect::<Vec<_>>() {
        let earlier = std::iter::successors(Some(end), |at| at.previous()).nth(MIN_SPLIT);
        if earlier.is_some_and(|at| !at.is_phi()) {
            end.start_block();
        }
    }
}
