//! Decides whether a faulty pointer may only seem so.
//!
//! Unchecked code can overwrite a stored pointer with another of the same address, and leave the old
//! provenance in shadow memory. For that it must know the place, and the memory pointed to. Finding
//! out takes a search of every allocation, so it is left until a report is about to be made.

use std::collections::BTreeSet;
use std::mem::offset_of;
use std::ops::Range;
use std::ptr::with_exposed_provenance;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use bsan_abi::Provenance;
use bsan_abi::entry::Family;
use bsan_abi::memory::{CARD_SHIFT, ShadowSlot, card_of, shadow_of};

use crate::node::{Id, flag};
use crate::tree::{self, Tree, state};
use crate::violation::{Problem, Storage};
use crate::{heap, pool};

/// The words that were excused last, so that a loop searches only once.
static EXCUSED: [AtomicU64; 61] = [const { AtomicU64::new(0) }; _];

pub fn excuses(tree: &Tree, via: Option<Id>, problem: &Problem, address: usize) -> bool {
    let is_dead = match problem {
        Problem::Dangling => true,
        Problem::OutOfBounds
        | Problem::WriteToConstant
        | Problem::InvalidFree
        | Problem::MismatchedFree { .. } => return false,
        _ => false,
    };
    if is_dead && heap::block_at(tree.start()).map(Id::of).is_some_and(is_known) {
        return true;
    }
    let Some(via) = via.filter(|_| is_dead || is_known(tree.root)) else { return false };
    let excused = &EXCUSED[via.word().0 as usize % EXCUSED.len()];
    if excused.load(Relaxed) == via.word().0 {
        return true;
    }
    let known: Vec<Id> = pool::all().filter(|&root| is_live(root) && is_known(root)).collect();
    // The pointer may have been reborrowed since it was loaded.
    let mut suspects = vec![via.word()];
    if !is_dead {
        suspects.extend(tree::path(via).map(|node| node.word()));
    }
    let is_excused = (!is_dead || known.iter().any(|root| root.bytes().contains(&address)))
        && is_reachable(known, &suspects);
    if is_excused {
        excused.store(via.word().0, Relaxed);
    }
    is_excused
}

/// Notes that unchecked code can read the pointers at an address that it may not write to. The
/// memory that holds them may be gone by the time of a report.
pub fn note_shown(tree: Tree, address: usize) {
    /// Nothing is erased, so each call reads these bytes again.
    const WINDOW: usize = 256;
    let bytes = tree.root.bytes();
    drop(tree);
    let shown = address.max(bytes.start)..bytes.end.min(address.saturating_add(WINDOW));
    for (pointee, _) in stored_in(shown).filter_map(Tree::of) {
        pointee.state().insert(state::ESCAPED);
    }
}

fn is_live(root: Id) -> bool {
    root.is(flag::ROOT) && !root.has_state(state::DEAD)
}

/// Whether unchecked code made the allocation, or has been given a pointer into it.
fn is_known(root: Id) -> bool {
    root.storage() == Storage::Heap(Family::Unchecked) || root.has_state(state::ESCAPED)
}

/// Whether one of the words is stored in these allocations, or in any that they lead to.
fn is_reachable(mut roots: Vec<Id>, wanted: &[Provenance]) -> bool {
    let mut met: BTreeSet<u32> = roots.iter().map(|root| root.0).collect();
    while let Some(root) = roots.pop() {
        for word in stored_in(root.bytes()) {
            if wanted.contains(&word) {
                return true;
            }
            let node = Id::of(word);
            if node.word() == word && is_live(node.root()) && met.insert(node.root().0) {
                roots.push(node.root());
            }
        }
    }
    false
}

fn stored_in(bytes: Range<usize>) -> impl Iterator<Item = Provenance> {
    const PAGE: usize = 1 << CARD_SHIFT;
    let has_shadow = |&page: &usize| {
        // SAFETY: every address has a card, mapped before the core starts.
        unsafe { &*with_exposed_provenance::<AtomicU8>(card_of(page)) }.load(Relaxed) != 0
    };
    let word_at = |address| {
        let place = shadow_of(address) + offset_of!(ShadowSlot, provenance);
        // SAFETY: likewise a shadow slot.
        Provenance(unsafe { &*with_exposed_provenance::<AtomicU64>(place) }.load(Relaxed))
    };
    (bytes.start / PAGE * PAGE..bytes.end)
        .step_by(PAGE)
        .filter(has_shadow)
        .flat_map(move |page| (page.max(bytes.start & !7)..bytes.end.min(page + PAGE)).step_by(8))
        .map(word_at)
        .filter(|word| word.names_node())
}
