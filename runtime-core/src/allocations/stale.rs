//! Decides whether a faulty pointer may only seem so, because of what unchecked code has done.
//!
//! Such code can overwrite a stored pointer with another of the same address, and leave the old
//! provenance in shadow memory. For that it must know the place, and the memory pointed to. It can also
//! expose any pointer that it finds. Finding out takes a search of every allocation, so it is left until
//! a report is about to be made.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::offset_of;
use std::ops::Range;
use std::ptr::with_exposed_provenance;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

use bsan_abi::Provenance;
use bsan_abi::entry::Family;
use bsan_abi::memory::{CARD_SHIFT, ShadowSlot, card_of, shadow_of};

use super::{blocks, marks, published};
use crate::store::{Flag, Id, State, Tree, pool};
use crate::sys::lock::Lock;
use bsan_report::violation::{Place, Problem, Storage};

/// After this many visits in all, each place in the source keeps the answer that it got last.
const BUDGET: usize = 8 << 20;

pub struct Searches {
    visits: usize,
    answers: BTreeMap<usize, bool>,
}

/// It is locked after a tree, and nothing is locked after it.
pub static SEARCHES: Lock<Searches> = Lock::new(Searches { visits: 0, answers: BTreeMap::new() });

/// `via` is none for a wildcard.
pub fn excuses(
    tree: &Tree,
    via: Option<Id>,
    problem: &Problem,
    address: usize,
    place: Place,
) -> bool {
    let is_dead = match problem {
        Problem::Dangling => true,
        Problem::OutOfBounds
        | Problem::WriteToConstant
        | Problem::InvalidFree
        | Problem::MismatchedFree { .. } => return false,
        _ => false,
    };
    let Some(via) = via else { return !is_dead && may_have_exposed(tree.root, place) };
    if is_dead && blocks::block_at(tree.start()).map(Id::of).is_some_and(is_known) {
        return true;
    }
    if !is_dead && !is_known(tree.root) {
        return false;
    }
    // The pointer may have been reborrowed since it was loaded.
    let mut suspects = vec![via.tag()];
    if !is_dead {
        suspects.extend(via.path().map(|node| node.tag()));
    }
    let is_published = suspects.iter().copied().any(published::includes);
    (is_published && !is_dead)
        || search(place, |known, visits| {
            (!is_dead || known.iter().any(|root| root.bytes().contains(&address)))
                && (is_published || is_reachable(known, visits, |tag| suspects.contains(&tag)))
        })
}

/// Whether unchecked code can find a pointer into the allocation.
pub fn may_have_exposed(root: Id, place: Place) -> bool {
    let is_into_it = |tag| Id::of(tag).tag() == tag && Id::of(tag).root() == root;
    search(place, |known, visits| is_reachable(known, visits, is_into_it))
}

/// Asks a question about the live allocations that unchecked code knows.
fn search(place: Place, question: impl FnOnce(Vec<Id>, &mut usize) -> bool) -> bool {
    let mut searches = SEARCHES.lock();
    if let Some(&answer) = searches.answers.get(&place.0).filter(|_| searches.visits > BUDGET) {
        return answer;
    }
    searches.visits += pool::all().len();
    let is_wanted = |&root: &Id| is_live(root) && (is_known(root) || published::leads_to(root));
    let answer = question(pool::all().filter(is_wanted).collect(), &mut searches.visits);
    searches.answers.insert(place.0, answer);
    answer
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
        if !pointee.has(State::ESCAPED) {
            marks::give_up(&pointee);
        }
        pointee.state().insert(State::ESCAPED);
    }
}

fn is_live(root: Id) -> bool {
    root.is(Flag::ROOT) && !root.has_state(State::DEAD)
}

/// Whether unchecked code made the allocation, or has been given a pointer into it.
fn is_known(root: Id) -> bool {
    root.storage() == Storage::Heap(Family::Unchecked) || root.has_state(State::ESCAPED)
}

/// Whether a wanted tag is stored in these allocations, or in any that they lead to.
fn is_reachable(
    mut roots: Vec<Id>,
    visits: &mut usize,
    is_wanted: impl Fn(Provenance) -> bool,
) -> bool {
    let mut met: BTreeSet<u32> = roots.iter().map(|root| root.0).collect();
    while let Some(root) = roots.pop() {
        let bytes = root.live_bytes().unwrap_or_default();
        *visits += bytes.len() / size_of::<usize>();
        for tag in stored_in(bytes) {
            if is_wanted(tag) {
                return true;
            }
            let node = Id::of(tag);
            if node.tag() == tag && is_live(node.root()) && met.insert(node.root().0) {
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
        .filter(|tag| tag.names_node())
}
