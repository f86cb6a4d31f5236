//! Modules, globals and constants.

use std::iter::successors;

use inkwell::context::ContextRef;
use inkwell::llvm_sys::LLVMInlineAsmDialect;
use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::LLVMModuleRef;
use inkwell::llvm_sys::target::{LLVMGetModuleDataLayout, LLVMSetModuleDataLayout};
use inkwell::types::AsTypeRef;
use inkwell::values::UnnamedAddress;
use inkwell::{AddressSpace, ThreadLocalMode};

use super::{Linkage, Module, Type, Value, c_string};

fn raw(values: &[Value]) -> Vec<inkwell::llvm_sys::prelude::LLVMValueRef> {
    values.iter().map(|value| value.0).collect()
}

impl Module {
    pub fn new(raw: LLVMModuleRef) -> Self {
        Self(raw)
    }

    pub(super) fn context(self) -> ContextRef<'static> {
        llvm!(ContextRef::new(LLVMGetModuleContext(self.0)))
    }

    pub fn int(self, bits: u32) -> Type {
        Type(llvm!(LLVMIntTypeInContext(self.context().raw(), bits)))
    }

    pub fn pointer(self) -> Type {
        Type(self.context().ptr_type(AddressSpace::default()).as_type_ref())
    }

    pub fn void(self) -> Type {
        Type(self.context().void_type().as_type_ref())
    }

    pub fn word(self, value: u64) -> Value {
        self.int(64).constant(value)
    }

    pub fn record(self, fields: &[Value]) -> Value {
        let mut fields = raw(fields);
        let count = fields.len() as u32;
        Value(llvm!(LLVMConstStructInContext(self.context().raw(), fields.as_mut_ptr(), count, 0)))
    }

    pub fn array(self, element: Type, items: &[Value]) -> Value {
        let mut items = raw(items);
        Value(llvm!(LLVMConstArray2(element.0, items.as_mut_ptr(), items.len() as u64)))
    }

    pub fn vector(self, lanes: &[Value]) -> Value {
        let mut lanes = raw(lanes);
        Value(llvm!(LLVMConstVector(lanes.as_mut_ptr(), lanes.len() as u32)))
    }

    /// The bytes, and then NUL.
    pub fn string(self, text: &[u8]) -> Value {
        Value::of(self.context().const_string(text, true))
    }

    /// The distance from one global to another, as an `i32`.
    pub fn distance(self, from: Value, to: Value) -> Value {
        let address = |global: Value| llvm!(LLVMConstPtrToInt(global.0, self.int(64).0));
        let (from, to) = (address(from), address(to));
        Value(llvm!(LLVMConstTrunc(LLVMConstSub(to, from), self.int(32).0)))
    }

    /// Assembly with no instructions, which is said to overwrite some registers.
    pub fn clobber(self, constraints: &str) -> Value {
        let (ty, dialect) =
            (self.void().function(&[]), LLVMInlineAsmDialect::LLVMInlineAsmDialectATT);
        let (list, length) = (constraints.as_ptr().cast(), constraints.len());
        Value(llvm!(LLVMGetInlineAsm(ty.0, c"".as_ptr(), 0, list, length, 1, 0, dialect, 0)))
    }

    pub fn functions(self) -> Vec<Value> {
        let first = Value::new(llvm!(LLVMGetFirstFunction(self.0)));
        successors(first, |at| Value::new(llvm!(LLVMGetNextFunction(at.0)))).collect()
    }

    pub fn globals(self) -> Vec<Value> {
        let first = Value::new(llvm!(LLVMGetFirstGlobal(self.0)));
        successors(first, |at| Value::new(llvm!(LLVMGetNextGlobal(at.0)))).collect()
    }

    pub fn function(self, name: &str) -> Option<Value> {
        Value::new(llvm!(LLVMGetNamedFunctionWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    pub fn global(self, name: &str) -> Option<Value> {
        Value::new(llvm!(LLVMGetNamedGlobalWithLength(self.0, name.as_ptr().cast(), name.len())))
    }

    pub fn add_function(self, name: &str, ty: Type) -> Value {
        Value(llvm!(LLVMAddFunction(self.0, c_string(name).as_ptr(), ty.0)))
    }

    pub fn add_global(self, name: &str, ty: Type) -> Value {
        Value(llvm!(LLVMAddGlobal(self.0, ty.0, c_string(name).as_ptr())))
    }

    pub fn add_private(self, name: &str, initial: Value) -> Value {
        let global = self.add_global(name, initial.ty());
        global.set_initializer(initial);
        global.set_linkage(Linkage::LLVMPrivateLinkage);
        global
    }

    /// Has the function run before the program's own constructors.
    pub fn add_constructor(self, function: Value) {
        const LIST: &str = "llvm.global_ctors";
        let entry = self.record(&[self.int(32).constant(1), function, self.pointer().zero()]);
        let mut entries = vec![entry];
        if let Some(old) = self.global(LIST) {
            entries.extend((0..).map_while(|index| old.initializer()?.element(index)));
            llvm!(LLVMDeleteGlobal(old.0));
        }
        self.add_private(LIST, self.array(entry.ty(), &entries))
            .set_linkage(Linkage::LLVMAppendingLinkage);
    }

    pub fn has_named_metadata(self, name: &str) -> bool {
        !llvm!(LLVMGetNamedMetadata(self.0, name.as_ptr().cast(), name.len())).is_null()
    }

    pub fn add_named_metadata(self, name: &str) {
        llvm!(LLVMGetOrInsertNamedMetadata(self.0, name.as_ptr().cast(), name.len()));
    }

    /// The names and versions of the compilers that made the module.
    pub fn producers<'a>(self) -> Vec<&'a [u8]> {
        let name = c"llvm.ident".as_ptr();
        let count = llvm!(LLVMGetNamedMetadataNumOperands(self.0, name));
        let mut nodes = vec![std::ptr::null_mut(); count as usize];
        llvm!(LLVMGetNamedMetadataOperands(self.0, name, nodes.as_mut_ptr()));
        nodes.into_iter().map(|node| Value(node).operand(0).metadata_text()).collect()
    }

    /// Links in a module that is given as text.
    pub fn link(self, source: &str) {
        let (start, name) = (source.as_ptr().cast(), c"bsan".as_ptr());
        let buffer = llvm!(LLVMCreateMemoryBufferWithMemoryRangeCopy(start, source.len(), name));
        let (mut other, mut error) = (std::ptr::null_mut(), std::ptr::null_mut());
        // The parser refuses a context that discards names.
        let discards = llvm!(LLVMContextShouldDiscardValueNames(self.context().raw()));
        llvm!(LLVMContextSetDiscardValueNames(self.context().raw(), 0));
        let parse = inkwell::llvm_sys::ir_reader::LLVMParseIRInContext2;
        if llvm!(parse(self.context().raw(), buffer, &mut other, &mut error)) != 0 {
            panic!("bsan's own IR is malformed: {:?}", llvm!(std::ffi::CStr::from_ptr(error)));
        }
        llvm!(LLVMContextSetDiscardValueNames(self.context().raw(), discards));
        llvm!(LLVMDisposeMemoryBuffer(buffer));
        llvm!(LLVMSetModuleDataLayout(other, LLVMGetModuleDataLayout(self.0)));
        llvm!(LLVMSetTarget(other, LLVMGetTarget(self.0)));
        assert!(llvm!(inkwell::llvm_sys::linker::LLVMLinkModules2(self.0, other)) == 0);
    }
}

/// These are about functions and global variables.
impl Value {
    pub fn value_type(self) -> Type {
        Type(llvm!(LLVMGlobalGetValueType(self.0)))
    }

    /// The address so many bytes into a global variable, as a constant.
    pub fn plus(self, bytes: u64) -> Value {
        let (byte, mut bytes) = (self.module().int(8), self.module().word(bytes));
        Value(llvm!(LLVMConstGEP2(byte.0, self.0, &mut bytes.0, 1)))
    }

    pub fn erase_global(self) {
        llvm!(LLVMDeleteGlobal(self.0));
    }

    pub fn is_declaration(self) -> bool {
        self.as_global().is_declaration()
    }

    pub fn linkage(self) -> Linkage {
        llvm!(LLVMGetLinkage(self.0))
    }

    pub fn set_linkage(self, linkage: Linkage) {
        llvm!(LLVMSetLinkage(self.0, linkage));
    }

    pub fn is_local(self) -> bool {
        matches!(self.linkage(), Linkage::LLVMInternalLinkage | Linkage::LLVMPrivateLinkage)
    }

    pub fn initializer(self) -> Option<Value> {
        Value::new(llvm!(LLVMGetInitializer(self.0)))
    }

    pub fn set_initializer(self, initial: Value) {
        llvm!(LLVMSetInitializer(self.0, initial.0));
    }

    /// The contents of a constant array of bytes.
    pub fn constant_bytes<'a>(self) -> Option<&'a [u8]> {
        let is_data = !llvm!(LLVMIsAConstantDataSequential(self.0)).is_null();
        is_data.then(|| super::bytes(|length| llvm!(LLVMGetAsString(self.0, length))))
    }

    pub fn is_read_only(self) -> bool {
        self.as_global().is_constant()
    }

    pub fn read_only(self) -> Value {
        self.as_global().set_constant(true);
        self
    }

    /// Whether the linker may merge it with equal constants.
    pub fn is_anonymous(self) -> bool {
        self.as_global().get_unnamed_address() == UnnamedAddress::Global
    }

    pub fn anonymous(self) -> Value {
        self.as_global().set_unnamed_address(UnnamedAddress::Global);
        self
    }

    pub fn has_section(self) -> bool {
        self.as_global().get_section().is_some_and(|name| !name.is_empty())
    }

    pub fn is_thread_local(self) -> bool {
        self.as_global().is_thread_local()
    }

    pub fn make_thread_local(self) {
        self.as_global().set_thread_local(true);
    }

    pub fn make_initial_exec(self) {
        self.as_global().set_thread_local_mode(Some(ThreadLocalMode::InitialExecTLSModel));
    }

    pub fn add_block(self) -> super::Block {
        super::Block(self.context().append_basic_block(self.body(), ""))
    }
}
