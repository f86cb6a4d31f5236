//! Large arguments and results, which are passed as a pointer to the caller's memory.
//!
//! In the model the callee works on a copy of its own. So it treats such memory as one of its stack
//! slots, and the caller checks its own access to the place.

use bsan_abi::RetagInfo;
use hashbrown::HashSet;

use super::Body;
use super::retag_calls::retags_memory;
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{CHECKED, LENT, Marker, RETAGGED_SHARED, RETAGGED_UNIQUE};
use crate::names;

/// The size of the memory that a Rust function's parameter, or a call's, is lent.
pub fn lent_size(function: Value, index: usize) -> Option<u64> {
    let at = Position::Parameter(index);
    let is_lent = function.has(at, "sret") || function.has(at, "dead_on_return");
    function.attribute_number(at, "dereferenceable").filter(|_| is_lent)
}

pub fn adopt_parameters(body: &Body) {
    let (function, module) = (body.function, body.module);
    for (index, parameter) in function.parameters().enumerate() {
        let copied = function.attribute_type(Position::Parameter(index), "byval");
        // C++ builds its result in place, and pointers to it stay good.
        let lent = lent_size(function, index).filter(|_| body.is_rust);
        let Some(size) = copied.map(|ty| module.size_of(ty)).or(lent) else { continue };
        function.add(Position::Parameter(index), LENT);
        let builder = Builder::before(function.body_start());
        // A retag in memory stores the pointer again, and the caller may have lent a constant.
        let is_retagged = |at: &Value| retags_memory(*at) && at.operand(0).base() == parameter;
        if function.has(Position::Parameter(index), "readonly")
            && body.instructions.iter().any(is_retagged)
        {
            let align = function.attribute_number(Position::Parameter(index), "align").unwrap_or(1);
            let copy = Builder::before(function.entry().start())
                .alloca(module.int(8).array(size))
                .aligned(align);
            parameter.replace_with(copy);
            builder.copy(copy, parameter, size, align);
            continue;
        }
        let slot = Marker::Slot.emit(&builder, &[parameter, module.word(size)]);
        parameter.replace_with(slot);
        slot.set_operand(0, parameter);
        body.at_exits(|builder| _ = Marker::SlotEnd.emit(builder, &[slot]));
    }
}

pub fn mark_calls(body: &Body) {
    // The slots whose address some earlier instruction has kept.
    let mut aliased = HashSet::new();
    for &at in &body.instructions {
        let is_call = at.is_call() && at.intrinsic().is_none() && !retags_memory(at);
        if is_call {
            note_retagged_arguments(at);
            let kept = mark_lent_arguments(body, at, &aliased);
            aliased.extend(kept);
        } else if at.is(Opcode::LLVMStore) {
            aliased.insert(at.operand(0).base());
        }
    }
}

/// Returns the bases of the other arguments.
fn mark_lent_arguments(body: &Body, call: Value, aliased: &HashSet<Value>) -> Vec<Value> {
    let (module, callee) = (body.module, call.callee());
    let builder = Builder::before(call);
    let (mut others, mut scope, mut moved) = (Vec::new(), None, Vec::new());
    // The return place is protected last.
    for (index, place) in call.arguments().enumerate().collect::<Vec<_>>().into_iter().rev() {
        let is_rust =
            callee.is_function() && (names::is_rust_symbol(callee) || !callee.is_declaration());
        let size = (is_rust && index < callee.value_type().parameter_count())
            .then(|| lent_size(callee, index));
        let Some(size) = size.flatten().map(|size| module.word(size)) else {
            others.push(place.base());
            continue;
        };
        let is_result = callee.has(Position::Parameter(index), "sret");
        let is_local = place.base().is_alloca()
            || (place.base().is_argument()
                && (is_exclusive(body, place.base()) || !may_name_places(body)));
        call.add(Position::Parameter(index), LENT);
        let is_reachable = aliased.contains(&place.base())
            || !is_local
            || call.arguments().filter(|&other| other == place).count() > 1;
        if body.is_in_scope && is_reachable && !place.base().is_constant() && returns_alone(call) {
            let scope = *scope.get_or_insert_with(|| Marker::Enter.emit(&builder, &[]));
            let flags = RetagInfo::PROTECTED | RetagInfo::MUTABLE | RetagInfo::FREEZE;
            let flags = module.word(flags | RetagInfo::IN_PLACE);
            let owned =
                Marker::Retag.emit(&builder, &[place, size, flags, module.pointer().zero(), scope]);
            Marker::Write.emit(&builder, &[owned, size]);
            match !is_local && may_name_places(body) {
                true if is_result => vacate(&builder, owned, size),
                true => moved.push((owned, size)),
                false => {}
            }
        } else {
            if is_result { Marker::Write } else { Marker::Read }.emit(&builder, &[place, size]);
        }
    }
    if let Some(scope) = scope {
        Marker::Leave.emit(&Builder::after(call), &[scope]);
    }
    for (place, size) in moved {
        vacate(&Builder::after(call), place, size);
    }
    others
}

/// Whether a value is a parameter that was lent, or is a reference.
pub fn is_exclusive(body: &Body, value: Value) -> bool {
    let index = body.function.parameters().position(|parameter| parameter == value);
    index.is_some_and(|index| body.function.has(Position::Parameter(index), "noalias"))
}

/// The places behind pointers that the library and coroutines pass are temporaries, which nothing
/// could read afterwards. A coroutine's name is in braces.
fn may_name_places(body: &Body) -> bool {
    !body.is_library && !body.function.source_name().starts_with(b"{")
}

/// A result's place is uninitialised from the start of the call, and an argument's from its end.
fn vacate(builder: &Builder, place: Value, size: Value) {
    builder.call_named("__bsan_vacate", builder.module.void(), &[place, size], |function| {
        function.add(Position::Function, "nounwind");
    });
}

/// Whether there is a place for code that runs after this call, and only then.
pub fn returns_alone(call: Value) -> bool {
    let returned_to = || call.block().successors().next();
    !call.is_must_tail_call()
        && (call.next().is_some()
            || returned_to().is_some_and(|to| to.branches_here().count() == 1))
}

/// rustc gives `noalias` to a reference or box that a Rust callee retags on entry, and to memory
/// that it lends, which is never captured.
fn note_retagged_arguments(call: Value) {
    let callee = call.callee();
    let is_virtual = callee.is(Opcode::LLVMLoad) && callee.has_metadata("invariant.load");
    if is_virtual {
        call.add(Position::Function, CHECKED);
    }
    let is_rust = is_virtual || (callee.is_function() && names::is_rust_symbol(callee));
    if !is_rust || !super::scope::is_everything() {
        return;
    }
    for (index, _) in call.arguments().enumerate().filter(|(_, value)| value.ty().is_pointer()) {
        let at = Position::Parameter(index);
        // LLVM's encoding: any bit above the lowest two captures provenance.
        let is_reference =
            call.attribute_number(at, "captures").is_none_or(|parts| parts & 0xcc != 0);
        if call.has(at, "noalias") && is_reference {
            call.add(at, if call.has(at, "readonly") { RETAGGED_SHARED } else { RETAGGED_UNIQUE });
        }
    }
}
