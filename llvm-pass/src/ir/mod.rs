//! Copyable handles on LLVM's objects, with the few operations that the stages need.
//!
//! A handle is valid while the pass runs, until its object is erased. Like LLVM's own, these
//! methods expect the kind of value that they are about: `callee` wants a call.
//!
//! inkwell serves for contexts, blocks, functions, calls, globals and attributes. Its other values and
//! types are enums that panic at a token, a label or a target's own type, which any function may hold.
//! So those go through llvm-sys, as does debug information, which inkwell cannot read.

/// Calls LLVM's C API.
macro_rules! llvm {
    ($call:expr) => {
        // SAFETY: every handle comes from the module that the host lent to this thread for the
        // length of the pass, and the stages use none after erasing its object.
        unsafe { $call }
    };
}

mod attributes;
mod builder;
mod cycles;
mod debug;
mod facts;
mod function;
mod module;
mod types;
mod value;

pub use attributes::Position;
pub use builder::Builder;
pub use debug::{DebugType, Location, Scope, Variable};
pub use inkwell::llvm_sys::{
    LLVMIntPredicate as Predicate, LLVMLinkage as Linkage, LLVMOpcode as Opcode,
    LLVMRealPredicate as FloatPredicate,
};
pub use types::Leaf;

use inkwell::basic_block::BasicBlock;
use inkwell::llvm_sys::prelude::{LLVMModuleRef, LLVMTypeRef, LLVMValueRef};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Value(LLVMValueRef);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Block(BasicBlock<'static>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Type(LLVMTypeRef);

#[derive(Clone, Copy)]
pub struct Module(LLVMModuleRef);

/// Borrows text that LLVM owns. Text that is not UTF-8 matches nothing that the pass looks for.
fn text<'a>(get: impl FnOnce(&mut usize) -> *const std::ffi::c_char) -> &'a str {
    str::from_utf8(bytes(get)).unwrap_or("")
}

fn bytes<'a>(get: impl FnOnce(&mut usize) -> *const std::ffi::c_char) -> &'a [u8] {
    let mut length = 0;
    let start = get(&mut length);
    if start.is_null() { &[] } else { llvm!(std::slice::from_raw_parts(start.cast(), length)) }
}

fn c_string(text: &str) -> std::ffi::CString {
    std::ffi::CString::new(text).expect("the pass's own names have no NUL")
}
