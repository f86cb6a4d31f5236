//! Reads, writes and pointer arithmetic that the inline caches did not cover.

use std::ptr::with_exposed_provenance;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bsan_abi::{Provenance, Site, Thread};

use super::attempt::Attempt;
use super::enter::{Outcome, place_of, run, while_busy};
use super::local::Local;
use super::poison;
use crate::allocations::watch;
use crate::borrows::{self, wildcards};
use crate::cache::{more_writes, shared, verify};
use crate::store::permission::Access;
use crate::store::{Id, Mark, Nursery, State, Tree, Verdict};
use crate::sys::lock::is_single_threaded;
use bsan_report::violation::{Action, Problem};

#[inline(always)]
fn access_through<const WRITE: bool>(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Id,
    address: usize,
    size: usize,
    mark: Mark,
) -> Verdict {
    let bytes = tree.locate(address, size)?;
    if WRITE {
        borrows::write(tree, nursery, via, bytes, mark)
    } else {
        borrows::read(tree, nursery, via, bytes, mark)
    }
}

#[inline(always)]
fn action_of<const WRITE: bool>() -> Action {
    if WRITE { Action::Write } else { Action::Read }
}

/// For a pointer with a node, and an access that is sure to happen. Anything rare is left to
/// [`access_any`], so that this needs few registers.
#[inline(never)]
extern "C" fn access<const WRITE: bool>(
    address: usize,
    size: usize,
    tag: Provenance,
    site: *const Site,
) {
    const RARE: State = State::QUIESCENT.union(State::OBSERVED).union(State::POISONED);
    let is_conditional = WRITE && site.addr() & Site::CONDITIONAL != 0;
    if !tag.names_node() || size == 0 || is_conditional || Id::of(tag).root().has_state(RARE) {
        return access_any::<WRITE>(address, size, tag, site);
    }
    run(
        #[inline(always)]
        move |thread, local| {
            let Some((tree, via)) = Tree::of(tag) else { return Ok(()) };
            let place = place_of(thread, site);
            let mark = match site.addr() & Site::REBORROW != 0 && !WRITE {
                true => Mark::new(Action::Retag, place),
                false => Mark::new(action_of::<WRITE>(), place),
            };
            match access_through::<WRITE>(&tree, &mut local.nursery, via, address, size, mark) {
                Ok(()) => Ok(()),
                Err(problem) => Attempt::new(thread, action_of::<WRITE>(), site, address, size)
                    .fail_in(&tree, Some(via), problem),
            }
        },
    );
}

#[inline(always)]
fn is_recent<const WRITE: bool>(address: usize, size: usize) -> bool {
    let thread = Thread::current();
    let allows = || Some(Local::of(thread)?.wildcards.allows(address, size, WRITE));
    while_busy(thread, allows).flatten() == Some(true)
}

#[inline(never)]
extern "C" fn access_any<const WRITE: bool>(
    address: usize,
    size: usize,
    tag: Provenance,
    site: *const Site,
) {
    if size == 0 || (tag == Provenance::WILDCARD && is_recent::<WRITE>(address, size)) {
        return;
    }
    run(
        #[inline(always)]
        |thread, local| {
            if local.memo.allows(tag, address, size, WRITE) {
                if Id::of(tag).root().has_state(State::VERIFIED) {
                    verify_hit(tag, address, size, WRITE);
                }
                return Ok(());
            }
            let attempt = Attempt::new(thread, action_of::<WRITE>(), site, address, size);
            let is_off =
                || WRITE && site.addr() & Site::CONDITIONAL != 0 && would_fail(thread, attempt);
            let Some((tree, via)) = Tree::of(tag) else {
                return access_untagged::<WRITE>(local, tag, attempt, is_off);
            };
            if is_off() {
                return Ok(());
            }
            let mark = Mark::new(attempt.event.action, attempt.event.place);
            match access_through::<WRITE>(&tree, &mut local.nursery, via, address, size, mark) {
                Ok(()) => local.memo.note_access(&tree, tag, address, size, WRITE),
                Err(problem) => attempt.fail_in(&tree, Some(via), problem)?,
            }
            if tree.has(State::OBSERVED) {
                watch::accessed(
                    &tree,
                    &mut local.nursery,
                    Some(via),
                    attempt.event,
                    address..address + size,
                );
            }
            if !WRITE && tree.has(State::POISONED) && site.addr() & Site::VALUE != 0 {
                return poison::check_read(&tree, via, attempt);
            }
            Ok(())
        },
    );
}

