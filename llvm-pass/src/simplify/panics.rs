//! Keeps the making of a panic's message from costing anything when there is no panic.
//!
//! `assert_eq!` and its like take the addresses of values only to print them. With no provenance on
//! those pointers, the references and slots behind them need no nodes.

use bsan_abi::Provenance;

use super::pointers::has_no_provenance;
use crate::ir::{Builder, Opcode, Value};
use crate::markers::Marker;
use crate::names;

/// Returns whether anything changed.
pub fn strip_message(call: Value) -> bool {
    if !call.is_call() || !names::starts_panic(call) {
        return false;
    }
    let mut changed = false;
    let mut strip = |at: Value, index: usize| {
        let pointer = at.operand(index);
        if pointer.ty().is_pointer()
            && !pointer.is_constant()
            && !has_no_provenance(pointer)
            && Marker::of(pointer) != Some(Marker::Assign)
        {
            let builder = Builder::before(at);
            let unknown = builder.module.word(Provenance::UNKNOWN.0);
            at.set_operand(index, Marker::Assign.emit(&builder, &[pointer, unknown]));
            changed = true;
        }
    };
    // The message is made of temporaries that begin after the last branch and the last other call.
    let earlier = |at: &Value| {
        at.previous().or_else(|| match at.block().branches_here().take(2).collect::<Vec<_>>()[..] {
            [from] if from.block().successors().count() == 1 => Some(from),
            _ => None,
        })
    };
    let is_plain =
        |at: &Value| !at.is_call() || at.intrinsic().is_some() || Marker::of(*at).is_some();
    let mut stores = Vec::new();
    for at in std::iter::successors(earlier(&call), earlier).take_while(is_plain) {
        if at.is(Opcode::LLVMStore) {
            stores.push(at);
        } else if at.calls_intrinsic("lifetime.start") {
            let into_it = stores.iter().filter(|store| store.operand(1).base() == at.operand(0));
            into_it.for_each(|&store| strip(store, 0));
        }
    }
    (0..call.arguments().count()).for_each(|index| strip(call, index));
    changed
}
