//! Finds the reads through a cast integer that cannot be one step of a walk over the stack.

use bsan_abi::Provenance;
use hashbrown::{HashMap, HashSet};

use super::Lowering;
use crate::ir::{Block, Opcode, Value};
use crate::markers::Marker;

/// How many operations may lie between an integer and its source.
const MAX_STEPS: u32 = 6;

impl Lowering<'_> {
    /// It is in no loop, and its caller has not chosen the address.
    pub fn is_isolated(&mut self, read: Value) -> bool {
        let cast = read.operand(0).base();
        let is_cast = Marker::of(cast) == Some(Marker::Assign)
            && cast.operand(1) == self.module.word(Provenance::WILDCARD.0);
        let function = self.function;
        is_cast
            && is_made_here(cast.operand(0), MAX_STEPS)
            && !self.looping.get_or_insert_with(|| looping_blocks(function)).contains(&read.block())
    }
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

/// The blocks between the two ends of a backward branch.
fn looping_blocks(function: Value) -> HashSet<Block> {
    let blocks = function.reverse_postorder();
    let order: HashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let mut first_header = usize::MAX;
    let is_inside = |block: &Block| {
        first_header = block.successors().map(|next| order[&next]).fold(first_header, usize::min);
        first_header <= order[block]
    };
    blocks.iter().copied().rev().filter(is_inside).collect()
}
