//! Replaces a retag by its parent, where no verdict can tell them apart. Its read stays.

use std::rc::Rc;

use bsan_abi::RetagInfo;

use super::family::{Families, Family, keeps_nothing};
use super::flow::{Flow, Kind, Step, WALK_LIMIT};
use super::pointers::{Extent, Pointers, has_no_provenance, is_slot};
use super::uses::{Role, role};
use super::watch::Watch;
use crate::ir::{Builder, Opcode, Position, Value};
use crate::markers::{Marker, RETAGGED_SHARED, RETAGGED_UNIQUE, Retag};
use crate::names;

/// A retag's read becomes at most this many checks.
const MAX_PLAIN_RANGES: usize = 3;

pub fn remove(flow: &mut Flow, pointers: &mut Pointers) -> bool {
    let (mut changed, mut families) = (false, Families::default());
    // Children first: with them gone, a parent has only checks left.
    for event in (0..flow.events.len()).rev() {
        if flow.events[event].kind != Kind::Marker(Marker::Retag) {
            continue;
        }
        let retag = Retag(flow.events[event].at);
        let is_needless = adds_nothing(flow, pointers, retag, event)
            || (!is_scattered(retag) && {
                let cover = cover_of(flow, pointers, &mut families, retag, event);
                cover.as_ref().is_some_and(|cover| takes_over(flow, pointers, cover, retag, event))
                    || is_undisturbed(flow, pointers, cover.map(|it| it.family), retag, event)
            });
        if is_needless {
            replace_by_parent(flow, pointers, retag, event);
            changed = true;
        }
    }
    changed
}

/// Whether its read would take too many checks.
pub fn is_scattered(retag: Retag) -> bool {
    !retag.is_unique()
        && !retag.cells().is_zero()
        && plain_ranges(retag).is_none_or(|ranges| ranges.len() > MAX_PLAIN_RANGES)
}

/// An ancestor that forbids whatever an event outside its own family would make the retag forbid.
struct Cover {
    head: Value,
    /// Confined at the retag's birth.
    family: Rc<Family>,
}

/// Such an event is foreign to both, and the ancestor has made every access that the retag has. So it
/// is enough that the ancestor began as Reserved, and is protected as long and as strongly. To the
/// root of a slot no event is foreign.
fn cover_of(
    flow: &Flow,
    pointers: &mut Pointers,
    families: &mut Families,
    retag: Retag,
    event: usize,
) -> Option<Cover> {
    let is_weak = |retag: Retag| retag.flags().has(RetagInfo::BOX);
    let covers = |outer: Retag| {
        let outlasts = outer.scope().is_some_and(|scope| flow.is_inside(event, scope));
        outer.is_unique()
            && has_node_for(outer, retag)
            && (outer.is_freeze() || outer.scope().is_some())
            && (retag.scope().is_none() || (outlasts && (is_weak(retag) || !is_weak(outer))))
    };
    let mut head = pointers.tag(flow, retag.pointer());
    while let Some(outer) = Retag::of(head).filter(|&outer| !covers(outer)) {
        head = pointers.tag(flow, outer.pointer());
    }
    let family =
        (Retag::of(head).is_some() || is_slot(head)).then(|| families.of(flow, head))??;
    family.is_confined_before(flow, event).then_some(Cover { head, family })
}

/// Whether an ancestor has a node whenever the retag would. An empty retag leaves a wildcard as it is.
fn has_node_for(ancestor: Retag, retag: Retag) -> bool {
    let mut line = std::iter::successors(Some(ancestor), |it| Retag::of(it.pointer().base()));
    retag.size().is_zero() || line.any(|it| !it.size().is_zero() || is_slot(it.pointer().base()))
}

