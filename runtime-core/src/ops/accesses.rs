//! Reads, writes and pointer arithmetic that the inline caches did not cover.

use std::ptr::with_exposed_provenance;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bsan_abi::{Provenance, Site, Thread};

use super::attempt::Attempt;
use super::enter::{Outcome, run, while_busy};
use super::local::Local;
use super::poison;
use crate::allocations::watch;
use crate::borrows::{self, wildcards};
use crate::cache::{ranges, shared, verify};
use crate::store::permission::Access;
use crate::store::{Id, Mark, State, Tree, Verdict};
use crate::sys::lock::is_single_threaded;
use bsan_report::violation::{Action, Problem};

#[inline(always)]
fn access_through<const WRITE: bool>(
    tree: &Tree,
    local: &mut Local,
    via: Id,
    attempt: Attempt,
) -> Verdict {
    let bytes = tree.locate(attempt.address, attempt.size)?;
    let mark = Mark::new(attempt.event.action, attempt.event.place);
    if WRITE {
        borrows::write(tree, &mut local.nursery, via, bytes, mark)
    } else {
        borrows::read(tree, &mut local.nursery, via, bytes, mark)
    }?;
    local.memo.note_access(tree, via.tag(), attempt.address, attempt.size, WRITE);
    Ok(())
}

#[inline(always)]
fn is_recent<const WRITE: bool>(address: usize, size: usize) -> bool {
    let thread = Thread::current();
    let allows = || Some(Local::of(thread)?.wildcards.allows(address, size, WRITE));
    while_busy(thread, allows).flatten() == Some(true)
}

#[inline(always)]
fn access<const WRITE: bool>(address: usize, size: usize, tag: Provenance, site: *const Site) {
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
            let attempt = Attempt::new(
                thread,
                if WRITE { Action::Write } else { Action::Read },
                site,
                address,
                size,
            );
            let is_off =
                || WRITE && site.addr() & Site::CONDITIONAL != 0 && would_fail(thread, attempt);
            let Some((tree, via)) = Tree::of(tag) else {
                return access_untagged::<WRITE>(local, tag, attempt, is_off);
            };
            if is_off() {
                return Ok(());
            }
            access_through::<WRITE>(&tree, local, via, attempt)
                .or_else(|problem| attempt.fail_in(&tree, Some(via), problem))?;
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
    #[inline(never)]
    extern "C" fn write(address: usize, size: usize, pointer: Provenance, site: *const Site) {
        access::<true>(address, size, pointer, site);
    }
    let node = Id::of(pointer);
    if !(ranges::has_written(node, address, size) && node.tag() == pointer) {
        write(address, size, pointer, site);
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
