//! Keeps [`Thread::site`], which library code takes for its own place in the source.

use std::mem::offset_of;

use bsan_abi::Thread;
use hashbrown::HashMap;

use super::Lowering;
use crate::ir::{Block, Builder, Opcode, Position, Value};

/// A store is known to be redundant across this many blocks.
const LOOK_BACK: usize = 8;

#[derive(Default)]
pub struct CallSite {
    /// Whether the function or its callees may use the site that its caller left.
    pub is_read: bool,
    /// The last site that each block has stored so far. None if a call may not have put it back.
    stored: HashMap<Block, Option<Value>>,
}

impl CallSite {
    /// Each function puts back the site that it found, unless it is left by unwinding.
    fn current(&self, block: Block) -> Option<Value> {
        let only_way_in = |block: &Block| match block.branches_here().take(2).collect::<Vec<_>>()[..]
        {
            [from] if from.is(Opcode::LLVMInvoke) => {
                (from.block().successors().next() == Some(*block)).then(|| from.block())
            }
            [from] => Some(from.block()),
            _ => None,
        };
        let mut path = std::iter::successors(Some(block), only_way_in).take(LOOK_BACK);
        *path.find_map(|block| self.stored.get(&block))?
    }
}

impl Lowering<'_> {
    pub fn note_site(&mut self, builder: &Builder, call: Value) {
        let site = self.site(call);
        if site.is_zero() {
            return;
        }
        if self.call_site.current(call.block()) != Some(site) {
            self.write_thread(builder, offset_of!(Thread, site), site);
        }
        // Unchecked code may have stopped an unwinding, or switched stacks.
        let is_kept = super::callees::is_surely_checked(call)
            && !call.call_has(Position::Function, "returns_twice");
        self.call_site.stored.insert(call.block(), is_kept.then_some(site));
    }

    /// The library function that called this one must find its own caller's site again.
    pub fn restore_site(&mut self) {
        if !self.call_site.stored.is_empty() {
            let saved = self.read_thread(&Builder::before(self.start), offset_of!(Thread, site));
            for exit in self.instructions.iter().filter_map(|at| at.exit_point()) {
                self.write_thread(&Builder::before(exit), offset_of!(Thread, site), saved);
            }
        }
    }
}
