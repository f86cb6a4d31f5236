//! What a call may write to, as far as its callee's code shows.

use super::flow::{Flow, Kind};
use super::pointers::{Pointers, is_slot};
use crate::ir::{Position, Value};
use crate::markers::{Marker, WRITES_LISTED, WRITTEN};

/// The arguments that a call may write through, if it writes, frees and synchronises no other way.
pub fn written_by(call: Value) -> Option<Vec<Value>> {
    if Marker::of(call) == Some(Marker::RetagAll) {
        return call.operand(2).is_constant().then(Vec::new);
    }
    let callee = call.is_call().then(|| call.callee()).filter(|callee| callee.is_function())?;
    let is_known =
        callee.has(Position::Function, WRITES_LISTED) && call.signature() == callee.value_type();
    let is_written = |(index, _): &(usize, Value)| callee.has(Position::Parameter(*index), WRITTEN);
    is_known.then(|| call.arguments().enumerate().filter(is_written).map(|(_, it)| it).collect())
}

/// Tells the function's callers what it writes to.
pub fn summarise(flow: &Flow, pointers: &mut Pointers) -> Option<()> {
    let mut written = Vec::new();
    for event in &flow.events {
        let targets = match event.kind {
            Kind::Opaque => written_by(event.at)?,
            Kind::Marker(Marker::Write) => vec![event.at.operand(0)],
            Kind::Marker(Marker::Expose) => return None,
            _ => continue,
        };
        for target in targets.into_iter().map(|target| pointers.allocation(flow, target)) {
            if !is_slot(target) {
                written.push(flow.function.parameters().position(|known| known == target)?);
            }
        }
    }
    written.into_iter().for_each(|index| flow.function.add(Position::Parameter(index), WRITTEN));
    flow.function.add(Position::Function, WRITES_LISTED);
    Some(())
}
