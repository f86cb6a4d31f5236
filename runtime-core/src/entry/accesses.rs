//! Reads, writes and pointer arithmetic that the inline caches did not cover.

use bsan_abi::entry::Extent;
use bsan_abi::{Provenance, Site, Thread};

use super::{Attempt, Outcome, enter, local_of, place_of, run, vacancy, while_busy};
use crate::local::Local;
use crate::node::{Id, flag};
use crate::tree::{Mark, Tree, Verdict, state};
use crate::violation::{Action, Problem};
use crate::{watch, wildcard};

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
        let Some((tree, via)) = Tree::of(word) else {
            return access_untagged::<WRITE>(local, word, attempt);
        };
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

#[inline(never)]
fn access_untagged<const WRITE: bool>(
    local: &mut Local,
    word: Provenance,
    attempt: Attempt,
) -> Outcome {
    attempt.check_untracked(local, word)?;
    if word == Provenance::WILDCARD {
        attempt.as_wildcard(local, |tree, local| {
            let bytes = tree.locate(attempt.address, attempt.size)?;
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
    if node.root().has_state(state::WINDOW_OPEN) && size != 0 {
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

#[unsafe(no_mangle)]
extern "C" fn __bsan_expose(address: usize, pointer: Provenance) {
    run(|_, local| {
        wildcard::expose(local, address, pointer);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_cast_back(pointer: Provenance) -> Provenance {
    let node = Id::of(pointer);
    let is_alone =
        || node.is(flag::ROOT) && node.older.get() == Id::NONE && !node.has_state(state::DEAD);
    if !pointer.names_node() || is_alone() {
        return pointer;
    }
    enter(|_, _| {
        let has_rivals = Tree::of(pointer).is_some_and(|(tree, node)| tree.has_rivals(node));
        Ok(if has_rivals { Provenance::WILDCARD } else { pointer })
    })
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_escape(address: usize, pointer: Provenance) -> Extent {
    let mut extent = Extent::default();
    run(|_, _| {
        let tagged = Tree::of(pointer).map(|(tree, via)| (tree, via.is_frozen()));
        let found = tagged.or_else(|| Some((Tree::of(crate::heap::block_at(address)?)?.0, false)));
        let found = found.or_else(|| Some((wildcard::allocation_at(address)?, false)));
        if let Some((tree, is_frozen)) = found.filter(|(tree, _)| !tree.state().has(state::DEAD)) {
            tree.state().insert(state::ESCAPED);
            if !is_frozen && !tree.state().has(state::READ_ONLY) {
                extent = Extent { start: tree.start(), size: tree.size() };
            } else {
                crate::stale::note_shown(tree, address);
            }
        }
        Ok(())
    });
    extent
}
