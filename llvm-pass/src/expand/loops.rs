//! Where a function is likely to spend its time.

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Value};

/// A loop with more weight than this is not small.
const MAX_LOOP: usize = 48;

/// The blocks of the lightest small loops, as many as have a given weight in all.
pub fn small_loops(
    blocks: &[Block],
    weight: impl Fn(Block) -> usize,
    mut allowance: usize,
) -> HashSet<Block> {
    let order: HashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let predecessors = |block: Block| {
        block.branches_here().map(Value::block).filter(|from| order.contains_key(from))
    };
    let mut loops = Vec::new();
    for &header in blocks {
        let mut pending: Vec<Block> =
            predecessors(header).filter(|from| order[from] >= order[&header]).collect();
        let (mut body, mut total) = (HashSet::<Block>::new(), 0);
        while let Some(block) = pending.pop().filter(|_| total <= MAX_LOOP) {
            if order[&block] >= order[&header] && body.insert(block) {
                total += weight(block);
                pending.extend(predecessors(block).filter(|_| block != header));
            }
        }
        loops.extend((total <= MAX_LOOP && !body.is_empty()).then_some((total, body)));
    }
    loops.sort_by_key(|&(total, _)| total);
    let mut found = HashSet::new();
    for (_, body) in loops {
        let added = body.difference(&found).copied().map(&weight).sum();
        let Some(left) = allowance.checked_sub(added) else { break };
        allowance = left;
        found.extend(body);
    }
    found
}
