//! Retags, and the ends of protectors.

use std::sync::Arc;

use bsan_abi::{CellLayout, Provenance, RetagInfo, Site, Thread};

use super::attempt::Attempt;
use super::enter::{Outcome, enter, place_of, while_busy};
use super::local::{Local, Protector};
use crate::allocations::watch;
use crate::borrows::{self, wildcards};
use crate::cache::memo::Renewed;
use crate::cache::shared;
use crate::model::retag::{NewReference, implies_frozen_child, is_as_strict_as, makes_frozen};
use crate::store::cells::Layout;
use crate::store::history::LockFreeProtector;
use crate::store::{Id, Nursery, State, Tree};
use bsan_report::violation::{Action, Event, Place};

/// # Safety
/// `cells` is null, or a layout that the pass made.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_retag(
    address: usize,
    size: usize,
    parent: Provenance,
    site: *const Site,
    info: RetagInfo,
    frame: usize,
    cells: *const CellLayout,
) -> Provenance {
    let node = Id::of(parent);
    let kind = info.0 & (RetagInfo::PROTECTED | RetagInfo::MUTABLE | RetagInfo::FREEZE);
    let adds_nothing = parent == Provenance::UNKNOWN || implies_frozen_child(node, info);
    if adds_nothing && node.reads.holds(address, size) && parent != Provenance::STRIPPED {
        return parent;
    }
    // The usual kinds get code of their own, with fewer branches.
    const ARGUMENT: u64 = RetagInfo::PROTECTED | RetagInfo::FREEZE;
    let retag = match kind {
        ARGUMENT => retag_of_kind::<ARGUMENT>,
        _ if kind == ARGUMENT | RetagInfo::MUTABLE => {
            retag_of_kind::<{ ARGUMENT | RetagInfo::MUTABLE }>
        }
        _ => retag_of_kind::<0>,
    };
    // SAFETY: the caller's promise.
    unsafe { retag(address, size, parent, site, info, frame, cells) }
}

/// `KIND` is zero, or the retag's flags but for those that only name it.
///
/// # Safety
/// As for [`__bsan_retag`].
#[inline(never)]
unsafe extern "C" fn retag_of_kind<const KIND: u64>(
    address: usize,
    size: usize,
    parent: Provenance,
    site: *const Site,
    mut info: RetagInfo,
    frame: usize,
    cells: *const CellLayout,
) -> Provenance {
    if KIND != 0 {
        info.0 = info.0 & !(RetagInfo::PROTECTED | RetagInfo::MUTABLE | RetagInfo::FREEZE) | KIND;
    }
    enter(
        #[inline(always)]
        move |thread, local| {
            let cells = match KIND {
                // SAFETY: the caller's promise.
                0 => unsafe { Layout::from_pass(cells) },
                _ => Layout::ALL_CELL,
            };
            let new = NewReference { address, size, info, cells, place: place_of(thread, site) };
            if KIND == 0 && new.is_shared_with_cells() {
                return retag_with_cells(thread, local, parent, new, frame);
            }
            if info.has(RetagInfo::PROTECTED)
                && !may_protect(thread, local, Id::of(parent), info, frame)
            {
                return retag_unprotected(local, parent, new);
            }
            match Tree::of(parent) {
                Some((tree, parent)) => retag(&tree, local, parent, new, frame),
                None => retag_untagged(local, parent, new, frame),
            }
        },
    )
}

#[inline(never)]
fn retag_with_cells(
    thread: &Thread,
    local: &mut Local,
    parent: Provenance,
    mut new: NewReference,
    frame: usize,
) -> Outcome<Provenance> {
    if !may_protect(thread, local, Id::of(parent), new.info, frame) {
        new.info.0 &= !RetagInfo::PROTECTED;
    }
    if let Some(tag) = reuse(thread, local, parent, &new, frame) {
        return Ok(tag);
    }
    let tag = match Tree::of(parent) {
        Some((tree, parent)) => retag(&tree, local, parent, new, frame),
        None => retag_untagged(local, parent, new, frame),
    }?;
    local.memo.note_retag(parent, &new, tag);
    Ok(tag)
}

/// A node that will do for a new shared reference with cells, protected if need be.
#[inline(always)]
pub(super) fn reuse(
    thread: &Thread,
    local: &mut Local,
    parent: Provenance,
    new: &NewReference,
    frame: usize,
) -> Option<Provenance> {
    if is_covered(local, parent, new) {
        return Some(parent);
    }
    // An allocator's wildcards go unchecked.
    if parent == Provenance::WILDCARD && thread.in_rust_allocator.get() {
        return None;
    }
    let Renewed { tag, protector } = local.memo.renew(&mut local.nursery, parent, new)?;
    if protector.is_some() {
        local.protectors.push(Protector {
            frame,
            scope: new.info.scope(),
            node: Id::of(tag),
            lock_free: protector,
        });
    }
    Some(tag)
}

#[inline(always)]
fn retag_unprotected(local: &mut Local, tag: Provenance, new: NewReference) -> Outcome<Provenance> {
    #[inline(never)]
    fn locked(local: &mut Local, tag: Provenance, mut new: NewReference) -> Outcome<Provenance> {
        new.info.0 &= !RetagInfo::PROTECTED;
        match Tree::of(tag) {
            Some((tree, parent)) => retag(&tree, local, parent, new, 0),
            None => retag_untagged(local, tag, new, 0),
        }
    }
    let parent = Id::of(tag);
    let adds_nothing = makes_frozen(new.info) && parent.is_frozen() && tag != Provenance::STRIPPED;
    // Many closures are empty, and threads share them.
    let reads_nothing = || new.size == 0 && !parent.root().has_state(State::WATCHED);
    if adds_nothing && (parent.reads.holds(new.address, new.size) || reads_nothing()) {
        return Ok(tag);
    }
    locked(local, tag, new)
}

