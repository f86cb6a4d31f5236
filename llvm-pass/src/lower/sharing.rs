//! Lets the records of deferred retags share their places, so that inlining does not bloat a frame.

use hashbrown::HashSet;

use crate::ir::{Block, Module, Opcode, Value};

/// A record is offered to this many later ones.
const MAX_PLACES: usize = 32;

/// Each record comes with the block that fills it in, and parents come before their children.
pub fn share(module: Module, records: &[(Value, Block)]) {
    let lives: Vec<_> = records.iter().map(|&(record, birth)| life_of(record, birth)).collect();
    let mut places: Vec<(Value, HashSet<Block>)> = Vec::new();
    for (&(record, _), life) in records.iter().zip(lives) {
        let is_free = |(place, busy): &&mut (Value, HashSet<Block>)| {
            module.fixed_size(*place) >= module.fixed_size(record) && life.is_disjoint(busy)
        };
        match places.iter_mut().rev().take(MAX_PLACES).find(is_free) {
            Some((place, busy)) => {
                record.replace_with(*place);
                record.erase();
                busy.extend(life);
            }
            None => places.push((record, life)),
        }
    }
}

/// The blocks on the paths from a record's birth to its uses, and to those of its children.
fn life_of(record: Value, birth: Block) -> HashSet<Block> {
    let (mut addresses, mut pending) = (vec![record], Vec::new());
    while let Some(address) = addresses.pop() {
        for user in address.users() {
            pending.push(user.block());
            if user.is(Opcode::LLVMGetElementPtr) {
                addresses.push(user);
            } else if user.is(Opcode::LLVMStore) && user.operand(0) == address {
                addresses.push(user.operand(1).base());
            }
        }
    }
    let mut life = HashSet::from([birth]);
    while let Some(block) = pending.pop() {
        if life.insert(block) {
            pending.extend(block.branches_here().map(Value::block));
        }
    }
    life
}
