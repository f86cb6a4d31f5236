//! Makes instructions.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMBuilderRef;

use super::{Block, FloatPredicate, Leaf, Location, Module, Opcode, Predicate, Type, Value};

pub struct Builder {
    inner: inkwell::builder::Builder<'static>,
    pub module: Module,
}

const UNNAMED: *const std::ffi::c_char = c"".as_ptr();

impl Builder {
    pub fn at_end(block: Block) -> Self {
        let module = block.function().module();
        let inner = module.context().create_builder();
        inner.position_at_end(block.0);
        Self { inner, module }
    }

    fn raw(&self) -> LLVMBuilderRef {
        self.inner.as_mut_ptr()
    }

    /// Inserts before the instruction, with its place in the source.
    pub fn before(instruction: Value) -> Self {
        let builder = Self::at_end(instruction.block());
        llvm!(LLVMPositionBuilderBefore(builder.raw(), instruction.0));
        builder.located(instruction.location_or_function())
    }

    /// Inserts where the instruction's result is first available, with its place in the source.
    /// The block that an `invoke` returns to must have no other predecessor.
    pub fn after(instruction: Value) -> Self {
        let next = match instruction.next() {
            Some(_) if instruction.is_phi() => instruction.block().start(),
            Some(next) => next,
            None => instruction.block().successors().next().expect("it returns").start(),
        };
        Self::before(next).located(instruction.location_or_function())
    }

    pub fn located(self, location: Option<Location>) -> Self {
        if let Some(location) = location {
            llvm!(LLVMSetCurrentDebugLocation2(self.raw(), location.0));
        }
        self
    }

    pub fn call_with_type(&self, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let mut raw: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
        let count = raw.len() as u32;
        Value(llvm!(LLVMBuildCall2(self.raw(), ty.0, callee.0, raw.as_mut_ptr(), count, UNNAMED)))
    }

    /// Calls a function by name. If it is new, it is declared and given to `describe`.
    pub fn call_named(
        &self,
        name: &str,
        result: Type,
        arguments: &[Value],
        describe: impl FnOnce(Value),
    ) -> Value {
        let ty = result.function(&arguments.iter().map(|a| a.ty()).collect::<Vec<_>>());
        self.call_declared(name, ty, arguments, describe)
    }

    /// The same, for a function whose type the arguments do not tell.
    pub fn call_declared(
        &self,
        name: &str,
        ty: Type,
        arguments: &[Value],
        describe: impl FnOnce(Value),
    ) -> Value {
        let function = self.module.function(name).unwrap_or_else(|| {
            let function = self.module.add_function(name, ty);
            describe(function);
            function
        });
        self.call_with_type(ty, function, arguments)
    }

    pub fn intrinsic(&self, name: &str, result: Type, arguments: &[Value]) -> Value {
        self.call_named(name, result, arguments, |_| {})
    }

    /// Makes a call like `old` (an `invoke`, if that is one) of another function, and erases `old`.
    pub fn replace_call(old: Value, ty: Type, callee: Value, arguments: &[Value]) -> Value {
        let builder = Self::before(old);
        let new = if old.is(Opcode::LLVMInvoke) {
            let mut raw: Vec<_> = arguments.iter().map(|argument| argument.0).collect();
            let (start, count) = (raw.as_mut_ptr(), raw.len() as u32);
            let (then, unwind) = llvm!((LLVMGetNormalDest(old.0), LLVMGetUnwindDest(old.0)));
            let invoke = LLVMBuildInvoke2;
            Value(llvm!(invoke(builder.raw(), ty.0, callee.0, start, count, then, unwind, UNNAMED)))
        } else {
            builder.call_with_type(ty, callee, arguments)
        };
        old.replace_with(new);
        old.erase();
        new
    }

