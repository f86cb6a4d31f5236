//! Reads, writes and pointer arithmetic that the inline caches did not cover.

use std::ptr::with_exposed_provenance;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use bsan_abi::{Provenance, Site, Thread};

use super::{Attempt, Outcome, local_of, place_of, run, vacancy, while_busy};
use crate::local::Local;
use crate::node::Id;
use crate::tree::{Mark, Tree, Verdict, state};
use crate::watch;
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
    if WRITE { tree.write(local, via, bytes, mark) } else { tree.read(local, via, bytes, mark) }?;
    local.memo.note_access(tree, via.word(), attempt.address, attempt.size, WRITE);
    Ok(())
}

#[inline(always)]
fn is_recent<const WRITE: bool>(address: usize, size: usize) -> bool {
    let thread = Thread::current();
    let allows = || Some(local_of(thread)?.recent_wildcards.allows(address, size, WRITE));
    while_busy(thread, allows).flatten() == Some(true)
}

#[inline(always)]
fn access<const WRITE: bool>(address: usize, size: usize, word: Provenance, site: *const Site) {
    if size == 0 || (word == Provenance::WILDCARD && is_recent::<WRITE>(address, size)) {
        return;
    }
    run(|thread, local| {
        if local.memo.allows(word, address, size, WRITE) {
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
        let Some((tree, via)) = Tree::of(word) else {
            return access_untagged::<WRITE>(local, word, attempt, is_off);
        };
        if is_off() {
            return Ok(());
        }
        access_through::<WRITE>(&tree, local, via, attempt)
            .or_else(|problem| attempt.fail_in(&tree, Some(via), problem))?;
        if tree.is_watched() {
            watch::accessed(&tree, local, Some(via), attempt.event, address..address + size);
        }
        if !WRITE && tree.state().has(state::VACATED) && site.addr() & Site::VALUE != 0 {
            return vacancy::check_read(&tree, via, attempt);
        }
        Ok(())
    });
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
    word: Provenance,
    attempt: Attempt,
    is_off: impl Fn() -> bool,
) -> Outcome {
    attempt.check_untracked(local, word)?;
    if word == Provenance::WILDCARD {
        attempt.as_wildcard(local, |tree, local| {
            let bytes = tree.locate(attempt.address, attempt.size)?;
            if is_off() {
                return Ok(());
            }
            tree.access_wildcard(
                local,
                bytes,
                WRITE,
                Mark::new(attempt.event.action, attempt.event.place),
            )?;
            local.memo.note_access(tree, word, attempt.address, attempt.size, WRITE);
            if tree.is_watched() {
                let addresses = attempt.address..attempt.address + attempt.size;
                watch::accessed(tree, local, None, attempt.event, addresses);
            }
            Ok(())
        })?;
    }
    Ok(())
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_read(address: usize, size: usize, pointer: Provenance, site: *const Site) {
    let node = Id::of(pointer);
    if !(node.holds_plain(address, size) && node.word() == pointer) {
        access::<false>(address, size, pointer, site);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_write(address: usize, size: usize, pointer: Provenance, site: *const Site) {
    #[inline(never)]
    extern "C" fn write(address: usize, size: usize, pointer: Provenance, site: *const Site) {
        access::<true>(address, size, pointer, site);
    }
    #[inline(never)]
    extern "C" fn in_window(address: usize, size: usize, pointer: Provenance, site: *const Site) {
        let thread = Thread::current();
        let is_taken = while_busy(thread, || {
            let (tree, via) = Tree::of(pointer)?;
            let start = address.wrapping_sub(tree.start());
            let mark = Mark::new(Action::Write, place_of(thread, site));
            let is_open = tree.state().get() & WINDOW_STATES == state::WINDOW_OPEN;
            (is_open && tree.write_in_window(via, &(start..start.checked_add(size)?), mark))
                .then_some(())
        });
        if is_taken.flatten().is_none() {
            write(address, size, pointer, site);
        }
    }
    const WINDOW_STATES: u16 = state::WINDOW_OPEN | state::WATCHED;
    let node = Id::of(pointer);
    if node.has_written(address, size) && node.word() == pointer {
        return;
    }
    if node.root().has_state(state::WINDOW_OPEN)
        && size != 0
        && site.addr() & Site::CONDITIONAL == 0
    {
        in_window(address, size, pointer, site);
    } else {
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
        && (from.min(to) < bytes.start || from.max(to) > bytes.end || root.has_state(state::DEAD))
    {
        locked(from, to, pointer, site);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_fault(_code: u64, site: *const Site) {
    run(|thread, _| Attempt::new(thread, Action::Read, site, 0, 0).fail(Problem::Unreachable));
}
