//! Retags, and the ends of protectors.

use bsan_abi::{CellLayout, Provenance, RetagInfo, Site, Thread};

use super::{Attempt, Outcome, enter, local_of, place_of, run};
use crate::cells::Layout;
use crate::local::{Local, Protector};
use crate::node::{Id, flag};
use crate::tree::{NewReference, Tree};
use crate::violation::{Action, Event, Place};
use crate::watch;

/// # Safety
/// `cells` is null, or a layout that the pass made.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_retag(
    address: usize,
    size: usize,
    parent: Provenance,
    site: *const Site,
    mut info: RetagInfo,
    frame: usize,
    cells: *const CellLayout,
) -> Provenance {
    let node = Id::of(parent);
    // A Frozen child of a Frozen node adds nothing to it. The unknown node counts as one.
    let is_plainly_frozen = info.0
        & (RetagInfo::PROTECTED | RetagInfo::MUTABLE | RetagInfo::FREEZE)
        == RetagInfo::FREEZE;
    if ((is_plainly_frozen && node.is_frozen()) || parent == Provenance::UNKNOWN)
        && node.reads.holds(address, size)
    {
        return parent;
    }
    enter(|thread, local| {
        if info.has(RetagInfo::PROTECTED) && !may_protect(thread, local, node, info, frame) {
            info.0 &= !RetagInfo::PROTECTED;
        }
        // SAFETY: the caller's promise.
        let cells = unsafe { Layout::from_pass(cells) };
        let new = NewReference { address, size, info, cells, place: place_of(thread, site) };
        match Tree::of(parent) {
            Some((tree, parent)) => retag(&tree, local, parent, new, frame),
            None => retag_untagged(local, parent, new, frame),
        }
    })
}

/// Calls on a coroutine's stack or a signal stack do not end in order, so they get no protectors. Nor
/// does a Frozen child need one while a caller protects its Frozen parent.
#[inline(always)]
fn may_protect(thread: &Thread, local: &Local, parent: Id, info: RetagInfo, frame: usize) -> bool {
    const CALLERS_SEARCHED: usize = 4;
    let is_frozen = info.0 & (RetagInfo::MUTABLE | RetagInfo::FREEZE) == RetagInfo::FREEZE;
    let is_covered =
        || local.protectors.iter().rev().take(CALLERS_SEARCHED).any(|outer| outer.node == parent);
    thread.is_on_stack(frame)
        && !(is_frozen && parent.is_frozen() && parent.is(flag::PROTECTED) && is_covered())
}

fn attempt(new: NewReference) -> Attempt {
    Attempt {
        event: Event { action: Action::Retag, place: new.place },
        address: new.address,
        size: new.size,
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
    match tree.retag(local, parent, new) {
        Ok(node) => Ok(adopt(tree, local, parent, node, new, frame)),
        Err(problem) => {
            attempt(new).fail_in(tree, Some(parent), problem).map(|()| Provenance::UNKNOWN)
        }
    }
}

/// Notes a new node's protector, if it has one.
#[inline(always)]
fn adopt(
    tree: &Tree,
    local: &mut Local,
    parent: Id,
    node: Id,
    new: NewReference,
    frame: usize,
) -> Provenance {
    if tree.is_watched() {
        watch::retagged(local, tree, [parent, node], new);
    }
    if node != parent && new.info.has(RetagInfo::PROTECTED) {
        local.protectors.push(Protector { frame, scope: new.info.scope(), node });
    }
    node.word()
}

#[inline(never)]
fn retag_untagged(
    local: &mut Local,
    word: Provenance,
    new: NewReference,
    frame: usize,
) -> Outcome<Provenance> {
    attempt(new).check_untracked(word)?;
    // An empty reference may lie at the end of one allocation and the start of another.
    if word != Provenance::WILDCARD || new.size == 0 {
        return Ok(if Provenance::RESERVED.contains(&word) { word } else { Provenance::UNKNOWN });
    }
    let made = attempt(new).as_wildcard(local, |tree, local| {
        let made = tree.retag_wildcard(local, new)?;
        Ok(made.map(|(parent, node)| adopt(tree, local, parent, node, new, frame)))
    })?;
    Ok(made.flatten().unwrap_or(word))
}

/// Whether a protector belongs to this scope of this frame, or to anything inside it.
#[inline(always)]
fn is_within(protector: &Protector, frame: usize, scope: u64) -> bool {
    protector.frame < frame || (protector.frame == frame && u64::from(protector.scope) >= scope)
}

#[inline(always)]
pub(super) fn release_within(local: &mut Local, frame: usize, scope: u64, place: Place) {
    while let Some(ended) = local.protectors.pop_if(|protector| is_within(protector, frame, scope))
    {
        let tree = Tree::lock(ended.node.root());
        tree.release(local, ended.node, place);
        if tree.is_watched() {
            watch::released(&tree, local, ended.node, place);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_leave(frame: usize, scope: u32, site: *const Site) {
    let thread = Thread::current();
    if thread.busy.get() || local_of(thread).is_none() || !thread.is_on_stack(frame) {
        return;
    }
    run(|thread, local| {
        release_within(local, frame, scope.into(), place_of(thread, site));
        Ok(())
    });
}
