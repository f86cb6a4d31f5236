//! Values and instructions.

use std::iter::successors;

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMValueRef;
use inkwell::llvm_sys::{LLVMAtomicOrdering, LLVMAtomicRMWBinOp, LLVMTailCallKind, LLVMValueKind};
use inkwell::values::{AsValueRef, CallSiteValue, FunctionValue, GlobalValue};

use super::{Block, Module, Opcode, Type, Value, text};

macro_rules! kinds {
    ($($method:ident: $test:ident,)*) => {
        $(pub fn $method(self) -> bool {
            !llvm!($test(self.0)).is_null()
        })*
    };
}

impl Value {
    pub fn new(raw: LLVMValueRef) -> Option<Self> {
        (!raw.is_null()).then_some(Self(raw))
    }

    kinds! {
        is_alloca: LLVMIsAAllocaInst,
        is_argument: LLVMIsAArgument,
        is_assembly: LLVMIsAInlineAsm,
        is_constant: LLVMIsAConstant,
        is_function: LLVMIsAFunction,
        is_global_variable: LLVMIsAGlobalVariable,
        is_ifunc: LLVMIsAGlobalIFunc,
        is_instruction: LLVMIsAInstruction,
        is_phi: LLVMIsAPHINode,
    }

    pub fn ty(self) -> Type {
        Type(llvm!(LLVMTypeOf(self.0)))
    }

    pub fn name<'a>(self) -> &'a str {
        text(|length| llvm!(LLVMGetValueName2(self.0, length)))
    }

    /// What follows a prefix in the name. It is much quicker than [`Self::name`] for a long symbol.
    pub fn name_after<'a>(self, prefix: &str) -> Option<&'a [u8]> {
        super::bytes(|length| llvm!(LLVMGetValueName2(self.0, length)))
            .strip_prefix(prefix.as_bytes())
    }

    /// The operation of an instruction or a constant expression.
    pub fn opcode(self) -> Option<Opcode> {
        match llvm!(LLVMGetValueKind(self.0)) {
            LLVMValueKind::LLVMInstructionValueKind => {
                Some(llvm!(LLVMGetInstructionOpcode(self.0)))
            }
            LLVMValueKind::LLVMConstantExprValueKind => Some(llvm!(LLVMGetConstOpcode(self.0))),
            _ => None,
        }
    }

    pub fn is(self, opcode: Opcode) -> bool {
        self.opcode() == Some(opcode)
    }

    /// Whether it is a `br`, with or without a condition.
    pub fn is_branch(self) -> bool {
        #[cfg(feature = "llvm22")]
        return self.is(Opcode::LLVMBr);
        #[cfg(feature = "llvm23")]
        return self.is(Opcode::LLVMUncondBr) || self.is(Opcode::LLVMCondBr);
    }

