//! Turns rustc's retag calls into markers.

use bsan_abi::{RetagInfo, Site};
use hashbrown::HashSet;

use super::Body;
use super::cells::Layouts;
use super::pointees::Pointees;
use super::retag_calls::{IN_REGISTER, IN_TREE, is_call_of, retags_memory};
use crate::ir::{Block, Builder, Location, Value};
use crate::markers::{Marker, RETAG_NOTE, VARIABLE_NOTE};

pub fn remove(function: Value) {
    for at in function.blocks().flat_map(Block::instructions).collect::<Vec<_>>() {
        if is_call_of(at, IN_REGISTER) {
            at.replace_with(at.operand(0));
            at.erase();
        } else if retags_memory(at) {
            at.erase();
        }
    }
}

/// Returns whether any of the retags is protected. The calls leave `body.instructions`.
pub fn replace(body: &mut Body, pointees: &Pointees, layouts: &mut Layouts, scope: Value) -> bool {
    let module = body.module;
    let is_retag = |at: &mut Value| is_call_of(*at, IN_REGISTER) || retags_memory(*at);
    let calls: Vec<Value> = body.instructions.extract_if(.., is_retag).collect();
    let doubtful: HashSet<Value> =
        calls.iter().copied().filter(|&call| may_be_of_wrong_variant(body, call)).collect();
    let mut any_protected = false;
    for call in calls {
        let flags = RetagInfo(call.operand(2).integer().expect("the flags are constant") as u64);
        let is_protected = flags.has(RetagInfo::PROTECTED);
        any_protected |= is_protected;
        // The library hands `&Global` and empty closures through every layer, and never uses them.
        let is_empty = call.operand(1).is_zero() && pointees.is_sized(call);
        // rustc may take a variant with no field for one with a reference, and retag nothing.
        let is_absent = call.operand(0).is_undefined();
        if doubtful.contains(&call) || is_absent || (body.is_library && is_empty) {
            call.replace_with(call.operand(0));
            call.erase();
            continue;
        }
        let variable = pointees.declared.get(&call);
        let place = if is_protected { variable.map(|it| it.location) } else { statement_of(call) };
        let builder = Builder::before(call).located(place);
        let scope = if is_protected { scope } else { module.word(0) };
        let name = |new: Value| {
            if let Some(capture) = pointees.captured.get(&call) {
                new.set_note(VARIABLE_NOTE, format!("{}{capture}", Site::CAPTURE).as_bytes());
            } else if let Some(variable) = variable.filter(|_| !is_protected && !body.is_library) {
                new.set_note(VARIABLE_NOTE, variable.name());
            }
            new
        };
        let retag = |pointer, layouts: &mut Layouts| {
            let size = pointees.size(&builder, call);
            // The library only passes such a reference on, to code that retags what is behind it.
            let is_shared_with_cells = !flags.has(RetagInfo::MUTABLE | RetagInfo::FREEZE);
            let described = (is_shared_with_cells && !body.is_library)
                .then(|| pointees.cells(&builder, layouts, call));
            let cells = described
                .flatten()
                .unwrap_or_else(|| layouts.of_ranges(call.operand(3), pointees.is_sized(call)));
            name(Marker::Retag.emit(&builder, &[pointer, size, module.word(flags.0), cells, scope]))
        };
        if is_call_of(call, IN_REGISTER) {
            call.replace_with(retag(call.operand(0), layouts));
        } else if is_call_of(call, IN_TREE) {
            name(Marker::RetagAll.emit(&builder, &[call.operand(0), call.operand(1), scope]));
        } else {
            let place = call.operand(0);
            let new = retag(builder.load(module.pointer(), place).aligned(1), layouts);
            // The place has just been assigned, or is an argument that was copied if it is read-only.
            builder.store(new, place).aligned(1).set_note(RETAG_NOTE, b"");
        }
        call.erase();
    }
    any_protected
}

/// The blocks that retag an enum's variants have no place of their own.
pub fn statement_of(call: Value) -> Option<Location> {
    const LOOK_BACK: usize = 64;
    let earlier = |at: &Value| at.previous().or_else(|| at.block().branches_here().last());
    std::iter::successors(Some(call), earlier).take(LOOK_BACK).find_map(Value::location)
}

/// rustc may retag an enum's field as another variant's: see [`super::enums`]. If the field is a
/// reference, the IR shows the pattern, and it has just been retagged as itself.
fn may_be_of_wrong_variant(body: &Body, call: Value) -> bool {
    let tests_operand = |assume: Value| {
        assume.calls_intrinsic("assume")
            && assume.operand(0).is_instruction()
            && assume.operand(0).operands().next() == Some(call.operand(0))
    };
    let is_protected = call
        .operand(2)
        .integer()
        .is_some_and(|flags| RetagInfo(flags as u64).has(RetagInfo::PROTECTED));
    let is_repeat =
        is_call_of(call.operand(0), IN_REGISTER) && call.previous().is_some_and(tests_operand);
    let has_doubtful_size =
        call.operand(1).integer().is_some_and(|size| body.doubtful_sizes.contains(&(size as u64)));
    is_call_of(call, IN_REGISTER)
        && !is_protected
        && (is_repeat
            || has_doubtful_size
            || super::enums::may_be_of_unseen_enum(body.module, call))
}