/// Whether a unique retag is the last use of its covering parent. Every later event is then foreign
/// to both or to neither, wherever the new tag goes.
fn takes_over(
    flow: &Flow,
    pointers: &mut Pointers,
    cover: &Cover,
    retag: Retag,
    event: usize,
) -> bool {
    let is_done = |pointers: &mut Pointers, &(at, pointer): &(usize, Value)| {
        at <= event
            || flow.events.get(at).is_some_and(|later| later.kind == Kind::Removed)
            || pointers.descends_from(flow, pointer, retag.0)
    };
    // A report would name the parent instead, which must not stand for a reference of the user's.
    retag.is_unique()
        && retag.0.location().is_none_or(names::is_in_library)
        && pointers.tag(flow, retag.pointer()) == cover.head
        && !cover.family.repeats(flow, event)
        && cover.family.uses.iter().rev().all(|at| is_done(pointers, at))
}

/// Whether the new node would allow exactly what its parent does, whatever happens to it.
fn adds_nothing(flow: &Flow, pointers: &mut Pointers, retag: Retag, event: usize) -> bool {
    let parent = pointers.tag(flow, retag.pointer());
    // Cell allows everything and never changes, even under a protector.
    if retag.is_all_cell() || has_no_provenance(parent) {
        return true;
    }
    if !retag.is_frozen() {
        return false;
    }
    // Nothing can write to a constant or free it.
    if parent.is_global_variable() && parent.is_read_only() {
        return true;
    }
    // Every write to a byte disables a Frozen parent and its Frozen child alike. Every byte that the
    // child reads, the parent has accessed too, so a protector that outlasts the child's does its job.
    Retag::of(parent).is_some_and(|parent| {
        let is_covered = || parent.scope().is_some_and(|outer| flow.is_inside(event, outer));
        parent.is_frozen()
            && has_node_for(parent, retag)
            && (retag.scope().is_none() || is_covered())
    })
}

/// How a retag's tag is used, given that it is never stored or returned.
#[derive(Default)]
struct Uses {
    /// The retag and each phi that it flows into, with the points at which that value is needed.
    needed: Vec<(Value, Vec<(usize, usize)>)>,
    /// The events that make a child which stays, and might be written through.
    writable_children: Vec<usize>,
    /// Every byte that the tag is used for, if all are known.
    footprint: Option<Extent>,
    /// Whether all of those are known to lie in its own range.
    stays_in_range: bool,
}

/// Whether the node would be dead, or a mere link to stricter children, before any access through
/// another pointer could tell it from its parent.
///
/// Until a foreign access, a fresh node allows all that its parent does, except that a shared one
/// forbids writes. A foreign write would disable it. A foreign read matters only if it is written
/// through, before (it is frozen) or, under a protector, after (it is conflicted). So if neither
/// happens while it is in use or protected, its accesses may as well be the parent's.
/// A cover answers for the events outside its own family, so only the others are watched.
fn is_undisturbed(
    flow: &Flow,
    pointers: &mut Pointers,
    cover: Option<Rc<Family>>,
    retag: Retag,
    event: usize,
) -> bool {
    let Some(uses) = uses_of(flow, pointers, retag, cover.is_some()) else { return false };
    // A child that has got out can be written through by an event that is not watched.
    let writes = if cover.is_some() { uses.writable_children.clone() } else { Vec::new() };
    let mut watch = Watch {
        retag,
        carrier: retag.0,
        footprint: uses.footprint,
        stays_in_range: uses.stays_in_range,
        cover,
        writes,
        is_read_elsewhere: false,
    };
    // The retag itself comes last, for its protector's sake.
    for (value, points) in uses.needed.into_iter().rev() {
        watch.carrier = value;
        let barrier = value.is_phi().then(|| flow.block(value.block())).flatten();
        let is_quiet = flow.walk_back(points, barrier, WALK_LIMIT, |at| match at == event {
            true if value == retag.0 => Step::Stop,
            // A tag from an earlier turn of a loop is in use beside this turn's.
            true => Step::Fail,
            false => watch.see(flow, pointers, at),
        });
        if !is_quiet {
            return false;
        }
    }
    if let Some(scope) = retag.scope() {
        let is_quiet = flow.walk_on(event, true, |at| {
            if flow.is_inside(at, scope) { watch.see(flow, pointers, at) } else { Step::Stop }
        });
        if !is_quiet {
            return false;
        }
    }
    // A child born after a write is Reserved under a Unique node, which a later read can freeze.
    let is_born_unwritten = |&child: &usize| {
        flow.walk_back(vec![flow.before(child)], None, WALK_LIMIT, |at| match at {
            _ if at == event => Step::Stop,
            _ if watch.writes.contains(&at) => Step::Fail,
            _ => Step::Continue,
        })
    };
    watch.writes.is_empty()
        || (!watch.is_read_elsewhere && uses.writable_children.iter().all(is_born_unwritten))
}