#[cold]
#[inline(never)]
fn verify_hit(tag: Provenance, address: usize, size: usize, is_write: bool) {
    // Another thread may have changed the allocation since.
    if let Some((tree, via)) = Tree::of(tag).filter(|_| is_single_threaded())
        && let Ok(bytes) = tree.locate(address, size)
    {
        verify::hit(&tree, via, &bytes, is_write);
    }
}

/// Whether a compare-exchange would now fail, and only read. The caller holds the allocation's lock, so
/// a thread that changes the value later also makes its next reference later.
#[inline(never)]
fn would_fail(thread: &Thread, attempt: Attempt) -> bool {
    let expected = thread.expected.each_ref().map(|half| half.get().to_le_bytes());
    let differs = |(offset, &byte): (usize, &u8)| {
        // SAFETY: checked code has just loaded these bytes.
        unsafe { &*with_exposed_provenance::<AtomicU8>(attempt.address + offset) }.load(Relaxed)
            != byte
    };
    expected.as_flattened().iter().take(attempt.size).enumerate().any(differs)
}

#[inline(never)]
fn access_untagged<const WRITE: bool>(
    local: &mut Local,
    tag: Provenance,
    attempt: Attempt,
    is_off: impl Fn() -> bool,
) -> Outcome {
    attempt.check_untracked(local, tag)?;
    if tag == Provenance::WILDCARD {
        attempt.as_wildcard(local, |tree, local| {
            let bytes = tree.locate(attempt.address, attempt.size)?;
            if is_off() {
                return Ok(());
            }
            let mark = Mark::new(attempt.event.action, attempt.event.place);
            wildcards::access(tree, &mut local.nursery, bytes, Access { is_write: WRITE, mark })?;
            local.memo.note_access(tree, tag, attempt.address, attempt.size, WRITE);
            if tree.has(State::OBSERVED) {
                let addresses = attempt.address..attempt.address + attempt.size;
                watch::accessed(tree, &mut local.nursery, None, attempt.event, addresses);
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_read(address: usize, size: usize, pointer: Provenance, site: *const Site) {
    let node = Id::of(pointer);
    if !(shared::holds_plain(node, address, size) && node.tag() == pointer) {
        access::<false>(address, size, pointer, site);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_write(address: usize, size: usize, pointer: Provenance, site: *const Site) {
    let node = Id::of(pointer);
    if !(more_writes::holds(node, address, size) && node.tag() == pointer) {
        access::<true>(address, size, pointer, site);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_offset(from: usize, to: usize, pointer: Provenance, site: *const Site) {
    #[cold]
    #[inline(never)]
    extern "C" fn locked(from: usize, to: usize, pointer: Provenance, site: *const Site) {
        run(|thread, local| {
            let attempt =
                Attempt::new(thread, Action::Offset, site, from.min(to), from.abs_diff(to));
            let Some((tree, via)) = Tree::of(pointer) else {
                let is_from_null =
                    from == 0 && matches!(pointer, Provenance::UNKNOWN | Provenance::NONE);
                return if is_from_null {
                    attempt.fail(Problem::Null)
                } else {
                    attempt.check_untracked(local, pointer)
                };
            };
            tree.locate(attempt.address, attempt.size)
                .map(drop)
                .or_else(|problem| attempt.fail_in(&tree, Some(via), problem))
        });
    }
    let root = Id::of(pointer).root();
    let bytes = root.bytes();
    if from != to
        && (from.min(to) < bytes.start || from.max(to) > bytes.end || root.has_state(State::DEAD))
    {
        locked(from, to, pointer, site);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_fault(_code: u64, site: *const Site) {
    run(|thread, _| Attempt::new(thread, Action::Read, site, 0, 0).fail(Problem::Unreachable));
}
