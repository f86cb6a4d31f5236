//! Functions and their control flow.

use std::iter::successors;

use hashbrown::HashSet;
use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMBasicBlockRef, LLVMValueRef};
use inkwell::values::FunctionValue;

use super::{Block, Module, Opcode, Position, Type, Value};

unsafe extern "C" {
    fn bsan_drop_variable_records(function: LLVMValueRef);
    fn bsan_start_block(first: LLVMValueRef);
    fn bsan_erase_blocks(blocks: *const LLVMBasicBlockRef, count: usize);
    fn bsan_clone_function(function: LLVMValueRef) -> LLVMValueRef;
}

impl Block {
    pub(super) fn new(raw: LLVMBasicBlockRef) -> Self {
        Self(llvm!(BasicBlock::new(raw)).expect("it is a block"))
    }

    pub(super) fn raw(self) -> LLVMBasicBlockRef {
        self.0.as_mut_ptr()
    }

    pub fn instructions(self) -> impl Iterator<Item = Value> {
        successors(self.0.get_first_instruction().map(Value::of), |at| at.next())
    }

    pub fn terminator(self) -> Value {
        Value::of(self.0.get_terminator().expect("a block has a terminator"))
    }

    /// The first instruction that others may be put before.
    pub fn start(self) -> Value {
        let is_pinned = |at: &Value| at.is_phi() || at.is(Opcode::LLVMLandingPad);
        self.instructions().find(|at| !is_pinned(at)).expect("a block has a terminator")
    }

    pub fn successors(self) -> impl DoubleEndedIterator<Item = Block> {
        let end = self.terminator().0;
        (0..llvm!(LLVMGetNumSuccessors(end)))
            .map(move |i| Block::new(llvm!(LLVMGetSuccessor(end, i))))
    }

    /// The terminators that lead here.
    pub fn branches_here(self) -> impl Iterator<Item = Value> {
        Value(llvm!(LLVMBasicBlockAsValue(self.raw()))).users().filter(|user| user.is_instruction())
    }

    pub fn function(self) -> Value {
        Value::of(self.0.get_parent().expect("a block is in a function"))
    }

    pub fn is_entry(self) -> bool {
        self == self.function().entry()
    }
}

impl Module {
    /// Adds a function of bsan's own, which stays whole and which a backtrace can pass.
    pub fn add_helper(self, name: &str, ty: Type) -> Value {
        const ASYNCHRONOUS: u64 = 2;
        let function = self.add_function(name, ty);
        function.set_linkage(super::Linkage::LLVMInternalLinkage);
        function.add(Position::Function, "noinline");
        function.add(Position::Function, "nounwind");
        function.add_number(Position::Function, "uwtable", ASYNCHRONOUS);
        function
    }

    /// Nothing outside them may lead to them, or use their values.
    pub fn erase_blocks(self, blocks: impl IntoIterator<Item = Block>) {
        let blocks: Vec<LLVMBasicBlockRef> = blocks.into_iter().map(Block::raw).collect();
        llvm!(bsan_erase_blocks(blocks.as_ptr(), blocks.len()));
    }
}

impl Value {
    pub fn module(self) -> Module {
        Module(llvm!(LLVMGetGlobalParent(self.0)))
    }

    pub(super) fn body(self) -> FunctionValue<'static> {
        self.as_function().expect("it is a function")
    }

    pub fn parameters(self) -> impl Iterator<Item = Value> {
        (0..llvm!(LLVMCountParams(self.0))).map(move |i| Value(llvm!(LLVMGetParam(self.0, i))))
    }

    pub fn parameter_index(self, value: Value) -> Option<usize> {
        value.is_argument().then(|| self.parameters().position(|known| known == value))?
    }

    pub fn entry(self) -> Block {
        self.blocks().next().expect("it is defined")
    }

    /// The first instruction after the allocas that open the function.
    pub fn body_start(self) -> Value {
        let is_frame = |at: &Value| at.is_alloca() && at.operand(0).is_constant();
        self.entry().instructions().find(|at| !is_frame(at)).expect("a block has a terminator")
    }

    pub fn blocks(self) -> impl Iterator<Item = Block> {
        successors(self.body().get_first_basic_block(), |block| block.get_next_basic_block())
            .map(Block)
    }

    /// The reachable blocks, each after those that dominate it.
    pub fn reverse_postorder(self) -> Vec<Block> {
        let mut order = Vec::new();
        let mut seen: HashSet<Block> = HashSet::from([self.entry()]);
        let mut path = vec![(self.entry(), self.entry().successors())];
        while let Some((block, successors)) = path.last_mut() {
            if let Some(next) = successors.rfind(|&next| seen.insert(next)) {
                path.push((next, next.successors()));
            } else {
                order.push(*block);
                path.pop();
            }
        }
        order.reverse();
        order
    }

    /// The reachable instructions, each after those that dominate it.
    pub fn instructions(self) -> Vec<Value> {
        self.reverse_postorder().into_iter().flat_map(Block::instructions).collect()
    }

    /// For an instruction that leaves the function, the last place for code that must run first.
    pub fn exit_point(self) -> Option<Value> {
        let leaves = self.is(Opcode::LLVMRet) || self.is(Opcode::LLVMResume);
        leaves.then(|| self.previous().filter(|call| call.is_must_tail_call()).unwrap_or(self))
    }

    /// Moves an instruction and those after it to a new block, which the old one jumps to.
    pub fn start_block(self) {
        llvm!(bsan_start_block(self.0));
    }

    /// LLVM's passes then skip the function, and it gets the quick code generator.
    pub fn forbid_optimisation(self) {
        self.remove(Position::Function, &["optsize", "minsize", "optdebug"]);
        self.add(Position::Function, "noinline");
        self.add(Position::Function, "optnone");
    }

    pub fn may_be_optimised(self) -> bool {
        !self.has(Position::Function, "optnone")
    }

    pub fn local_copy(self) -> Value {
        let copy = Value(llvm!(bsan_clone_function(self.0)));
        copy.set_linkage(super::Linkage::LLVMInternalLinkage);
        copy
    }

    /// Gives a function an instruction, as a constant, that comes before all its own.
    pub fn set_first_bytes(self, bytes: Value) {
        llvm!(LLVMSetPrologueData(self.0, bytes.0));
    }

    /// Drops the records that tell a debugger where the function's variables are.
    pub fn drop_variable_records(self) {
        llvm!(bsan_drop_variable_records(self.0));
    }
}
