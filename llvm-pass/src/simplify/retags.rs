//! Replaces a retag by its parent, where no verdict can tell them apart. Its read stays.

use super::flow::{Flow, Kind, Step, WALK_LIMIT};
use super::pointers::{Extent, Pointers, has_no_provenance};
use super::uses::{Role, role};
use crate::ir::{Builder, Position, Value};
use crate::markers::{Marker, RETAGGED_SHARED, RETAGGED_UNIQUE, Retag};

/// A retag's read becomes at most this many checks.
const MAX_PLAIN_RANGES: usize = 3;

pub fn remove(flow: &mut Flow, pointers: &mut Pointers) -> bool {
    let mut changed = false;
    // Children first: with them gone, a parent has only checks left.
    for event in (0..flow.events.len()).rev() {
        if flow.events[event].kind != Kind::Marker(Marker::Retag) {
            continue;
        }
        let retag = Retag(flow.events[event].at);
        let is_scattered = !retag.is_unique()
            && !retag.cells().is_zero()
            && plain_ranges(retag).len() > MAX_PLAIN_RANGES;
        if adds_nothing(flow, pointers, retag, event)
            || (!is_scattered && is_undisturbed(flow, pointers, retag, event))
        {
            replace_by_parent(flow, pointers, retag, event);
            changed = true;
        }
    }
    changed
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
        parent.is_frozen() && (retag.scope().is_none() || is_covered())
    })
}

/// How a retag's tag is used, given that it is never stored or returned.
#[derive(Default)]
struct Uses {
    /// The retag and each phi that it flows into, with the points at which that value is needed.
    needed: Vec<(Value, Vec<(usize, usize)>)>,
    /// Whether some child that stays might be written through.
    has_writable_child: bool,
    /// Every byte that the tag is used for, if all are known.
    footprint: Option<Extent>,
}

