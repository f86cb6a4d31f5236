//! Keeps the making of a panic's message from costing anything when there is no panic.
//!
//! `assert_eq!` and its like take the addresses of values only to print them. With no provenance on
//! those pointers, the references and slots behind them need no nodes.

use bsan_abi::Provenance;
use hashbrown::HashSet;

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
    let making: Vec<Value> =
        std::iter::successors(earlier(&call), earlier).take_while(is_plain).collect();
    let mut message =
        Message { making: making.iter().copied().chain([call]).collect(), slots: HashSet::new() };
    let starts = making.iter().filter(|at| at.calls_intrinsic("lifetime.start"));
    message.slots.extend(starts.map(|start| start.operand(0)));
    while let Some(&slot) = message.slots.iter().find(|&&slot| message.is_used_otherwise(slot)) {
        message.slots.remove(&slot);
    }
    for &store in making.iter().filter(|at| at.is(Opcode::LLVMStore)) {
        if message.slots.contains(&store.operand(1).base()) {
            strip(store, 0);
        }
    }
    (0..call.arguments().count()).for_each(|index| strip(call, index));
    changed
}

struct Message {
    /// The panic's call, and the instructions that lead straight to it.
    making: HashSet<Value>,
    slots: HashSet<Value>,
}

impl Message {
    /// Whether anything but the panic can get at a slot, as the cleanup of a guard does.
    fn is_used_otherwise(&self, slot: Value) -> bool {
        let mut derived = vec![slot];
        while let Some(address) = derived.pop() {
            for user in address.users().filter(|user| !user.calls_intrinsic("lifetime")) {
                let is_moved = (user.is(Opcode::LLVMStore) && user.operand(0) == address)
                    || (user.is_copy() && user.operand(1) == address);
                let target = || user.operand(usize::from(!user.is_copy())).base();
                if !self.making.contains(&user) || (is_moved && !self.slots.contains(&target())) {
                    return true;
                }
                derived
                    .extend((user.ty().is_pointer() && !user.is(Opcode::LLVMLoad)).then_some(user));
            }
        }
        false
    }
}
