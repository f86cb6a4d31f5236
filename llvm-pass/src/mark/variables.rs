//! Takes what reports need from the records of source variables, and then drops the records, which
//! would double the time that inlining takes and describe little of optimised code.

use hashbrown::HashSet;

use super::Body;
use crate::ir::{Opcode, Position, Value, Variable};
use crate::markers::VARIABLE_NOTE;

pub fn collect(function: Value) -> Vec<Variable> {
    function.instructions().iter().flat_map(|at| at.declared_variables()).collect()
}

pub fn name_slots(body: &mut Body, variables: &[Variable]) {
    let is_kept = crate::budget::keeps_locals() && !body.is_library;
    if !is_kept {
        body.function.drop_variable_records();
    } else if !body.function.has(Position::Function, "alwaysinline") {
        body.function.forbid_optimisation();
    }
    let mut erased = HashSet::new();
    for variable in variables {
        let slot = variable.address;
        if erased.contains(&slot) || !slot.is_alloca() {
            continue;
        }
        match only_for_debugger(body, slot).filter(|_| body.is_rust) {
            Some(_) if is_kept => {}
            Some(instructions) => {
                instructions.iter().for_each(|at| at.erase());
                erased.extend(instructions);
            }
            None => {
                slot.set_note(VARIABLE_NOTE, variable.name());
                slot.set_location(variable.location);
            }
        }
    }
    body.instructions.retain(|at| !erased.contains(at));
}

/// rustc copies each variable that lives in registers to a slot that nothing reads. Returns that
/// slot's instructions, users first.
fn only_for_debugger(body: &Body, slot: Value) -> Option<Vec<Value>> {
    let size = body.module.fixed_size(slot)? as i64;
    let mut found = vec![slot];
    let mut next = 0;
    while let Some(&address) = found.get(next) {
        next += 1;
        let (_, offset) = body.module.base_and_offset(address);
        for user in address.users() {
            let fits = match user.opcode()? {
                Opcode::LLVMGetElementPtr => body.module.constant_step(user).is_some(),
                Opcode::LLVMStore if user.operand(0) != address => {
                    let stored = body.module.stored_size(user.operand(0).ty()) as i64;
                    offset >= 0 && offset + stored <= size
                }
                _ => false,
            };
            found.push(fits.then_some(user)?);
        }
    }
    found.reverse();
    Some(found)
}
