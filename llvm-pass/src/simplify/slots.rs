//! Frees stack slots of their checks, so that SROA can have them.

use bsan_abi::Provenance;
use hashbrown::HashSet;

use super::flow::{Flow, Kind, Step, WALK_LIMIT};
use super::pointers::Pointers;
use super::uses::{Role, role};
use crate::ir::{Builder, Module, Opcode, Value};
use crate::markers::{INTEGER_NOTE, Marker};

/// A slot that has no references and whose address goes nowhere has one tag, which may do anything
/// within its bounds and its lifetime.
pub fn release(flow: &mut Flow, pointers: &mut Pointers) -> bool {
    let module = pointers.module;
    let frame = flow.function.entry().instructions().filter(|at| at.is_alloca());
    let mut slots: Vec<_> =
        frame.filter_map(|slot| Some((slot, module.fixed_size(slot)?))).collect();
    let lent = flow.events.iter().filter(|event| event.kind == Kind::Marker(Marker::Slot));
    // Those that were lent go first: they stand in the way of the slots beneath them.
    slots.extend(lent.filter_map(|event| Some((event.at, event.at.operand(1).integer()? as u64))));
    let mut changed = false;
    for (slot, size) in slots.into_iter().rev() {
        let Some(checks) = only_checks(flow, slot) else { continue };
        if !checks.is_empty() && is_patched(module, slot) {
            continue;
        }
        let is_end = |event: usize| {
            let ends = matches!(flow.events[event].kind, Kind::End | Kind::Marker(Marker::SlotEnd));
            ends && flow.events[event].at.operand(0) == slot
        };
        let is_start = |event: usize| {
            let at = flow.events[event].at;
            at == slot || (flow.events[event].kind == Kind::Start && at.operand(0) == slot)
        };
        let ends_early = slot.users().any(|user| flow.event(user).is_some_and(is_end));
        let points = checks.iter().map(|&event| flow.before(event)).collect();
        let step = |event| match (is_end(event), is_start(event)) {
            (true, _) => Step::Fail,
            (_, true) => Step::Stop,
            _ => Step::Continue,
        };
        if ends_early && !flow.walk_back(points, None, WALK_LIMIT * 30, step) {
            continue;
        }
        changed |= !checks.is_empty();
        checks.into_iter().for_each(|event| reduce_to_bounds(flow, module, event, slot, size));
        if let Some(event) = flow.event(slot) {
            let ends = slot.users().filter(|&user| Marker::of(user) == Some(Marker::SlotEnd));
            for end in ends.collect::<Vec<_>>() {
                match flow.event(end) {
                    Some(end) => flow.remove(end),
                    None => end.erase(),
                }
            }
            pointers.replace(slot, slot.operand(0));
            flow.remove(event);
            changed = true;
        }
    }
    changed
}

/// The checks of a slot, if nothing else needs its provenance.
fn only_checks(flow: &Flow, slot: Value) -> Option<Vec<usize>> {
    let (mut derived, mut checks) = (vec![slot], Vec::new());
    while let Some(value) = derived.pop() {
        for user in value.users().filter(|user| flow.block(user.block()).is_some()) {
            match role(user, value) {
                // A wildcard that is made of its address must find it.
                Role::Address if is_wildcard(user) => return None,
                Role::Address => {}
                Role::Derives => derived.push(user),
                Role::Checks if user.operand(0) == value => checks.push(flow.event(user)?),
                Role::Checks => {}
                _ => return None,
            }
        }
    }
    checks.sort_unstable();
    checks.dedup();
    Some(checks)
}

fn is_wildcard(value: Value) -> bool {
    Marker::of(value) == Some(Marker::Assign)
        && value.operand(1).integer().is_some_and(|word| {
            matches!(Provenance(word as u64), Provenance::WILDCARD | Provenance::STRIPPED)
        })
}

