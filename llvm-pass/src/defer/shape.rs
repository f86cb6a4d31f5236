//! Which blocks come before which, and which run only on the way to a panic.

use crate::ir::Opcode;
use crate::simplify::Flow;

pub struct Shape {
    /// The nearest block that every path to each passes.
    dominators: Vec<usize>,
    is_cold: Vec<bool>,
}

impl Shape {
    pub fn new(flow: &Flow) -> Self {
        let mut shape = Self { dominators: vec![0], is_cold: vec![false; flow.blocks.len()] };
        for (block, node) in flow.blocks.iter().enumerate().skip(1) {
            let earlier = node.predecessors.iter().copied().filter(|&from| from < block);
            let nearest = earlier.reduce(|one, other| shape.common_dominator(one, other));
            shape.dominators.push(nearest.unwrap_or(0));
        }
        // A loop with a second way in would make that wrong, so then nothing is claimed.
        let is_loop = |from, to| shape.common_dominator(from, to) == to;
        let mut blocks = flow.blocks.iter().enumerate();
        if !blocks.all(|(from, at)| at.successors.iter().all(|&to| to > from || is_loop(from, to)))
        {
            shape.dominators.fill(0);
        }
        for (block, node) in flow.blocks.iter().enumerate().rev() {
            let is_pad = node.block.instructions().take_while(|&at| at != node.block.start());
            shape.is_cold[block] = is_pad.last().is_some_and(|at| at.is(Opcode::LLVMLandingPad))
                || (!node.block.terminator().is(Opcode::LLVMRet)
                    && node.successors.iter().all(|&next| shape.is_cold[next]));
        }
        shape
    }

    fn common_dominator(&self, mut one: usize, mut other: usize) -> usize {
        while one != other {
            (one, other) = (one.min(other), self.dominators[one.max(other)]);
        }
        one
    }

    /// Whether every path to `event` passes `earlier`, or they are the same.
    pub fn dominates(&self, flow: &Flow, earlier: usize, event: usize) -> bool {
        let (first, second) = (flow.events[earlier].block, flow.events[event].block);
        earlier <= event && self.common_dominator(first, second) == first
    }

    pub fn is_cold(&self, block: usize) -> bool {
        self.is_cold[block]
    }
}
