//! Removes what lets LLVM assume that the program follows the rules.

use crate::ir::{Opcode, Position, Value};

const OF_POINTERS: &[&str] = &[
    "noalias",
    "readonly",
    "readnone",
    "writeonly",
    "writable",
    "dereferenceable",
    "dereferenceable_or_null",
    "dead_on_unwind",
    "dead_on_return",
    "captures",
    "nofree",
    "initializes",
    "returned",
    "allocptr",
    "nonnull",
];
const OF_FUNCTIONS: &[&str] = &[
    "memory",
    "allockind",
    "alloc-family",
    "alloc-variant-zeroed",
    "allocsize",
    "nofree",
    "nosync",
    "willreturn",
    "speculatable",
];
const METADATA: &[&str] = &[
    "tbaa",
    "tbaa.struct",
    "alias.scope",
    "noalias",
    "dereferenceable",
    "dereferenceable_or_null",
    "captures",
    "invariant.load",
];

fn strip_signature(subject: Value, parameters: impl Iterator<Item = Value>) {
    subject.remove(Position::Function, OF_FUNCTIONS);
    subject.remove(Position::Result, OF_POINTERS);
    for (index, _) in parameters.enumerate().filter(|(_, value)| value.ty().is_pointer()) {
        subject.remove(Position::Parameter(index), OF_POINTERS);
    }
}

pub fn strip_function(function: Value) {
    if function.name().starts_with("llvm.") || function.name().starts_with("bsan.") {
        return;
    }
    strip_signature(function, function.parameters());
    if !function.is_declaration() {
        // An offset from null can be a valid address, and an access to null is for a check to report.
        function.add(Position::Function, "null_pointer_is_valid");
    }
    // Otherwise LLVM infers it all again from the names of libc's functions.
    let has_pointers = function.value_type().result().is_pointer()
        || function.parameters().any(|parameter| parameter.ty().is_pointer());
    if function.is_declaration() && has_pointers {
        function.add(Position::Function, "nobuiltin");
    }
}

pub fn strip_instruction(at: Value) {
    match at.opcode() {
        Some(Opcode::LLVMGetElementPtr) => at.allow_wrapping(),
        Some(Opcode::LLVMLoad | Opcode::LLVMStore) => strip_metadata(at),
        _ if at.is_call() => {
            strip_metadata(at);
            if at.intrinsic().is_none() && !at.callee().is_assembly() {
                at.remove(Position::Function, &["builtin"]);
                if !crate::names::starts_panic(at) {
                    // Two calls that were merged would have no place in the source.
                    at.add(Position::Function, "nomerge");
                }
                strip_signature(at, at.arguments());
            }
        }
        _ => {}
    }
}

fn strip_metadata(at: Value) {
    METADATA.iter().for_each(|name| at.remove_metadata(name));
}
