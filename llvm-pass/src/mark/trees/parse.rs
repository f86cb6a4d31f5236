//! Finds the trees of retags in a function.

use bsan_abi::RetagInfo;
use hashbrown::HashSet;

use super::{Kind, Operand, Operation, Shape, Shapes, Step};
use crate::ir::{Block, Module, Opcode, Value};
use crate::mark::retag_calls::{IN_MEMORY, is_call_of};

/// Retags and switches that follow one another, with nothing else in between.
pub struct Run {
    /// What all their addresses are offsets from.
    pub base: Value,
    pub steps: Vec<Step>,
    pub retags: usize,
    pub is_protected: bool,
    /// Its outermost retags and switches, in order.
    pub parts: Vec<Value>,
    /// The blocks inside those switches.
    pub arms: HashSet<Block>,
    /// The instructions that find its addresses and variants, each before its users.
    pub helpers: Vec<Value>,
}

pub struct Parser<'a> {
    module: Module,
    shapes: &'a mut Shapes,
}

/// It has no effect, and reads no memory.
fn is_idle(at: Value) -> bool {
    use Opcode::*;
    let computes =
        [LLVMPtrToInt, LLVMZExt, LLVMSExt, LLVMTrunc, LLVMAdd, LLVMSub, LLVMICmp, LLVMSelect];
    at.opcode().is_some_and(|opcode| opcode == LLVMGetElementPtr || computes.contains(&opcode))
        || at.calls_intrinsic("assume")
}

impl Run {
    fn new(base: Value) -> Self {
        let (steps, parts, helpers) = (Vec::new(), Vec::new(), Vec::new());
        Self { base, steps, retags: 0, is_protected: false, parts, arms: HashSet::new(), helpers }
    }

    fn absorb(&mut self, other: Run) {
        self.retags += other.retags;
        self.is_protected |= other.is_protected;
        self.arms.extend(other.arms);
        self.helpers.extend(other.helpers);
    }
}

impl<'a> Parser<'a> {
    pub fn new(module: Module, shapes: &'a mut Shapes) -> Self {
        Self { module, shapes }
    }

    /// Those that begin with a switch.
    pub fn runs(mut self, function: Value) -> Vec<Run> {
        let (mut runs, mut taken) = (Vec::new(), HashSet::new());
        let has_switch = |block: &Block| block.terminator().is(Opcode::LLVMSwitch);
        for block in function.reverse_postorder().into_iter().filter(has_switch) {
            if taken.contains(&block) {
                continue;
            }
            let Some(tag) = tag_of(block.terminator()) else { continue };
            let mut run = Run::new(self.module.base_and_offset(tag.operand(0)).0);
            self.extend(&mut run, tag, true);
            let switches = run.parts.iter().filter(|part| part.is(Opcode::LLVMSwitch));
            taken.extend(switches.map(|switch| switch.block()).chain(run.arms.iter().copied()));
            runs.extend((!run.parts.is_empty()).then_some(run));
        }
        runs
    }

    /// Adds the steps from an instruction on, and returns the first instruction that is none of theirs.
    fn extend(&mut self, run: &mut Run, mut start: Value, is_outermost: bool) -> Value {
        loop {
            let mut helpers = Vec::new();
            let mut at = start;
            while is_idle(at) || (at.is(Opcode::LLVMLoad) && !at.is_volatile() && !at.is_atomic()) {
                helpers.push(at);
                at = at.next().expect("a block has a terminator");
            }
            let tag = at.is(Opcode::LLVMSwitch).then(|| tag_of(at)).flatten();
            // rustc loads both halves of a pair, though it needs only the tag.
            let is_spare = |&at: &Value| !at.is(Opcode::LLVMLoad) || Some(at) == tag || is_dead(at);
            let found = match tag {
                _ if !helpers.iter().all(is_spare) => None,
                Some(tag) if helpers.contains(&tag) => self.choice(run.base, tag, at),
                None if is_call_of(at, IN_MEMORY) => self.retag(run.base, at, is_outermost),
                _ => None,
            };
            // An argument's retags may be followed by those of the first statement.
            let is_alike =
                |(_, part): &(Step, Run)| run.retags == 0 || part.is_protected == run.is_protected;
            let Some((step, part)) = found.filter(is_alike) else { return start };
            run.helpers.extend(helpers);
            run.absorb(part);
            run.steps.push(step);
            run.parts.push(at);
            start = at
                .next()
                .unwrap_or_else(|| default_of(at).instructions().next().expect("it is not empty"));
        }
    }

