//! The beginnings and ends of allocations.

use bsan_abi::entry::{self, Family, HeapBlock, Request};
use bsan_abi::memory::CARD_SHIFT;
use bsan_abi::{Provenance, Site, Thread};

use super::absence;
use super::attempt::Attempt;
use super::enter::{Outcome, enter, place_of, run, while_busy};
use super::local::Local;
use super::references::release_within;
use crate::allocations::{blocks, globals, heap, hosted, lifetime, wildcard};
use crate::store::{Id, State, Tree};
use crate::{borrows, gc};
use bsan_report::violation::{Action, Place, Problem, Storage, Violation};

#[unsafe(no_mangle)]
extern "C" fn __bsan_slot_begin(address: usize, size: usize, site: *const Site) -> Provenance {
    enter(|thread, local| {
        let bytes = address..address + size;
        let root = lifetime::begin(
            &mut local.nursery,
            bytes.clone(),
            Storage::Stack,
            0,
            place_of(thread, site),
        );
        if local.large_slots.is_own_frame(thread, address) {
            local.slots.push(root.tag());
            local.large_slots.begin(bytes);
        } else {
            begin_on_other_stack(root);
        }
        Ok(root.tag())
    })
}

/// A coroutine may be abandoned, so that the slot never ends, and an address would still lead to it.
/// And nothing may have said that its page is a stack, where checked code sets no card.
#[inline(never)]
fn begin_on_other_stack(root: Id) {
    const PAGE: usize = 1 << CARD_SHIFT;
    Tree::lock(root).state().insert(State::LOOSE);
    for page in (root.bytes().start / PAGE * PAGE..root.bytes().end).step_by(PAGE) {
        // SAFETY: it only sets the card.
        unsafe { entry::__bsan_stored(page, Provenance::UNKNOWN, Provenance::OWN_PLACE) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_slot_end(slot: Provenance, site: *const Site) {
    run(|thread, local| {
        local.slots.pop_if(|newest| *newest == slot);
        let Some((tree, root)) = Tree::of_live(slot) else {
            return Ok(());
        };
        let outcome = borrows::check_free(&tree, &mut local.nursery, root).or_else(|problem| {
            Attempt::new(thread, Action::Free, site, tree.start(), tree.size()).fail_in(
                &tree,
                Some(root),
                problem,
            )
        });
        local.large_slots.end(root.bytes());
        // The program may carry on after a report.
        lifetime::end(&tree, &mut local.nursery, place_of(thread, site));
        outcome
    });
}

/// Ends the newest slots, as far as they lie below an address.
pub(super) fn end_slots_below(local: &mut Local, address: usize, place: Place) {
    while let Some(&tag) = local.slots.last() {
        if let Some((tree, _)) = Tree::of_live(tag) {
            if tree.start() >= address {
                return;
            }
            local.large_slots.end(tree.root.bytes());
            lifetime::end(&tree, &mut local.nursery, place);
        }
        local.slots.pop();
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_caught(frame: usize, scope: u32, stack_pointer: usize) -> bool {
    if Thread::current().busy.get() {
        absence::warn_if_stranded();
    }
    let mut is_elsewhere = false;
    run(|thread, local| {
        // A program may change stacks with `setjmp`, whose first return comes here too.
        local.note_stack_left(thread, stack_pointer);
        is_elsewhere = !local.large_slots.is_own_frame(thread, frame);
        if !is_elsewhere {
            let place = place_of(thread, std::ptr::null());
            release_within(local, frame, u64::from(scope) + 1, || place);
            end_slots_below(local, stack_pointer, place);
        }
        Ok(())
    });
    is_elsewhere
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_stack_made(start: usize, size: usize) {
    run(|_, _| {
        gc::add_stack(start..start.saturating_add(size));
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_stack_left(stack_pointer: usize) {
    run(|thread, local| {
        local.note_stack_left(thread, stack_pointer);
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_unmapped(start: usize, size: usize, was_library: bool) {
    run(|thread, local| {
        let bytes = start..start.saturating_add(size);
        wildcard::loosen_all_in(bytes.clone());
        if was_library {
            globals::end_all_in(&mut local.nursery, bytes, place_of(thread, std::ptr::null()));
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
        Ok(globals::find_or_begin(
            &mut local.nursery,
            &mut local.thread_locals,
            address,
            size,
            flags,
            Place(site.expose_provenance()),
        ))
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
    enter(|thread, local| {
        Ok(heap::begin(&mut local.nursery, address, request, place_of(thread, site)))
    })
}

/// Checks a free, and returns the block that it ends.
#[inline(always)]
fn block_to_free(
    thread: &Thread,
    local: &mut Local,
    address: usize,
    tag: Provenance,
    request: &Request,
    site: *const Site,
) -> Outcome<Option<Tree>> {
    let attempt = |size| Attempt::new(thread, Action::Free, site, address, size);
    if let Some((tree, via)) = Tree::of(tag) {
        match heap::check_free(&tree, &mut local.nursery, Some(via), address, request) {
            Ok(()) => return Ok(Some(tree)),
            Err(problem) => attempt(tree.size()).fail_in(&tree, Some(via), problem)?,
        }
    } else if tag == Provenance::NONE {
        return attempt(request.size).fail(Problem::NoProvenance);
    } else if tag == Provenance::WILDCARD {
        attempt(request.size).as_wildcard(local, |tree, local| {
            heap::check_free(tree, &mut local.nursery, None, address, request)
        })?;
    } else if hosted::is_on() {
        let held = hosted::BLOCKS.lock().held_at(address);
        if let Some(block) = held {
            return attempt(block.size).fail_in_block(Problem::Dangling, block);
        }
    }
    // One `operator delete` may call another, which must not end the pool that the block was in.
    let is_operator = matches!(request.family, Family::New | Family::NewArray);
    let block = blocks::block_at(address)
        .and_then(Tree::of)
        .filter(|(_, root)| !is_operator || root.storage() == Storage::Heap(request.family));
    Ok(block
        .filter(|(tree, root): &(Tree, Id)| !root.has_state(State::DEAD) && tree.start() == address)
        .map(|(tree, _)| tree))
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_check(
    address: usize,
    pointer: Provenance,
    request: &Request,
    site: *const Site,
) -> HeapBlock {
    let mut block = HeapBlock { owner: Provenance::UNKNOWN, size: 0 };
    with_block_to_free(address, pointer, request, site, |tree, _, _| {
        block = HeapBlock { owner: tree.root.tag(), size: tree.size() };
    });
    block
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_end(
    address: usize,
    pointer: Provenance,
    request: &Request,
    site: *const Site,
) -> usize {
    let mut size = 0;
    with_block_to_free(address, pointer, request, site, |tree, local, place| {
        size = tree.size();
        heap::end(tree, &mut local.nursery, place, false);
    });
    size
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_heap_retire(owner: Provenance, site: *const Site) {
    run(|thread, local| {
        if let Some((tree, _)) = Tree::of_live(owner) {
            heap::end(&tree, &mut local.nursery, place_of(thread, site), true);
        }
        Ok(())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_quarantine(address: usize) -> usize {
    // A thread that has ended still frees blocks, whose records must not outlast them.
    while_busy(Thread::current(), || hosted::BLOCKS.lock().quarantine(address)).unwrap_or(address)
}

/// If the program carries on after a report, the block is freed all the same.
#[inline(always)]
fn with_block_to_free(
    address: usize,
    pointer: Provenance,
    request: &Request,
    site: *const Site,
    action: impl FnOnce(&Tree, &mut Local, Place),
) {
    run(|thread, local| {
        let (block, outcome) = match block_to_free(thread, local, address, pointer, request, site) {
            Ok(block) => (block, Ok(())),
            Err(violation) => (block_despite(&violation), Err(violation)),
        };
        if let Some(tree) = block {
            action(&tree, local, place_of(thread, site));
        }
        outcome
    });
}

#[cold]
#[inline(never)]
fn block_despite(violation: &Violation) -> Option<Tree> {
    let block =
        blocks::block_at(violation.address).filter(|_| violation.problem != Problem::Dangling);
    Some(Tree::of(block?)?.0)
}
