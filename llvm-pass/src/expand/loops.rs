//! Where a function is likely to spend its time.

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Value};

/// A loop with more fast paths than this is not small.
const MAX_INLINED_IN_LOOP: usize = 48;

/// The blocks of the loops whose total weight is small.
pub fn small_loops(blocks: &[Block], weight: impl Fn(Block) -> usize) -> HashSet<Block> {
    let order: HashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let predecessors = |block: Block| {
        block.branches_here().map(Value::block).filter(|from| order.contains_key(from))
    };
    let mut found = HashSet::new();
    for &header in blocks {
        let mut pending: Vec<Block> =
            predecessors(header).filter(|from| order[from] >= order[&header]).collect();
        let (mut body, mut total) = (HashSet::<Block>::new(), 0);
        while let Some(block) = pending.pop().filter(|_| total <= MAX_INLINED_IN_LOOP) {
            if order[&block] >= order[&header] && body.insert(block) {
                total += weight(block);
                pending.extend(predecessors(block).filter(|_| block != header));
            }
        }
        found.extend(body.into_iter().filter(|_| total <= MAX_INLINED_IN_LOOP));
    }
    found
}
