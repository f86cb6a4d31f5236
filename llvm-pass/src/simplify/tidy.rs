//! Removes markers that inlining and constant folding have left with nothing to say.

use bsan_abi::memory::NULL_PAGE_END;

use super::flow::{Flow, Kind, Step};
use super::slots::is_plainly_within;
use crate::ir::{Builder, Opcode, Value};
use crate::markers::{Marker, Retag};

pub fn fold_markers(function: Value) -> bool {
    let module = function.module();
    let mut changed = false;
    for at in function.instructions() {
        let Some(marker) = Marker::of(at) else { continue };
        let is_idle = match marker {
            Marker::Offset => {
                module.base_and_offset(at.operand(0)) == module.base_and_offset(at.operand(1))
            }
            Marker::Expose => super::pointers::has_no_provenance(at.operand(0)),
            Marker::Within => {
                let length = at.operand(3).integer().expect("the length is constant") as u64;
                is_plainly_within(module, at.operand(0), at.operand(1), at.operand(2), length)
            }
            // The null page is reported whatever the provenance.
            Marker::Assign if is_in_null_page(at.operand(0)) => {
                at.replace_with(at.operand(0));
                true
            }
            Marker::Update => fold_update(at),
            _ => marker.is_check() && (at.operand(1).is_zero() || reads_constant(at, marker)),
        };
        if is_idle {
            at.erase();
            changed = true;
        }
    }
    changed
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

/// An update is a plain store if the place is known to be writable. If a store to the place came just
/// before, that one is dropped, so that its pointer does not seem to escape.
fn fold_update(update: Value) -> bool {
    const LOOK_BACK: usize = 12;
    let module = update.block().function().module();
    let place = module.base_and_offset(update.operand(0));
    let mut earlier = std::iter::successors(update.previous(), |at| at.previous()).take(LOOK_BACK);
    let is_elsewhere = |at: Value| {
        at.access().is_some_and(|(address, ty)| {
            let (base, offset) = module.base_and_offset(address);
            base == place.0
                && (offset >= place.1 + 8 || offset + module.stored_size(ty) as i64 <= place.1)
        })
    };
    let may_touch = |at: &Value| {
        (at.access().is_some() || at.is_call()) && Marker::of(*at).is_none() && !is_elsewhere(*at)
    };
    let overwritten = earlier.find(may_touch).filter(|at| {
        at.is(Opcode::LLVMStore)
            && !at.is_atomic()
            && at.operand(0).ty().is_pointer()
            && module.base_and_offset(at.operand(1)) == place
    });
    if overwritten.is_none() && !update.operand(0).base().is_alloca() {
        return false;
    }
    let alignment = overwritten.map_or(1, Value::alignment);
    Builder::before(update).store(update.operand(1), update.operand(0)).aligned(alignment);
    overwritten.into_iter().for_each(Value::erase);
    true
}

pub fn remove_idle_scopes(flow: &mut Flow) {
    for event in (0..flow.events.len()).rev() {
        let at = flow.events[event].at;
        let is_idle = match flow.events[event].kind {
            Kind::Marker(Marker::Leave) => {
                !at.operand(0).users().any(|user| Retag::of(user).is_some())
            }
            Kind::Marker(Marker::Enter) => at.is_unused(),
            // Unwinding goes on with nothing checked, and the next landing pad does the work.
            Kind::Marker(Marker::Caught) => {
                flow.walk_on(event, false, |later| match flow.events[later].kind {
                    Kind::Marker(Marker::Caught) => Step::Stop,
                    Kind::Removed | Kind::End | Kind::Marker(Marker::SlotEnd) => Step::Continue,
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
