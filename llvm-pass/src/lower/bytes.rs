//! Finds where Rust copies a byte that may be part of a pointer, as a `MaybeUninit<u8>` may.

use crate::ir::{Opcode, Value};
use crate::markers::Marker;

/// How many instructions may lie between the load and the store.
const LOOK_BACK: usize = 32;

/// For a store of such a byte, the load that it came from, if nothing was written in between.
pub fn copied_byte(store: Value) -> Option<Value> {
    let load = store.is(Opcode::LLVMStore).then(|| store.operand(0))?;
    let is_raw_byte = load.is(Opcode::LLVMLoad)
        && load.ty() == store.block().function().module().int(8)
        && load.operand(0).ty().is_pointer()
        && !load.has_metadata("noundef")
        && !(load.is_atomic() || load.is_volatile() || store.is_atomic() || store.is_volatile());
    if !is_raw_byte {
        return None;
    }
    let may_write = |at: Value| {
        let is_idle = at.calls_intrinsic("assume") || Marker::of(at).is_some();
        (at.is_call() && !is_idle) || (at.access().is_some() && !at.is(Opcode::LLVMLoad))
    };
    let earlier = |at: &Value| {
        at.previous().or_else(|| match at.block().branches_here().take(2).collect::<Vec<_>>()[..] {
            [only] => Some(only),
            _ => None,
        })
    };
    let mut before = std::iter::successors(earlier(&store), earlier).take(LOOK_BACK);
    before.find(|&at| at == load || may_write(at)).filter(|&at| at == load)
}