    pub(super) fn as_function(self) -> Option<FunctionValue<'static>> {
        llvm!(FunctionValue::new(self.0))
    }

    pub(super) fn as_call(self) -> CallSiteValue<'static> {
        llvm!(CallSiteValue::new(self.0))
    }

    pub(super) fn as_global(self) -> GlobalValue<'static> {
        llvm!(GlobalValue::new(self.0))
    }

    pub(super) fn of(typed: impl AsValueRef) -> Value {
        Value(typed.as_value_ref())
    }

    pub fn operand(self, index: usize) -> Value {
        Value(llvm!(LLVMGetOperand(self.0, index as u32)))
    }

    pub fn operands(self) -> impl Iterator<Item = Value> {
        (0..llvm!(LLVMGetNumOperands(self.0)) as usize).map(move |index| self.operand(index))
    }

    pub fn set_operand(self, index: usize, value: Value) {
        llvm!(LLVMSetOperand(self.0, index as u32, value.0));
    }

    /// One item for each use. The uses must not change meanwhile.
    pub fn users(self) -> impl Iterator<Item = Value> {
        let some = |raw: inkwell::llvm_sys::prelude::LLVMUseRef| (!raw.is_null()).then_some(raw);
        successors(some(llvm!(LLVMGetFirstUse(self.0))), move |&at| some(llvm!(LLVMGetNextUse(at))))
            .map(|at| Value(llvm!(LLVMGetUser(at))))
    }

    pub fn is_unused(self) -> bool {
        self.users().next().is_none()
    }

    pub fn replace_with(self, other: Value) {
        llvm!(LLVMReplaceAllUsesWith(self.0, other.0));
    }

    pub fn erase(self) {
        llvm!(LLVMInstructionEraseFromParent(self.0));
    }

    /// The value of a constant integer of at most 64 bits, sign-extended.
    pub fn integer(self) -> Option<i64> {
        let fits = !llvm!(LLVMIsAConstantInt(self.0)).is_null()
            && self.ty().is_integer()
            && llvm!(LLVMGetIntTypeWidth(self.ty().0)) <= 64;
        fits.then(|| llvm!(LLVMConstIntGetSExtValue(self.0)))
    }

    pub fn is_zero(self) -> bool {
        llvm!(LLVMIsNull(self.0)) != 0
    }

    pub fn is_undefined(self) -> bool {
        llvm!(LLVMIsUndef(self.0)) != 0
    }

    /// An element of a constant aggregate.
    pub fn element(self, index: u32) -> Option<Value> {
        Value::new(llvm!(LLVMGetAggregateElement(self.0, index)))
    }

    pub fn block(self) -> Block {
        Block::new(llvm!(LLVMGetInstructionParent(self.0)))
    }

    pub fn next(self) -> Option<Value> {
        Value::new(llvm!(LLVMGetNextInstruction(self.0)))
    }

    pub fn previous(self) -> Option<Value> {
        Value::new(llvm!(LLVMGetPreviousInstruction(self.0)))
    }

    pub fn alignment(self) -> u64 {
        llvm!(LLVMGetAlignment(self.0)).into()
    }

    pub fn aligned(self, alignment: u64) -> Value {
        llvm!(LLVMSetAlignment(self.0, alignment as u32));
        self
    }

    pub fn volatile(self) -> Value {
        llvm!(LLVMSetVolatile(self.0, 1));
        self
    }

    /// For a load, a store or an atomic operation.
    pub fn is_volatile(self) -> bool {
        llvm!(LLVMGetVolatile(self.0)) != 0
    }

    /// Makes a load atomic, with no ordering.
    pub fn relaxed(self) -> Value {
        llvm!(LLVMSetOrdering(self.0, LLVMAtomicOrdering::LLVMAtomicOrderingMonotonic));
        self
    }

    pub fn is_atomic(self) -> bool {
        match self.opcode() {
            Some(Opcode::LLVMLoad | Opcode::LLVMStore) => {
                llvm!(LLVMGetOrdering(self.0)) != LLVMAtomicOrdering::LLVMAtomicOrderingNotAtomic
            }
            Some(Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg | Opcode::LLVMFence) => true,
            _ => false,
        }
    }

    pub fn is_exchange(self) -> bool {
        llvm!(LLVMGetAtomicRMWBinOp(self.0)) == LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXchg
    }

    /// The arithmetic of an `atomicrmw`, if it is one that can be applied to a pointer.
    pub fn applied_operation(self) -> Option<Opcode> {
        match llvm!(LLVMGetAtomicRMWBinOp(self.0)) {
            LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAdd => Some(Opcode::LLVMAdd),
            LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpSub => Some(Opcode::LLVMSub),
            LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpAnd => Some(Opcode::LLVMAnd),
            LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpOr => Some(Opcode::LLVMOr),
            LLVMAtomicRMWBinOp::LLVMAtomicRMWBinOpXor => Some(Opcode::LLVMXor),
            _ => None,
        }
    }

    /// The address and type that a load, store or atomic operation accesses.
    pub fn access(self) -> Option<(Value, Type)> {
        match self.opcode()? {
            Opcode::LLVMLoad => Some((self.operand(0), self.ty())),
            Opcode::LLVMStore => Some((self.operand(1), self.operand(0).ty())),
            Opcode::LLVMAtomicRMW | Opcode::LLVMAtomicCmpXchg => {
                Some((self.operand(0), self.operand(1).ty()))
            }
            _ => None,
        }
    }

    pub fn is_call(self) -> bool {
        matches!(self.opcode(), Some(Opcode::LLVMCall | Opcode::LLVMInvoke | Opcode::LLVMCallBr))
    }

    pub fn callee(self) -> Value {
        Value(llvm!(LLVMGetCalledValue(self.0)))
    }

    pub fn set_callee(self, function: Value) {
        self.set_operand(self.operands().count() - 1, function);
    }

    /// For a function or a call.
    pub fn preserve_most_registers(self) {
        let convention = inkwell::llvm_sys::LLVMCallConv::LLVMPreserveMostCallConv as u32;
        match self.as_function() {
            Some(function) => function.set_call_conventions(convention),
            None => self.as_call().set_call_convention(convention),
        }
    }

    pub fn signature(self) -> Type {
        Type(llvm!(LLVMGetCalledFunctionType(self.0)))
    }

    pub fn arguments(self) -> impl Iterator<Item = Value> {
        self.operands().take(self.as_call().count_arguments() as usize)
    }

    /// The name, without `llvm.`, of the intrinsic that this instruction calls.
    pub fn intrinsic<'a>(self) -> Option<&'a str> {
        let callee = self.is_call().then(|| self.callee()).filter(|callee| callee.is_function())?;
        (llvm!(LLVMGetIntrinsicID(callee.0)) != 0).then(|| &callee.name()[5..])
    }

    pub fn calls_intrinsic(self, prefix: &str) -> bool {
        self.intrinsic().is_some_and(|name| name.starts_with(prefix))
    }

    /// Whether this calls `memcpy` or `memmove`, with destination, source and size.
    pub fn is_copy(self) -> bool {
        self.calls_intrinsic("memcpy") || self.calls_intrinsic("memmove")
    }

    /// Whether this calls assembly with no instructions, as `black_box` does.
    pub fn is_empty_assembly(self) -> bool {
        self.is_call()
            && self.callee().is_assembly()
            && text(|length| llvm!(LLVMGetInlineAsmAsmString(self.callee().0, length))).is_empty()
    }

    pub fn is_must_tail_call(self) -> bool {
        self.is(Opcode::LLVMCall)
            && self.as_call().get_tail_call_kind() == LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    /// The values of a `switch`, each with its block.
    pub fn cases(self) -> Vec<(Value, Block)> {
        let blocks = self.block().successors().zip(0..).skip(1);
        blocks
            .map(|(block, index)| (Value(llvm!(LLVMGetSwitchCaseValue(self.0, index))), block))
            .collect()
    }

    pub fn set_default(self, block: Block) {
        llvm!(LLVMSetSuccessor(self.0, 0, block.raw()));
    }

    pub fn predicate(self) -> Option<super::Predicate> {
        self.is(Opcode::LLVMICmp).then(|| llvm!(LLVMGetICmpPredicate(self.0)))
    }

    pub fn incoming(self) -> impl Iterator<Item = (Value, Block)> {
        (0..llvm!(LLVMCountIncoming(self.0))).map(move |index| {
            let value = Value(llvm!(LLVMGetIncomingValue(self.0, index)));
            (value, Block::new(llvm!(LLVMGetIncomingBlock(self.0, index))))
        })
    }

    pub fn add_incoming(self, mut value: Value, block: Block) {
        llvm!(LLVMAddIncoming(self.0, &mut value.0, &mut block.raw(), 1));
    }

    /// The indices of an `extractvalue` or `insertvalue`.
    pub fn indices<'a>(self) -> &'a [u32] {
        llvm!(std::slice::from_raw_parts(
            LLVMGetIndices(self.0),
            LLVMGetNumIndices(self.0) as usize
        ))
    }

    /// The source lane of a shuffle, unless it is undefined.
    pub fn shuffled_lane(self, lane: u32) -> Option<u32> {
        llvm!(LLVMGetMaskValue(self.0, lane)).try_into().ok()
    }

    pub fn is_in_bounds(self) -> bool {
        llvm!(LLVMIsInBounds(self.0)) != 0
    }

    pub fn allow_wrapping(self) {
        llvm!(LLVMGEPSetNoWrapFlags(self.0, 0));
    }

    pub fn allocated_type(self) -> Type {
        Type(llvm!(LLVMGetAllocatedType(self.0)))
    }

    /// Whether a landing pad has a filter, as those that abort the program do.
    pub fn has_filter(self) -> bool {
        self.operands().any(|clause| !clause.ty().is_pointer())
    }
}

