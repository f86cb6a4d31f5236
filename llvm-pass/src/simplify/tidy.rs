//! Removes markers that inlining and constant folding have left with nothing to say.

use bsan_abi::Provenance;
use bsan_abi::memory::NULL_PAGE_END;

use super::flow::{Flow, Kind, Step};
use super::pointers::Pointers;
use super::slots::is_plainly_within;
use crate::ir::{Builder, Opcode, Value};
use crate::markers::{Marker, RETAG_NOTE, has_protectors};

pub fn fold_markers(function: Value) -> bool {
    let module = function.module();
    let mut changed = false;
    for at in function.instructions() {
        if at.is(Opcode::LLVMStore) && at.has_metadata(RETAG_NOTE) {
            overwritten_by(at).into_iter().for_each(Value::erase);
        }
        let Some(marker) = Marker::of(at) else {
            changed |= super::panics::strip_message(at);
            continue;
        };
        if marker.is_claim() {
            changed |= super::claims::fold(function, marker, at);
            continue;
        }
        let is_idle = match marker {
            Marker::Offset => {
                module.base_and_offset(at.operand(0)) == module.base_and_offset(at.operand(1))
            }
            Marker::Expose => super::pointers::has_no_provenance(at.operand(0)),
            // Whatever made any other integer has exposed what it was made of.
            Marker::Reveal => {
                use Opcode::*;
                !matches!(
                    at.operand(0).opcode(),
                    Some(LLVMLoad | LLVMPtrToInt | LLVMPHI | LLVMSelect)
                )
            }
            Marker::Within => {
                let length = at.operand(3).integer().expect("the length is constant") as u64;
                is_plainly_within(module, at.operand(0), at.operand(1), at.operand(2), length)
            }
            // The null page is reported whatever the provenance.
            // An offset from a bare null is taken to have none.
            Marker::Assign
                if is_in_null_page(at.operand(0))
                    && (!at.operand(0).is_zero()
                        || at.operand(1) == module.word(Provenance::NONE.0)) =>
            {
                at.replace_with(at.operand(0));
                true
            }
            _ if !marker.is_check() => false,
            _ => at.operand(1).is_zero() || reads_constant(at, marker) || split_choice(at, marker),
        };
        if is_idle {
            at.erase();
            changed = true;
        }
    }
    changed
}

/// Replaces the check of one of two slots by a check of each, one of them empty. A choice between
/// slots would keep both as allocations, and `select_unpredictable` makes one.
fn split_choice(check: Value, marker: Marker) -> bool {
    let (choice, size) = (check.operand(0), check.operand(1));
    if !choice.is(Opcode::LLVMSelect) || !choice.operands().skip(1).all(Value::is_alloca) {
        return false;
    }
    let (builder, none) = (Builder::before(check), size.ty().zero());
    marker.emit(&builder, &[choice.operand(1), builder.select(choice.operand(0), size, none)]);
    marker.emit(&builder, &[choice.operand(2), builder.select(choice.operand(0), none, size)]);
    true
}

fn is_in_null_page(pointer: Value) -> bool {
    let address = pointer.is(Opcode::LLVMIntToPtr).then(|| pointer.operand(0).integer()).flatten();
    pointer.is_zero() || address.is_some_and(|address| (0..NULL_PAGE_END as i64).contains(&address))
}

fn reads_constant(check: Value, marker: Marker) -> bool {
    let module = check.block().function().module();
    let global = module.base_and_offset(check.operand(0)).0;
    marker != Marker::Write
        && global.is_global_variable()
        && global.is_read_only()
        && global.value_type().is_sized()
        && is_plainly_within(
            module,
            check.operand(0),
            check.operand(1),
            global,
            module.size_of(global.value_type()),
        )
}

/// The store that a retag in memory overwrites at once, and which makes its pointer seem to escape.
/// LLVM does not see that it is dead, because markers lie in between.
fn overwritten_by(store: Value) -> Option<Value> {
    const LOOK_BACK: usize = 16;
    let module = store.block().function().module();
    let place = module.base_and_offset(store.operand(1));
    let is_elsewhere = |at: Value| {
        at.access().is_some_and(|(address, ty)| {
            let (base, offset) = module.base_and_offset(address);
            base == place.0
                && (offset >= place.1 + 8 || offset + module.stored_size(ty) as i64 <= place.1)
        })
    };
    let may_touch = |at: &Value| {
        (at.access().is_some() || at.is_call())
            && Marker::of(*at).is_none()
            && !at.calls_intrinsic("lifetime")
            && !is_elsewhere(*at)
    };
    let mut earlier = std::iter::successors(store.previous(), |at| at.previous()).take(LOOK_BACK);
    earlier.find(may_touch).filter(|at| {
        at.is(Opcode::LLVMStore)
            && !at.is_atomic()
            && at.operand(0).ty().is_pointer()
            && module.base_and_offset(at.operand(1)) == place
    })
}

pub fn remove_idle_scopes(flow: &mut Flow, pointers: &mut Pointers) {
    let enters = flow.events.iter().filter(|event| event.kind == Kind::Marker(Marker::Enter));
    let protects = enters.into_iter().any(|enter| has_protectors(enter.at));
    for event in (0..flow.events.len()).rev() {
        let at = flow.events[event].at;
        let is_idle = match flow.events[event].kind {
            Kind::Marker(Marker::Leave) => !has_protectors(at.operand(0)),
            Kind::Marker(Marker::Enter) => at.is_unused(),
            // Unwinding goes on with nothing checked, and the next landing pad does the work.
            Kind::Marker(Marker::Caught) => {
                flow.walk_on(event, false, |later| match flow.events[later].kind {
                    Kind::Marker(Marker::Caught) => Step::Stop,
                    Kind::Removed | Kind::Store => Step::Continue,
                    // The end of a slot would meet the protectors of the calls that were abandoned.
                    Kind::End | Kind::Marker(Marker::SlotEnd)
                        if !protects
                            && pointers.is_private(flow, flow.events[later].at.operand(0)) =>
                    {
                        Step::Continue
                    }
                    _ => Step::Fail,
                })
            }
            _ => false,
        };
        if is_idle {
            flow.remove(event);
        }
    }
}