fn uses_of(flow: &Flow, pointers: &mut Pointers, retag: Retag, is_covered: bool) -> Option<Uses> {
    let mut uses = Uses {
        needed: vec![(retag.0, Vec::new())],
        footprint: pointers.extent(retag.0, retag.size()),
        stays_in_range: true,
        ..Uses::default()
    };
    let mut derived = vec![(retag.0, 0, Some(0))];
    while let Some((value, group, offset)) = derived.pop() {
        for user in value.users() {
            if flow.block(user.block()).is_none() {
                continue;
            }
            match role(user, value) {
                Role::Address => continue,
                Role::Checks if Marker::of(user) == Some(Marker::Offset) => continue,
                Role::Escapes => return None,
                Role::Derives => {
                    let is_step = user.is(Opcode::LLVMGetElementPtr);
                    let step = if is_step { pointers.module.constant_step(user) } else { Some(0) };
                    derived.push((
                        user,
                        group,
                        offset.zip(step).and_then(|(a, b): (i64, _)| a.checked_add(b)),
                    ));
                }
                Role::Merges if user.is_phi() => {
                    let inputs = user.incoming().filter(|(input, _)| *input == value);
                    let ends = inputs.filter_map(|(_, from)| Some(flow.end_of(flow.block(from)?)));
                    uses.needed[group].1.extend(ends);
                    if uses.needed.iter().all(|(known, _)| *known != user) {
                        derived.push((user, uses.needed.len(), offset));
                        uses.needed.push((user, Vec::new()));
                    } else {
                        uses.stays_in_range = false;
                    }
                }
                Role::Merges => derived.push((user, group, offset)),
                Role::Checks => {
                    if Marker::of(user) == Some(Marker::Write) && !retag.is_unique() {
                        return None;
                    }
                    uses.stays_in_range &= retag.holds(offset, user.operand(1));
                    let bytes = pointers.extent(value, user.operand(1));
                    uses.footprint = uses.footprint.zip(bytes).and_then(|(a, b)| a.hull(b));
                }
                // The call is watched as a whole, and nothing of the tag is left after it.
                Role::Passes if is_covered && retag.is_unique() && keeps_nothing(user, value) => {
                    let (block, event) = flow.before(flow.event(user)?);
                    uses.needed[group].1.push((block, event + 1));
                    (uses.footprint, uses.stays_in_range) = (None, false);
                }
                Role::Retags | Role::Passes => {
                    if !stricter_children(retag, user, value)? {
                        uses.writable_children.push(flow.event(user)?);
                    }
                    (uses.footprint, uses.stays_in_range) = (None, false);
                }
            }
            if matches!(role(user, value), Role::Checks | Role::Retags | Role::Passes) {
                let point = flow.before(flow.event(user)?);
                uses.needed[group].1.push(point);
            }
        }
    }
    Some(uses)
}

