//! The beginnings and ends of allocations.

use bsan_abi::entry::{Family, Request};
use bsan_abi::{Provenance, Site, Thread};

use super::references::release_within;
use super::{Attempt, Outcome, absence, enter, place_of, run};
use crate::local::Local;
use crate::node::Id;
use crate::tree::{self, Tree, state};
use crate::violation::{Action, Place, Problem, Storage, Violation};
use crate::{end_allocation, globals, heap};

#[unsafe(no_mangle)]
extern "C" fn __bsan_slot_begin(address: usize, size: usize, site: *const Site) -> Provenance {
    enter(|thread, local| {
        let word =
            tree::begin(local, address..address + size, Storage::Stack, 0, place_of(thread, site))
                .word();
        if thread.is_on_stack(address) {
            local.slots.push(word);
        }
        Ok(word)
    })
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_slot_end(slot: Provenance, site: *const Site) {
    run(|thread, local| {
        local.slots.pop_if(|newest| *newest == slot);
        let Some((tree, root)) = Tree::of(slot).filter(|(tree, _)| !tree.state().has(state::DEAD))
        else {
            return Ok(());
        };
        let outcome = tree.check_free(local, root).or_else(|problem| {
            Attempt::new(thread, Action::Free, site, tree.start(), tree.size()).fail_in(
                &tree,
                Some(root),
                problem,
            )
        });
        // The program may carry on after a report.
        end_allocation(&tree, local, place_of(thread, site));
        outcome
    });
}

/// Ends the newest slots, as far as they lie below an address.
pub(super) fn end_slots_below(local: &mut Local, address: usize, place: Place) {
    while let Some(&word) = local.slots.last() {
        if let Some((tree, _)) = Tree::of(word).filter(|(tree, _)| !tree.state().has(state::DEAD)) {
            if tree.start() >= address {
                return;
            }
            end_allocation(&tree, local, place);
        }
        local.slots.pop();
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_caught(frame: usize, scope: u32, stack_pointer: usize) {
    if Thread::current().busy.get() {
        absence::warn_if_stranded();
    }
    run(|thread, local| {
        if thread.is_on_stack(frame) {
            let place = place_of(thread, std::ptr::null());
            release_within(local, frame, u64::from(scope) + 1, place);
            end_slots_below(local, stack_pointer, place);
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_global(
    address: usize,
    size: usize,
    flags: u64,
    site: *const Site,
) -> Provenance {
    enter(|_, local| {
        Ok(globals::find_or_begin(local, address, size, flags, Place(site.expose_provenance())))
    })
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_request(request: &Request, site: *const Site) {
    if let Err(problem) = heap::check_request(request) {
        run(|thread, _| {
            Attempt::new(thread, Action::Allocate, site, 0, request.size).fail(*problem)
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_begin(
    address: usize,
    request: &Request,
    site: *const Site,
) -> Provenance {
    enter(|thread, local| Ok(heap::begin(local, address, request, place_of(thread, site))))
}

/// Checks a free, and returns the block that it ends.
fn block_to_free(
    thread: &Thread,
    local: &mut Local,
    address: usize,
    word: Provenance,
    request: &Request,
    site: *const Site,
) -> Outcome<Option<Tree>> {
    let attempt = |size| Attempt::new(thread, Action::Free, site, address, size);
    if let Some((tree, via)) = Tree::of(word) {
        match heap::check_free(&tree, local, Some(via), address, request) {
            Ok(()) => return Ok(Some(tree)),
            Err(problem) => attempt(tree.size()).fail_in(&tree, Some(via), problem)?,
        }
    } else if word == Provenance::NONE {
        return attempt(request.size).fail(Problem::NoProvenance);
    } else if word == Provenance::WILDCARD {
        attempt(request.size).as_wildcard(local, |tree, local| {
            heap::check_free(tree, local, None, address, request)
        })?;
    }
    // One `operator delete` may call another, which must not end the pool that the block was in.
    let is_operator = matches!(request.family, Family::New | Family::NewArray);
    let block = heap::block_at(address)
        .and_then(Tree::of)
        .filter(|(_, root)| !is_operator || root.storage() == Storage::Heap(request.family));
    Ok(block
        .filter(|(tree, root): &(Tree, Id)| !root.has_state(state::DEAD) && tree.start() == address)
        .map(|(tree, _)| tree))
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_check(
    address: usize,
    pointer: Provenance,
    request: &Request,
    site: *const Site,
) {
    run(|thread, local| block_to_free(thread, local, address, pointer, request, site).map(drop));
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_end(
    address: usize,
    pointer: Provenance,
    request: &Request,
    site: *const Site,
) {
    run(|thread, local| {
        let place = place_of(thread, site);
        let block = block_to_free(thread, local, address, pointer, request, site)
            .inspect_err(|violation| end_despite(violation, local, place))?;
        if let Some(tree) = block {
            heap::end(&tree, local, place);
        }
        Ok(())
    });
}

/// If the program carries on after the report, the block is freed all the same.
#[cold]
#[inline(never)]
fn end_despite(violation: &Violation, local: &mut Local, place: Place) {
    let block =
        heap::block_at(violation.address).filter(|_| violation.problem != Problem::Dangling);
    if let Some((tree, _)) = block.and_then(Tree::of) {
        heap::end(&tree, local, place);
    }
}