/// Whether the node would be dead, or a mere link to stricter children, before any access through
/// another pointer could tell it from its parent.
///
/// Until a foreign access, a fresh node allows all that its parent does, except that a shared one
/// forbids writes. A foreign write would disable it. A foreign read matters only if it is written
/// through, before (it is frozen) or, under a protector, after (it is conflicted). So if neither
/// happens while it is in use or protected, its accesses may as well be the parent's.
fn is_undisturbed(flow: &Flow, pointers: &mut Pointers, retag: Retag, event: usize) -> bool {
    let Some(uses) = uses_of(flow, pointers, retag) else { return false };
    let mut watch =
        Watch { retag, footprint: uses.footprint, is_written: false, is_read_elsewhere: false };
    for (value, points) in uses.needed {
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
    !(watch.is_written && (watch.is_read_elsewhere || uses.has_writable_child))
}

fn uses_of(flow: &Flow, pointers: &mut Pointers, retag: Retag) -> Option<Uses> {
    let mut uses = Uses {
        needed: vec![(retag.0, Vec::new())],
        footprint: pointers.extent(retag.0, retag.size()),
        ..Uses::default()
    };
    let mut derived = vec![(retag.0, 0)];
    while let Some((value, group)) = derived.pop() {
        for user in value.users() {
            if flow.block(user.block()).is_none() {
                continue;
            }
            match role(user, value) {
                Role::Address => continue,
                Role::Checks if Marker::of(user) == Some(Marker::Offset) => continue,
                Role::Escapes => return None,
                Role::Derives => derived.push((user, group)),
                Role::Merges if user.is_phi() => {
                    let inputs = user.incoming().filter(|(input, _)| *input == value);
                    let ends = inputs.filter_map(|(_, from)| Some(flow.end_of(flow.block(from)?)));
                    uses.needed[group].1.extend(ends);
                    if uses.needed.iter().all(|(known, _)| *known != user) {
                        derived.push((user, uses.needed.len()));
                        uses.needed.push((user, Vec::new()));
                    }
                }
                Role::Merges => derived.push((user, group)),
                Role::Checks => {
                    if Marker::of(user) == Some(Marker::Write) && !retag.is_unique() {
                        return None;
                    }
                    let bytes = pointers.extent(value, user.operand(1));
                    uses.footprint =
                        uses.footprint.zip(bytes).filter(|(a, b)| a.base == b.base).map(
                            |(a, b)| Extent {
                                start: a.start.min(b.start),
                                end: a.end.max(b.end),
                                ..a
                            },
                        );
                }
                Role::Retags | Role::Passes => {
                    uses.has_writable_child |= !stricter_children(retag, user, value)?;
                    uses.footprint = None;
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
            && !parent.is_freeze();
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
    let is_final = function.is_function()
        && !function.is_declaration()
        && crate::names::is_rust_symbol(function);
    let parameter = is_final.then(|| function.parameters().nth(index))??;
    let [only] = parameter.users().take(2).collect::<Vec<_>>()[..] else { return None };
    Retag::of(only).filter(|retag| retag.scope().is_some())
}

/// Looks at the events that happen while a retag is in use or protected.
struct Watch {
    retag: Retag,
    footprint: Option<Extent>,
    is_written: bool,
    is_read_elsewhere: bool,
}

impl Watch {
    fn see(&mut self, flow: &Flow, pointers: &mut Pointers, event: usize) -> Step {
        let (at, own) = (flow.events[event].at, self.retag.0);
        let is_disturbed = match flow.events[event].kind {
            Kind::Opaque => !pointers.is_private(flow, own),
            Kind::Unlisted => true,
            // A wildcard's node stands only for the tags that were exposed before its birth.
            Kind::Marker(Marker::Expose) => pointers.may_alias(flow, at.operand(0), own),
            // Only a pointer that is derived from a slot, or was stored somewhere, can point into it.
            Kind::End | Kind::Marker(Marker::SlotEnd) => {
                pointers.may_alias(flow, at.operand(0), own)
            }
            Kind::Marker(Marker::Leave) => {
                // A release repeats the accesses of the scope's references.
                let ended: Vec<Retag> = at.operand(0).users().filter_map(Retag::of).collect();
                ended.into_iter().any(|other| {
                    let is_foreign = !pointers.descends_from(flow, own, other.0)
                        && self.is_foreign(flow, pointers, other.0);
                    self.is_read_elsewhere |= is_foreign;
                    is_foreign && other.is_unique()
                })
            }
            Kind::Marker(Marker::Retag) => {
                self.is_read_elsewhere |= self.is_foreign(flow, pointers, at.operand(0));
                false
            }
            Kind::Marker(marker @ (Marker::Read | Marker::Reborrow | Marker::Write)) => {
                let is_write = marker == Marker::Write;
                let bytes = self.footprint.zip(pointers.extent(at.operand(0), at.operand(1)));
                if bytes.is_some_and(|(mine, these)| mine.is_apart_from(these)) {
                    false
                } else if pointers.descends_from(flow, at.operand(0), own) {
                    self.is_written |= is_write;
                    false
                } else {
                    let is_foreign = pointers.may_alias(flow, at.operand(0), own);
                    self.is_read_elsewhere |= is_foreign;
                    is_foreign && is_write
                }
            }
            _ => false,
        };
        if is_disturbed { Step::Fail } else { Step::Continue }
    }

    fn is_foreign(&self, flow: &Flow, pointers: &mut Pointers, pointer: Value) -> bool {
        pointers.may_alias(flow, pointer, self.retag.0)
            && !pointers.descends_from(flow, pointer, self.retag.0)
    }
}

/// Leaves the retag's check in its place.
fn replace_by_parent(flow: &mut Flow, pointers: &mut Pointers, retag: Retag, event: usize) {
    let (parent, size) = (retag.pointer(), retag.size());
    let builder = Builder::before(retag.0);
    pointers.replace(retag.0, parent);
    if size.is_zero() {
        flow.remove(event);
    } else if retag.is_unique() || retag.is_freeze() {
        flow.replace(event, Marker::Reborrow.emit(&builder, &[parent, size]));
    } else if retag.is_all_cell() {
        flow.replace(event, Marker::Span.emit(&builder, &[parent, size]));
    } else {
        // The flow has no room for several events here. One stands for them until the next round.
        Marker::Span.emit(&builder, &[parent, size]);
        for (start, end) in plain_ranges(retag) {
            Marker::Reborrow
                .emit(&builder, &[builder.offset(parent, start), builder.module.word(end - start)]);
        }
        flow.remove(event);
        flow.events[event].kind = Kind::Unlisted;
    }
}

/// The bytes of a shared reference with a cell layout that lie in no cell.
fn plain_ranges(retag: Retag) -> Vec<(u64, u64)> {
    let layout = retag.cells().initializer().expect("a layout is defined in its module");
    let number = |index| Some(layout.element(index)?.integer()? as u64);
    let numbers: Vec<u64> = (2..).map_while(number).collect();
    // A dynamic size belongs to a tail, which the last range covers.
    let size = retag.size().integer().unwrap_or(0) as u64;
    let (mut plain, mut start) = (Vec::new(), 0);
    for &[offset, length] in numbers.as_chunks().0.iter().chain([&[size, 0]]) {
        plain.extend((start < offset).then_some((start, offset)));
        start = offset.saturating_add(length);
    }
    plain
}