/// Succeeds if `user` only derives children from `value` that forbid whatever `parent` would, and
/// says whether all of them are Frozen.
fn stricter_children(parent: Retag, user: Value, value: Value) -> Option<bool> {
    let is_stricter = |child: Retag| {
        let is_alike = value == parent.0
            && child.is_unique() == parent.is_unique()
            && child.cells() == parent.cells()
            && child.size() == parent.size()
            && !parent.is_freeze()
            // A protected unique parent is Reserved in its cells too.
            && !(parent.is_unique() && parent.scope().is_some());
        let is_reserved = child.is_unique() && (child.is_freeze() || child.scope().is_some());
        (child.is_frozen() || is_alike || (is_reserved && parent.is_unique()))
            .then(|| child.is_frozen())
    };
    if let Some(child) = Retag::of(user) {
        // An ambiguous wildcard access is still local to the common parent of exposed nodes.
        let is_exposed = user.users().any(|next| Marker::of(next) == Some(Marker::Expose));
        return is_stricter(child).filter(|_| !is_exposed);
    }
    let mut all_frozen = true;
    for (index, _) in user.arguments().enumerate().filter(|(_, argument)| *argument == value) {
        all_frozen &= if user.has(Position::Parameter(index), RETAGGED_SHARED) {
            true
        } else if user.has(Position::Parameter(index), RETAGGED_UNIQUE) && parent.is_unique() {
            false
        } else {
            is_stricter(entry_retag(user.callee(), index)?)?
        };
    }
    Some(all_frozen)
}

/// The retag that is all that a function does with a parameter.
fn entry_retag(function: Value, index: usize) -> Option<Retag> {
    let is_final =
        function.is_function() && !function.is_declaration() && names::is_rust_symbol(function);
    let parameter = is_final.then(|| function.parameters().nth(index))??;
    let [only] = parameter.users().take(2).collect::<Vec<_>>()[..] else { return None };
    Retag::of(only).filter(|retag| retag.scope().is_some())
}

/// Leaves the retag's check in its place.
fn replace_by_parent(flow: &mut Flow, pointers: &mut Pointers, retag: Retag, event: usize) {
    let checks = emit_read_of(&Builder::before(retag.0), retag);
    pointers.replace(retag.0, retag.pointer());
    match checks[..] {
        [] => flow.remove(event),
        [check] => flow.replace(event, check),
        // The flow has no room for several events here. One stands for them until the next round.
        _ => {
            flow.remove(event);
            flow.events[event].kind = Kind::Unlisted;
        }
    }
}

/// The checks that a retag makes through its parent.
pub fn emit_read_of(builder: &Builder, retag: Retag) -> Vec<Value> {
    let (parent, size) = (retag.pointer(), retag.size());
    if size.is_zero() {
        return Vec::new();
    }
    if retag.is_unique() || retag.is_freeze() {
        return vec![Marker::Reborrow.emit(builder, &[parent, size])];
    }
    let mut checks = vec![Marker::Span.emit(builder, &[parent, size])];
    for (start, end) in plain_ranges(retag).unwrap_or_default() {
        let (pointer, size) = (builder.offset(parent, start), builder.module.word(end - start));
        checks.push(Marker::Reborrow.emit(builder, &[pointer, size]));
    }
    checks
}

/// The bytes that a shared reference with cells reads, if its layout is known. A slice reads none.
fn plain_ranges(retag: Retag) -> Option<Vec<(u64, u64)>> {
    let layout = retag.cells().is_global_variable().then(|| retag.cells().initializer())??;
    let number = |index| Some(layout.element(index)?.integer()? as u64);
    if number(2) != Some(0) {
        return Some(Vec::new());
    }
    let numbers: Vec<u64> = (3..).map_while(number).collect();
    // A dynamic size belongs to a tail, which the last range covers.
    let size = retag.size().integer().unwrap_or(0) as u64;
    let (mut plain, mut start) = (Vec::new(), 0);
    for &[offset, length] in numbers.as_chunks().0.iter().chain([&[size, 0]]) {
        plain.extend((start < offset).then_some((start, offset)));
        start = offset.saturating_add(length);
    }
    Some(plain)
}
