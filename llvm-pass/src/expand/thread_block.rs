//! Keeps quickly generated code from holding the address of the thread's block across a call.
//!
//! A fiber may come back from any call on another thread. The usual code generator reaches the block
//! through the segment register each time, which the quick one cannot do.

use bsan_abi::THREAD_SYMBOL;

use super::{OUTLINED_PREFIX, PREFIX};
use crate::ir::{Builder, Module, Value};

const ADDRESS: &str = "threadlocal.address";

pub fn find_after_each_call(function: Value) {
    let module = function.module();
    for block in function.blocks() {
        let mut found = None;
        for at in block.instructions().collect::<Vec<_>>() {
            if may_change_thread(at) {
                found = None;
            }
            let Some((index, variable, offset)) = field_accessed(module, at) else { continue };
            let builder = Builder::before(at);
            let start = *found.get_or_insert_with(|| {
                let finder = finder(module, variable);
                builder.call_with_type(finder.value_type(), finder, &[])
            });
            at.set_operand(index, builder.offset(start, offset));
        }
    }
}

fn may_change_thread(at: Value) -> bool {
    at.is_call() && at.intrinsic().is_none() && !at.callee().name().starts_with(PREFIX)
}

/// Which operand is an address in the block, the block's variable, and the offset.
fn field_accessed(module: Module, at: Value) -> Option<(usize, Value, u64)> {
    let index = at.access().filter(|_| at.is_volatile()).map(|_| at.operands().count() - 1)?;
    let (base, offset) = module.base_and_offset(at.operand(index));
    let variable = base.calls_intrinsic(ADDRESS).then(|| base.operand(0))?;
    (variable.name() == THREAD_SYMBOL).then_some((index, variable, offset as u64))
}

fn finder(module: Module, variable: Value) -> Value {
    let name = format!("{OUTLINED_PREFIX}thread");
    module.function(&name).unwrap_or_else(|| {
        let function = module.add_helper(&name, module.pointer().function(&[]));
        let builder = Builder::at_end(function.add_block());
        let address = format!("llvm.{ADDRESS}.p0");
        builder.return_with(builder.intrinsic(&address, module.pointer(), &[variable]));
        function
    })
}