impl Module {
    /// The bytes that a `getelementptr` adds, if they are constant.
    pub fn constant_step(self, step: Value) -> Option<i64> {
        let mut ty = Type(llvm!(LLVMGetGEPSourceElementType(step.0)));
        let mut indices = step.operands().skip(1);
        let Some(first) = indices.next() else { return Some(0) };
        let mut total = first.integer()?.checked_mul(self.size_of(ty) as i64)?;
        for index in indices {
            let (offset, member) = self.member(ty, index.integer()?);
            (total, ty) = (total.checked_add(offset)?, member);
        }
        Some(total)
    }

    /// The size of the elements that a `getelementptr` with one index counts.
    pub fn stride(self, step: Value) -> Option<u64> {
        let element = Type(llvm!(LLVMGetGEPSourceElementType(step.0)));
        (step.operands().count() == 2).then(|| self.size_of(element))
    }

    /// Splits a pointer into a base and the constant that was added to it.
    pub fn base_and_offset(self, mut pointer: Value) -> (Value, i64) {
        let mut total = 0_i64;
        while pointer.is(Opcode::LLVMGetElementPtr) && pointer.ty().is_pointer() {
            match self.constant_step(pointer).and_then(|step| total.checked_add(step)) {
                Some(sum) => (total, pointer) = (sum, pointer.operand(0)),
                None => break,
            }
        }
        (pointer, total)
    }

    /// The size of an `alloca` that is part of the function's frame.
    pub fn fixed_size(self, alloca: Value) -> Option<u64> {
        let count = alloca.operand(0).integer().filter(|_| alloca.block().is_entry())?;
        Some(self.size_of(alloca.allocated_type()) * count as u64)
    }
}

impl Value {
    /// The pointer that this one was computed from by adding offsets.
    pub fn base(mut self) -> Value {
        while self.is(Opcode::LLVMGetElementPtr) {
            self = self.operand(0);
        }
        self
    }
}
