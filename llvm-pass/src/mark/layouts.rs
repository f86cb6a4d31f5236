//! Gives a body to the one test of a `Layout` that `core` keeps to itself. In a debug build, each
//! allocation and release calls it, nearly always with constants, and has a landing pad for its sake.

use crate::ir::{Builder, Linkage, Module, Opcode, Position, Predicate, Value};
use crate::names;

const NAME: &str = "6Layout23is_size_alignment_valid";

pub fn define_validity(module: Module) {
    let ty = module.int(1).function(&[module.int(64); 2]);
    let is_test = |function: &Value| {
        function.is_declaration()
            && function.value_type() == ty
            && function.name().ends_with(NAME)
            && names::is_pure(*function)
    };
    let Some(function) = module.functions().into_iter().find(is_test) else { return };
    let [size, alignment] = function.parameters().collect::<Vec<_>>()[..] else { return };
    // The size, rounded up to the alignment, must fit an `isize`.
    let builder = Builder::at_end(function.add_block());
    let most = builder.binary(Opcode::LLVMSub, module.word(1 << 63), alignment);
    builder.return_with(builder.compare(Predicate::LLVMIntULE, size, most));
    function.set_linkage(Linkage::LLVMInternalLinkage);
    function.add(Position::Function, "alwaysinline");
}
