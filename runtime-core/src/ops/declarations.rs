//! The core's side of the functions in `bsan.h`. The wrapper gives each its pointer's provenance.

use std::ptr::null;

use bsan_abi::{Provenance, RetagInfo, Site};

use super::attempt::Attempt;
use super::enter::{Outcome, enter, place_of, run};
use super::local::Local;
use crate::allocations::{declared, lifetime, watch, wildcard};
use crate::borrows;
use crate::model::describe::DECLARED;
use crate::model::exposure::loosen;
use crate::model::retag::NewReference;
use crate::store::cells::Layout;
use crate::store::{Id, Mark, Nursery, State, Tree, Verdict};
use crate::sys::os;
use bsan_report::digging;
use bsan_report::violation::{Action, Problem, Storage};

/// Stands for the call in progress.
const CALLER: *const Site = null();

/// The allocation that a pointer points into, and its node unless it is a wildcard.
fn allocation_of(address: usize, tag: Provenance) -> Option<(Tree, Option<Id>)> {
    match tag {
        Provenance::WILDCARD => wildcard::allocation_at(address).map(|tree| (tree, None)),
        _ => Tree::of(tag).map(|(tree, via)| (tree, Some(via))),
    }
}

/// Checks that the bytes lie in the pointer's allocation, if it has one, and gives them a new one.
fn declare(
    local: &mut Local,
    attempt: Attempt,
    outer: Provenance,
    storage: Storage,
    protect: impl FnOnce(&Tree, &mut Nursery, Id) -> Verdict<Option<Id>>,
) -> Outcome<Provenance> {
    let Attempt { event, address, size, .. } = attempt;
    // Exposing the part, or showing it to unchecked code, would not tell its owner.
    wildcard::expose(&mut local.nursery, &mut local.wildcards, address, outer);
    let (owner, via) = allocation_of(address, outer).unzip();
    owner.iter().for_each(loosen);
    let mut protector = None;
    if let Some((tree, via)) = owner.as_ref().zip(via.flatten()) {
        match tree.locate(address, size).and_then(|_| protect(tree, &mut local.nursery, via)) {
            Ok(node) => protector = node,
            Err(problem) => {
                return attempt.fail_in(tree, Some(via), problem).map(|()| Provenance::UNKNOWN);
            }
        }
    } else {
        attempt.check_untracked(local, outer)?;
    }
    let bytes = address..address.saturating_add(size);
    let root = lifetime::begin(&mut local.nursery, bytes, storage, 0, event.place);
    declared::add(owner.as_ref(), root, outer, protector);
    Ok(root.tag())
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_declare_block(address: usize, size: usize, pool: Provenance) -> Provenance {
    enter(|thread, local| {
        let attempt = Attempt::new(thread, Action::Allocate, CALLER, address, size);
        declare(local, attempt, pool, Storage::Block, |_, _, _| Ok(None))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_declare_borrow(
    address: usize,
    size: usize,
    lender: Provenance,
    is_unique: bool,
) -> Provenance {
    enter(|thread, local| {
        let action = if is_unique { Action::Write } else { Action::Retag };
        let attempt = Attempt::new(thread, action, CALLER, address, size);
        let kind = if is_unique { RetagInfo::MUTABLE } else { 0 };
        let info = RetagInfo(kind | DECLARED | RetagInfo::PROTECTED | RetagInfo::FREEZE);
        let place = attempt.event.place;
        let new = NewReference { address, size, info, cells: Layout::ALL_CELL, place };
        let storage = if is_unique { Storage::UniqueBorrow } else { Storage::SharedBorrow };
        declare(local, attempt, lender, storage, |tree, nursery, via| {
            protect(tree, nursery, via, new)
        })
    })
}

/// The borrower's own accesses go to another allocation, so a unique borrow writes all its bytes now.
fn protect(tree: &Tree, nursery: &mut Nursery, via: Id, new: NewReference) -> Verdict<Option<Id>> {
    let node = borrows::retag(tree, nursery, via, &new)?;
    let mut written = Ok(());
    if new.info.has(RetagInfo::MUTABLE) && new.size > 0 {
        let bytes = tree.locate(new.address, new.size)?;
        written = borrows::write(tree, nursery, node, bytes, Mark::new(Action::Write, new.place));
    }
    if tree.has(State::OBSERVED) {
        watch::retagged(nursery, tree, [via, node], new);
    }
    let protector = (node != via).then_some(node);
    if let Some(protector) = protector.filter(|_| written.is_err()) {
        declared::unprotect(tree, nursery, protector, new.place);
    }
    written.map(|()| protector)
}

/// Ends the block or borrow that a pointer belongs to, or else the newest that starts at its address.
/// Returns the provenance that it was declared through.
#[unsafe(no_mangle)]
extern "C" fn __bsan_declare_end(address: usize, tag: Provenance, is_borrow: bool) -> Provenance {
    enter(|thread, local| {
        let place = place_of(thread, CALLER);
        let is_of_kind = |(tree, _): &(Tree, Id)| match tree.root.storage() {
            Storage::Block => !is_borrow,
            Storage::SharedBorrow | Storage::UniqueBorrow => is_borrow,
            _ => false,
        };
        let Some((tree, via)) = Tree::of(tag).filter(is_of_kind) else {
            let Some((part, is_alone)) = declared::newest_at(address, is_borrow) else {
                return Ok(tag);
            };
            declared::release(&mut local.nursery, address, part, place);
            // Of several borrows, another than the newest may be meant.
            if is_alone || !is_borrow {
                lifetime::end_by_tag(&mut local.nursery, part.root, place);
            }
            return Ok(tag);
        };
        let (start, root) = (tree.start(), tree.root.tag());
        let is_dead = tree.has(State::DEAD);
        if is_dead || (!is_borrow && address != start) {
            let problem = if is_dead { Problem::Dangling } else { Problem::InvalidFree };
            let attempt = Attempt::new(thread, Action::Free, CALLER, address, tree.size());
            return attempt.fail_in(&tree, Some(via), problem.into()).map(|()| Provenance::UNKNOWN);
        }
        let part = declared::find(&tree);
        drop(tree);
        part.inspect(|&part| declared::release(&mut local.nursery, start, part, place));
        lifetime::end_by_tag(&mut local.nursery, root, place);
        Ok(part.map_or(Provenance::UNKNOWN, |part| part.outer))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_declare_reset(address: usize, size: usize, pool: Provenance) {
    run(|thread, local| {
        let owner = allocation_of(address, pool).map(|(tree, _)| tree);
        let bytes = address..address.saturating_add(size);
        for part in declared::take_blocks(owner.as_ref(), bytes) {
            lifetime::end_by_tag(&mut local.nursery, part.root, place_of(thread, CALLER));
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_find_outer(tag: Provenance) -> Provenance {
    enter(|_, _| {
        let is_live_part =
            |(tree, _): &(Tree, Id)| tree.root.storage().is_declared() && !tree.has(State::DEAD);
        Ok(match Tree::of(tag).filter(is_live_part) {
            Some((tree, _)) => declared::find(&tree).map_or(Provenance::UNKNOWN, |part| part.outer),
            None => tag,
        })
    })
}

/// For libFuzzer, when its target has crashed or hung.
#[unsafe(no_mangle)]
extern "C" fn __bsan_print_backtrace() {
    run(|_, _| {
        digging::print_backtrace();
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_show_tree(address: usize, tag: Provenance) {
    run(|thread, local| {
        os::unnoticed(|| {
            digging::print_heading(place_of(thread, CALLER));
            match allocation_of(address, tag) {
                Some((tree, via)) => {
                    watch::flush(&tree, &mut local.nursery);
                    watch::print_tree(&tree, via, address);
                }
                None => digging::print_untracked(tag),
            }
        });
        Ok(())
    });
}