/// Whether an integer may be written over part of a pointer that is then loaded. SROA would splice
/// the two, and what came out would have unknown provenance.
fn is_patched(module: Module, slot: Value) -> bool {
    let (mut derived, mut patched, mut loaded) = (vec![slot], HashSet::new(), HashSet::new());
    while let Some(address) = derived.pop() {
        let word = module.base_and_offset(address).1 / 8;
        for user in address.users() {
            match user.opcode() {
                Some(Opcode::LLVMGetElementPtr) => derived.push(user),
                Some(Opcode::LLVMLoad) if user.ty().is_pointer() => _ = loaded.insert(word),
                Some(Opcode::LLVMStore) if user.has_metadata(INTEGER_NOTE) => {
                    patched.extend((!user.operand(0).ty().is_word()).then_some(word));
                }
                _ => {}
            }
        }
    }
    !patched.is_disjoint(&loaded)
}

fn reduce_to_bounds(flow: &mut Flow, module: Module, event: usize, slot: Value, length: u64) {
    let at = flow.events[event].at;
    let marker = Marker::of(at).expect("a check is a marker");
    let (pointer, size) = match marker {
        Marker::Offset => (at.operand(1), module.word(0)),
        _ => (at.operand(0), at.operand(1)),
    };
    if is_plainly_within(module, pointer, size, slot, length) {
        return flow.remove(event);
    }
    let arguments = [pointer, size, slot, module.word(length), module.word(marker as u64)];
    let within = Marker::Within.emit(&Builder::before(at), &arguments);
    flow.replace(event, within);
}

pub fn is_plainly_within(
    module: Module,
    pointer: Value,
    size: Value,
    slot: Value,
    length: u64,
) -> bool {
    let ((base, offset), (slot, start)) =
        (module.base_and_offset(pointer), module.base_and_offset(slot));
    let fits = |size: i64| {
        let offset = i128::from(offset) - i128::from(start);
        size >= 0 && offset >= 0 && offset + i128::from(size) <= i128::from(length)
    };
    let sizes =
        if size.is(Opcode::LLVMSelect) { [1, 2].map(|arm| size.operand(arm)) } else { [size; 2] };
    base == slot && sizes.into_iter().all(|size| size.integer().is_some_and(fits))
}

/// SROA cuts copies at the edges of narrow fields, which would split a pointer that another variant
/// keeps there. It never cuts a pointer-typed load, even one that it goes on to delete.
pub fn keep_words_whole(function: Value) {
    let module = function.module();
    let slots: Vec<Value> = function.entry().instructions().filter(|at| at.is_alloca()).collect();
    for slot in slots.into_iter().filter(|slot| slot.alignment() >= 8) {
        let Some((size, (access, words))) = module.fixed_size(slot).zip(cut_words(module, slot))
        else {
            continue;
        };
        let builder = Builder::before(access);
        for word in words.into_iter().filter(|word| word + 8 <= size) {
            builder.load(module.pointer(), builder.offset(slot, word));
        }
    }
}

/// If SROA can have the slot and it is moved in bulk: one such move, and the words that are cut.
fn cut_words(module: Module, slot: Value) -> Option<(Value, Vec<u64>)> {
    let (mut derived, mut cut, mut bulk) = (vec![(slot, 0)], HashSet::new(), None);
    while let Some((value, offset)) = derived.pop() {
        for user in value.users() {
            let size = if user.is(Opcode::LLVMGetElementPtr) {
                derived.push((user, offset + u64::try_from(module.constant_step(user)?).ok()?));
                continue;
            } else if let Some((_, ty)) = user.access().filter(|(address, _)| *address == value) {
                bulk = bulk.or((ty.is_integer() && module.stored_size(ty) >= 8).then_some(user));
                module.stored_size(ty)
            } else if user.is_copy() || user.calls_intrinsic("memset") {
                bulk = bulk.or(user.is_copy().then_some(user));
                user.operand(2).integer()? as u64
            } else if user.calls_intrinsic("lifetime") {
                continue;
            } else {
                return None;
            };
            let edges = [offset, offset.saturating_add(size)];
            cut.extend(edges.into_iter().filter(|edge| edge % 8 != 0).map(|edge| edge & !7));
        }
    }
    let mut cut: Vec<u64> = cut.into_iter().collect();
    cut.sort_unstable();
    Some((bulk?, cut))
}