    /// Outside any variant, debug information may know more of a retag than its call says.
    fn retag(&self, base: Value, call: Value, is_outermost: bool) -> Option<(Step, Run)> {
        let (own, offset) = self.module.base_and_offset(call.operand(0));
        let (size, flags, ranges) =
            (call.operand(1), call.operand(2).integer()? as u64, call.operand(3));
        let is_complete = !is_outermost || (!size.is_zero() && ranges.is_zero());
        let is_protected = RetagInfo(flags).has(RetagInfo::PROTECTED);
        let step = Step::Retag { offset, size, flags: flags & !RetagInfo::PROTECTED, ranges };
        (own == base && size.is_constant() && is_complete)
            .then(|| (step, Run { retags: 1, is_protected, ..Run::new(base) }))
    }

    fn choice(&mut self, base: Value, tag: Value, switch: Value) -> Option<(Step, Run)> {
        let (own, offset) = self.module.base_and_offset(tag.operand(0));
        let mut results = vec![tag];
        let mut operations = Vec::new();
        let variant = describe(switch.operand(0), &mut results, &mut operations)?;
        let (join, cases) = (default_of(switch), switch.cases());
        let is_plain = variant == Operand::Result(operations.len())
            && join.branches_here().count() == cases.len() + 1
            && !join.instructions().next()?.is_phi();
        if own != base || !is_plain || cases.is_empty() {
            return None;
        }
        let (mut whole, mut arms) = (Run::new(base), Vec::new());
        for (value, block) in cases {
            let mut arm = Run::new(base);
            let end = self.extend(&mut arm, block.instructions().next()?, false);
            let rejoins = end.is_branch() && end.block().successors().eq([join]);
            if !rejoins || arm.retags == 0 || block.branches_here().count() != 1 {
                return None;
            }
            let joins = arm.parts.iter().filter(|part| part.is(Opcode::LLVMSwitch));
            whole.arms.extend(joins.map(|&part| default_of(part)).chain([block]));
            arms.push((value, arm.steps.drain(..).map(|step| step.from(offset)).collect()));
            whole.absorb(arm);
        }
        let shape = self.shapes.number(Shape::Choice { tag: tag.ty(), operations, arms });
        Some((Step::Nested { offset, shape }, whole))
    }
}

impl Step {
    /// The same step, for a value that starts so many bytes further on.
    fn from(mut self, start: i64) -> Self {
        let (Step::Retag { offset, .. } | Step::Nested { offset, .. }) = &mut self;
        *offset -= start;
        self
    }
}

/// The load that a switch's value is computed from.
fn tag_of(switch: Value) -> Option<Value> {
    let source = |value: &Value| value.operands().find(|operand| !operand.is_constant());
    let mut chain = std::iter::successors(Some(switch.operand(0)), |value| {
        is_idle(*value).then(|| source(value))?
    });
    chain
        .find(|value| !is_idle(*value))
        .filter(|load| load.is(Opcode::LLVMLoad) && load.block() == switch.block())
}

fn is_dead(value: Value) -> bool {
    value.users().all(|user| is_idle(user) && is_dead(user))
}

fn default_of(switch: Value) -> Block {
    switch.block().successors().next().expect("a switch has a default")
}

/// Lists how a value follows from the first of `results`.
fn describe(
    value: Value,
    results: &mut Vec<Value>,
    operations: &mut Vec<Operation>,
) -> Option<Operand> {
    if value.is_constant() {
        return Some(Operand::Constant(value));
    }
    if !results.contains(&value) {
        let opcode = value.opcode().filter(|_| is_idle(value) && value.ty().is_integer())?;
        let operands = value.operands().map(|operand| describe(operand, results, operations));
        let operands = operands.collect::<Option<_>>()?;
        operations.push(Operation {
            kind: Kind(opcode, value.predicate()),
            ty: value.ty(),
            operands,
        });
        results.push(value);
    }
    results.iter().position(|&result| result == value).map(Operand::Result)
}
