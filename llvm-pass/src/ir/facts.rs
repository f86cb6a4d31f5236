//! What LLVM has been told about a value: its range, its alignment, and that it does not overflow.

use inkwell::llvm_sys::core::*;
use inkwell::llvm_sys::prelude::{LLVMAttributeRef, LLVMTypeRef, LLVMValueRef};

use super::{Position, Type, Value, text};

unsafe extern "C" {
    fn bsan_range_of(attribute: LLVMAttributeRef, bounds: &mut [u64; 2]);
    fn bsan_retype_call(call: LLVMValueRef, ty: LLVMTypeRef);
    fn bsan_retype_function(function: LLVMValueRef, ty: LLVMTypeRef) -> LLVMValueRef;
}

impl Value {
    /// The value of a constant integer of at most 64 bits, extended with zeros.
    pub fn unsigned(self) -> Option<u64> {
        self.integer().map(|_| llvm!(LLVMConstIntGetZExtValue(self.0)))
    }

    /// The numbers in a piece of an instruction's metadata.
    pub fn metadata_numbers(self, name: &str) -> Option<Vec<u64>> {
        let node = self.metadata(name)?;
        let mut parts =
            vec![std::ptr::null_mut(); llvm!(LLVMGetMDNodeNumOperands(node.0)) as usize];
        llvm!(LLVMGetMDNodeOperands(node.0, parts.as_mut_ptr()));
        parts.into_iter().map(|part| Value(part).unsigned()).collect()
    }

    /// The first value and the one after the last, for an integer of at most 64 bits.
    pub fn attribute_range(self, at: Position) -> Option<[u64; 2]> {
        let (attribute, mut bounds) = (self.attribute(at, "range")?, [0; 2]);
        llvm!(bsan_range_of(attribute.as_mut_ptr(), &mut bounds));
        Some(bounds)
    }

    pub fn has_no_unsigned_wrap(self) -> bool {
        llvm!(LLVMGetNUW(self.0)) != 0
    }

    pub fn has_no_signed_wrap(self) -> bool {
        llvm!(LLVMGetNSW(self.0)) != 0
    }

    /// The pointer and the alignment, for a call of `llvm.assume` that states one with no offset.
    pub fn assumed_alignment(self) -> Option<(Value, u64)> {
        let has_one = llvm!(LLVMGetNumOperandBundles(self.0)) == 1;
        let bundle = has_one.then(|| llvm!(LLVMGetOperandBundleAtIndex(self.0, 0)))?;
        let is_wanted = text(|length| llvm!(LLVMGetOperandBundleTag(bundle, length))) == "align"
            && llvm!(LLVMGetNumOperandBundleArgs(bundle)) == 2;
        llvm!(LLVMDisposeOperandBundle(bundle));
        is_wanted.then(|| Some((self.operand(1), self.operand(2).unsigned()?)))?
    }

    /// Gives a call another result. Its users must be mended.
    pub fn retype_result(self, result: Type) {
        llvm!(bsan_retype_call(self.0, self.signature().with_result(result).0));
    }

    /// Replaces a function by one with other parameters. Their users must be mended.
    pub fn retype_parameters(self, parameters: &[Type]) -> Value {
        Value(llvm!(bsan_retype_function(
            self.0,
            self.value_type().result().function(parameters).0
        )))
    }
}
