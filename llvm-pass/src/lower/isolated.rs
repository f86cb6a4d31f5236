//! Finds the reads through a cast integer that cannot be one step of a walk over the stack.

use bsan_abi::Provenance;
use hashbrown::HashSet;

use crate::ir::{Block, Opcode, Value};
use crate::markers::Marker;

/// How many operations may lie between an integer and its source.
const MAX_STEPS: u32 = 6;
/// With more blocks than this after it, a block is taken to be in a loop.
const MAX_BLOCKS: usize = 500;

/// It is in no loop, and its function's caller has not chosen the address.
pub fn is_isolated(read: Value) -> bool {
    let cast = read.operand(0).base();
    Marker::of(cast) == Some(Marker::Assign)
        && cast.operand(1).integer() == Some(Provenance::WILDCARD.0 as i64)
        && is_made_here(cast.operand(0), MAX_STEPS)
        && !may_repeat(read.block())
}

fn is_made_here(value: Value, steps: u32) -> bool {
    match value.opcode() {
        None => value.is_constant(),
        Some(Opcode::LLVMPtrToInt) => true,
        Some(Opcode::LLVMLoad) => value.operand(0).base().is_alloca(),
        _ if value.is_call() && value.intrinsic().is_none() => true,
        _ => steps > 0 && value.operands().all(|operand| is_made_here(operand, steps - 1)),
    }
}

fn may_repeat(block: Block) -> bool {
    let (mut pending, mut seen) = (vec![block], HashSet::new());
    while let Some(from) = pending.pop() {
        pending.extend(from.successors().filter(|&next| seen.insert(next)));
        if seen.contains(&block) || seen.len() > MAX_BLOCKS {
            return true;
        }
    }
    false
}
