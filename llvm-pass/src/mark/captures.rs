//! Finds the retags of references that a closure has captured, and the names of those captures.

use bsan_abi::rustc::{CAPTURE_BY_REFERENCE, CLOSURE, CLOSURE_ENVIRONMENT};
use hashbrown::HashMap;

use super::Body;
use super::retag_calls::{IN_MEMORY, IN_REGISTER, is_call_of};
use crate::ir::{DebugType, Opcode, Value, Variable};

pub fn find(body: &Body, variables: &[Variable]) -> HashMap<Value, String> {
    let of_variables = variables.iter().filter_map(|it| Some((it.address, it.ty()?)));
    let holders = of_variables.filter(|(address, ty)| {
        !address.is_constant() && ty.is_composite() && ty.name().contains(CLOSURE_ENVIRONMENT)
    });
    let mut captures = HashMap::new();
    for (address, ty) in holders.chain(own_environment(body)) {
        let fields = address.users().filter(|user| user.is(Opcode::LLVMGetElementPtr));
        for place in fields.chain([address]) {
            let (base, offset) = body.module.base_and_offset(place);
            let retags = place.users().filter_map(retag_of).filter(|_| base == address);
            captures.extend(retags.filter_map(|it| Some((it, capture_at(ty, offset as u64)?))));
        }
    }
    captures
}

/// A closure that is called by value has a variable for each capture, but none for them all.
fn own_environment(body: &Body) -> Option<(Value, DebugType)> {
    let is_closure = body.function.source_name().starts_with(CLOSURE.as_bytes());
    let ty = is_closure.then(|| body.function.first_parameter_debug_type())??;
    let address =
        body.instructions.iter().find_map(|at| at.indirect_variable_addresses().next())?;
    (ty.name().starts_with(CLOSURE_ENVIRONMENT) && !address.is_constant()).then_some((address, ty))
}

fn retag_of(user: Value) -> Option<Value> {
    if user.is(Opcode::LLVMStore) {
        Some(user.operand(0)).filter(|&stored| is_call_of(stored, IN_REGISTER))
    } else {
        is_call_of(user, IN_MEMORY).then_some(user)
    }
}

/// The innermost capture that holds an offset. rustc names one of `self.items` `_ref__self__items`.
fn capture_at(mut ty: DebugType, mut offset: u64) -> Option<String> {
    let mut capture = None;
    let holds = |it: &DebugType, offset| (it.offset()..it.offset() + it.size()).contains(&offset);
    while let Some(member) = ty.members().into_iter().find(|member| holds(member, offset)) {
        if ty.name().starts_with(CLOSURE_ENVIRONMENT) {
            capture = Some(member.name());
        }
        (ty, offset) = (member.base()?, offset - member.offset());
    }
    capture.map(|name| name.trim_start_matches(CAPTURE_BY_REFERENCE).replace("__", "."))
}