/// Calls on a coroutine's stack or a signal stack do not end in order, so they get no protectors. Nor
/// does a Frozen child need one while a caller protects its Frozen parent.
#[inline(always)]
pub(super) fn may_protect(
    thread: &Thread,
    local: &Local,
    parent: Id,
    info: RetagInfo,
    frame: usize,
) -> bool {
    local.large_slots.is_own_frame(thread, frame)
        && !(makes_frozen(info) && parent.is_frozen() && local.protects(parent))
}

/// A shared reference that is no stricter than its parent needs no read while nothing has written the
/// parent's plain bytes, as under a caller's protector. This spares `&self` methods of a shared object its lock.
#[inline(always)]
fn is_covered(local: &Local, tag: Provenance, new: &NewReference) -> bool {
    let parent = Id::of(tag);
    let is_guarded =
        || local.protects(parent) && !parent.root().has_state(State::DEAD | State::WATCHED);
    (shared::needs_no_child(parent, new) || (is_guarded() && is_as_strict_as(parent, new)))
        && parent.tag() == tag
}

fn attempt(new: NewReference) -> Attempt {
    Attempt {
        event: Event { action: Action::Retag, place: new.place },
        address: new.address,
        size: new.size,
        is_isolated: new.info.has(RetagInfo::MUTABLE),
    }
}

#[inline(always)]
fn retag(
    tree: &Tree,
    local: &mut Local,
    parent: Id,
    new: NewReference,
    frame: usize,
) -> Outcome<Provenance> {
    match borrows::retag(tree, &mut local.nursery, parent, &new) {
        Ok(node) => Ok(adopt(tree, local, parent, node, new, frame)),
        Err(problem) => {
            attempt(new).fail_in(tree, Some(parent), problem).map(|()| Provenance::UNKNOWN)
        }
    }
}

#[inline(always)]
fn adopt(
    tree: &Tree,
    local: &mut Local,
    parent: Id,
    node: Id,
    new: NewReference,
    frame: usize,
) -> Provenance {
    if tree.has(State::OBSERVED) {
        watch::retagged(&mut local.nursery, tree, [parent, node], new);
    }
    note_protector(local, parent, node, new, frame)
}

/// Notes a new node's protector, if it has one.
#[inline(always)]
pub(super) fn note_protector(
    local: &mut Local,
    parent: Id,
    node: Id,
    new: NewReference,
    frame: usize,
) -> Provenance {
    if node != parent && new.info.has(RetagInfo::PROTECTED) {
        local.protectors.push(Protector { frame, scope: new.info.scope(), node, lock_free: None });
    }
    node.tag()
}

#[inline(never)]
pub(super) fn retag_untagged(
    local: &mut Local,
    tag: Provenance,
    new: NewReference,
    frame: usize,
) -> Outcome<Provenance> {
    attempt(new).check_untracked(local, tag)?;
    // An empty reference may lie at the end of one allocation and the start of another.
    if tag != Provenance::WILDCARD || new.size == 0 {
        return Ok(if Provenance::RESERVED.contains(&tag) { tag } else { Provenance::UNKNOWN });
    }
    let made = attempt(new).as_wildcard(local, |tree, local| {
        let made = wildcards::retag(tree, &mut local.nursery, &new)?;
        Ok(made.map(|(parent, node)| adopt(tree, local, parent, node, new, frame)))
    })?;
    Ok(made.flatten().unwrap_or(tag))
}

#[inline(always)]
pub(super) fn release_within(
    local: &mut Local,
    frame: usize,
    scope: u64,
    place: impl Fn() -> Place + Copy,
) {
    while let Some(ended) = local.protectors.pop_if(|protector| protector.is_within(frame, scope)) {
        if let Some(protector) = ended.lock_free {
            release_lock_free(protector, &mut local.nursery, place());
            continue;
        }
        let tree = Tree::lock(ended.node.root());
        borrows::release(&tree, &mut local.nursery, ended.node, place);
        if tree.has(State::OBSERVED) {
            watch::released(&tree, &mut local.nursery, ended.node, place());
        }
    }
}

#[inline(never)]
fn release_lock_free(protector: Arc<LockFreeProtector>, nursery: &mut Nursery, place: Place) {
    borrows::release_lock_free(&protector, nursery, || place);
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_leave(frame: usize, scope: u32, site: *const Site) {
    #[inline(never)]
    fn release(frame: usize, scope: u32, site: *const Site, thread: &Thread, local: &mut Local) {
        while_busy(
            thread,
            #[inline(always)]
            || release_within(local, frame, scope.into(), || place_of(thread, site)),
        );
    }
    let thread = Thread::current();
    if !thread.busy.get()
        && let Some(local) = Local::of(thread)
        && local.protectors.last().is_some_and(|newest| newest.is_within(frame, scope.into()))
        && local.large_slots.is_own_frame(thread, frame)
    {
        release(frame, scope, site, thread, local);
    }
}
