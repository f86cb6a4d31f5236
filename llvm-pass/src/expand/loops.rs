//! Guesses where a module spends its time: in its lightest loops, where a call of a fast path would be
//! most of the work, and in an interpreter's loop.

use hashbrown::{HashMap, HashSet};

use crate::ir::{Block, Value};
use crate::{budget, names};

/// A loop with more weight than this is not small.
const MAX_LOOP: usize = 48;
/// Unless the program is built for speed, this much weight may be hot in a function.
const MAX_IN_FUNCTION: usize = 64;
/// In a module it is this much, and this share of all that there is.
const BASE: usize = 1200;
const SHARE: usize = 16;

pub fn hot_blocks(functions: &[Value], weigh: impl Fn(Block) -> usize) -> HashSet<Block> {
    let blocks = functions.iter().flat_map(|function| function.blocks());
    let weights: HashMap<Block, usize> = blocks.map(|block| (block, weigh(block))).collect();
    let mut loops: Vec<_> = functions.iter().flat_map(|&it| small_loops(it, &weights)).collect();
    loops.sort_by_key(|found| found.weight);
    let mut left = BASE + weights.values().sum::<usize>() / SHARE;
    let (mut hot, mut spent) = (HashSet::new(), HashMap::<Value, usize>::new());
    for Loop { function, body, .. } in loops {
        let added: usize = body.difference(&hot).map(|block| weights[block]).sum();
        let spent = spent.entry(function).or_default();
        if budget::is_generous() || (added <= left && *spent + added <= MAX_IN_FUNCTION) {
            (left, *spent) = (left.saturating_sub(added), *spent + added);
            hot.extend(body);
        }
    }
    hot.extend(functions.iter().flat_map(|&function| dispatch_loop(function)));
    hot
}

/// C makes no retags, so there the checks are all of the cost.
fn dispatch_loop(function: Value) -> impl Iterator<Item = Block> {
    let is_wide = !names::is_rust(function.module()) && function.blocks().any(budget::is_dispatch);
    let looping = is_wide.then(|| function.looping_blocks());
    looping.filter(|blocks| blocks.iter().copied().any(budget::is_dispatch)).into_iter().flatten()
}

struct Loop {
    function: Value,
    body: HashSet<Block>,
    weight: usize,
}

fn small_loops(function: Value, weights: &HashMap<Block, usize>) -> Vec<Loop> {
    let blocks = function.reverse_postorder();
    let order: HashMap<Block, usize> = blocks.iter().copied().zip(0..).collect();
    let predecessors = |block: Block| {
        block.branches_here().map(Value::block).filter(|from| order.contains_key(from))
    };
    let mut loops = Vec::new();
    for header in blocks {
        let mut pending: Vec<Block> =
            predecessors(header).filter(|from| order[from] >= order[&header]).collect();
        let (mut body, mut weight) = (HashSet::<Block>::new(), 0);
        while let Some(block) = pending.pop().filter(|_| weight <= MAX_LOOP) {
            if order[&block] >= order[&header] && body.insert(block) {
                weight += weights[&block];
                pending.extend(predecessors(block).filter(|_| block != header));
            }
        }
        if weight <= MAX_LOOP && !body.is_empty() {
            loops.push(Loop { function, body, weight });
        }
    }
    loops
}
