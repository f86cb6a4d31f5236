//! What the shape of a function's control flow says about how often its blocks run.

use hashbrown::{HashMap, HashSet};

use super::{Block, Opcode, Value};

impl Value {
    /// The blocks from which the function can return, and not only unwind or stop.
    pub fn returning_blocks(self) -> HashSet<Block> {
        let ends = self.blocks().map(Block::terminator).filter(|end| end.is(Opcode::LLVMRet));
        let (mut found, mut pending) = (HashSet::new(), ends.collect::<Vec<_>>());
        while let Some(at) = pending.pop() {
            if found.insert(at.block()) {
                pending.extend(at.block().branches_here());
            }
        }
        found
    }

    /// The blocks that lie on some cycle, by Kosaraju's method.
    pub fn looping_blocks(self) -> HashSet<Block> {
        let order = self.reverse_postorder();
        let mut leaders: HashMap<Block, Option<Block>> =
            order.iter().map(|&it| (it, None)).collect();
        let mut found = HashSet::new();
        for leader in order {
            let mut pending = vec![leader];
            while let Some(block) = pending.pop() {
                if leaders.get(&block) == Some(&None) {
                    leaders.insert(block, Some(leader));
                    for from in block.branches_here().map(Value::block) {
                        if leaders.get(&from).is_some_and(|it| it.is_none_or(|it| it == leader)) {
                            found.insert(block);
                            pending.push(from);
                        }
                    }
                }
            }
        }
        found
    }

    /// Its number of instructions.
    pub fn size(self) -> usize {
        self.blocks().flat_map(Block::instructions).count()
    }
}