    pub fn alloca(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildAlloca(self.raw(), ty.0, UNNAMED)))
    }

    pub fn load(&self, ty: Type, address: Value) -> Value {
        Value(llvm!(LLVMBuildLoad2(self.raw(), ty.0, address.0, UNNAMED)))
    }

    pub fn store(&self, value: Value, address: Value) -> Value {
        Value(llvm!(LLVMBuildStore(self.raw(), value.0, address.0)))
    }

    pub fn copy(&self, to: Value, from: Value, size: u64, alignment: u64) {
        let align = alignment as u32;
        llvm!(LLVMBuildMemCpy(self.raw(), to.0, align, from.0, align, self.module.word(size).0));
    }

    /// The address of an element of an array.
    pub fn element(&self, ty: Type, array: Value, mut index: Value) -> Value {
        Value(llvm!(LLVMBuildGEP2(self.raw(), ty.0, array.0, &mut index.0, 1, UNNAMED)))
    }

    pub fn advance(&self, pointer: Value, bytes: Value) -> Value {
        if bytes.is_zero() { pointer } else { self.element(self.module.int(8), pointer, bytes) }
    }

    pub fn offset(&self, pointer: Value, bytes: u64) -> Value {
        self.advance(pointer, self.module.word(bytes))
    }

    pub fn binary(&self, opcode: Opcode, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildBinOp(self.raw(), opcode, left.0, right.0, UNNAMED)))
    }

    pub fn compare(&self, predicate: Predicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildICmp(self.raw(), predicate, left.0, right.0, UNNAMED)))
    }

    pub fn compare_floats(&self, predicate: FloatPredicate, left: Value, right: Value) -> Value {
        Value(llvm!(LLVMBuildFCmp(self.raw(), predicate, left.0, right.0, UNNAMED)))
    }

    pub fn equal(&self, left: Value, right: Value) -> Value {
        self.compare(Predicate::LLVMIntEQ, left, right)
    }

    pub fn select(&self, condition: Value, yes: Value, no: Value) -> Value {
        Value(llvm!(LLVMBuildSelect(self.raw(), condition.0, yes.0, no.0, UNNAMED)))
    }

    pub fn cast(&self, opcode: Opcode, value: Value, ty: Type) -> Value {
        Value(llvm!(LLVMBuildCast(self.raw(), opcode, value.0, ty.0, UNNAMED)))
    }

    /// Converts a pointer or an unsigned integer to `i64`.
    pub fn to_word(&self, value: Value) -> Value {
        let word = self.module.int(64);
        if value.ty().is_integer() {
            Value(llvm!(LLVMBuildIntCast2(self.raw(), value.0, word.0, 0, UNNAMED)))
        } else {
            self.cast(Opcode::LLVMPtrToInt, value, word)
        }
    }

    /// Likewise, for any value of at most eight bytes that is no aggregate.
    pub fn bits_as_word(&self, value: Value) -> Value {
        let ty = value.ty();
        if ty.is_integer() || ty.is_pointer() {
            return self.to_word(value);
        }
        self.to_word(self.cast(
            Opcode::LLVMBitCast,
            value,
            self.module.int(self.module.bits(ty) as u32),
        ))
    }

    pub fn freeze(&self, value: Value) -> Value {
        Value(llvm!(LLVMBuildFreeze(self.raw(), value.0, UNNAMED)))
    }

    pub fn phi(&self, ty: Type) -> Value {
        Value(llvm!(LLVMBuildPhi(self.raw(), ty.0, UNNAMED)))
    }

    pub fn field(&self, aggregate: Value, index: u32) -> Value {
        Value(llvm!(LLVMBuildExtractValue(self.raw(), aggregate.0, index, UNNAMED)))
    }

    pub fn lane(&self, vector: Value, lane: u32) -> Value {
        let lane = self.module.word(lane.into());
        Value(llvm!(LLVMBuildExtractElement(self.raw(), vector.0, lane.0, UNNAMED)))
    }

    pub fn leaf(&self, value: Value, leaf: &Leaf) -> Value {
        leaf.path.iter().fold(value, |value, &index| {
            if value.ty().is_vector() { self.lane(value, index) } else { self.field(value, index) }
        })
    }

    pub fn jump(&self, to: Block) {
        self.inner.build_unconditional_branch(to.0).expect("it has a position");
    }

    pub fn switch(&self, value: Value, default: Block, cases: &[(Value, Block)]) {
        let switch = llvm!(LLVMBuildSwitch(self.raw(), value.0, default.raw(), cases.len() as u32));
        cases.iter().for_each(|(value, block)| llvm!(LLVMAddCase(switch, value.0, block.raw())));
    }

    /// The result may be that of a call which has none.
    pub fn return_with(&self, result: Value) -> Value {
        if result.ty() == self.module.void() {
            return self.return_nothing();
        }
        Value(llvm!(LLVMBuildRet(self.raw(), result.0)))
    }

    pub fn return_nothing(&self) -> Value {
        Value::of(self.inner.build_return(None).expect("it has a position"))
    }
}
