//! Finds the allocation of a pointer that was cast from an integer, which only its address can tell.
//!
//! What such a wildcard may do there is the tree's business. Whenever a pointer that bsan does not
//! know may have been exposed, wildcards into its allocation go unchecked.

mod recent;
mod unknown;
pub mod unlisted;
pub mod walks;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bsan_abi::Provenance;
pub use recent::Recent;
use smallvec::SmallVec;

use crate::borrows::wildcards;
use crate::model::exposure::{loosen, sole_exposed};
use crate::store::{Flag, Id, Nursery, State, Tree};
use crate::sys::lock::Lock;
use bsan_report::violation::{Place, Storage};

pub struct Registry {
    /// The ends and roots of the exposed allocations, by their starts. None overlap.
    live: BTreeMap<usize, (usize, Provenance)>,
    /// Oldest first.
    ended: VecDeque<unlisted::Ended>,
}

/// It is locked after a tree, never before.
pub static EXPOSED: Lock<Registry> =
    Lock::new(Registry { live: BTreeMap::new(), ended: VecDeque::new() });

type Roots = SmallVec<[Provenance; 2]>;

impl Registry {
    /// Highest first.
    fn overlapping(&self, bytes: Range<usize>) -> impl Iterator<Item = (Range<usize>, Provenance)> {
        let below =
            self.live.range(..bytes.end).rev().map(|(start, (end, root))| (*start..*end, *root));
        below.take_while(move |(listed, _)| listed.end > bytes.start)
    }

    /// The addresses between two allocations. It does not hold `address` if one of them does.
    fn gap_around(&self, address: usize) -> Range<usize> {
        let start = self.live.range(..=address).next_back().map_or(0, |(_, (end, _))| *end);
        start..self.live.range(address..).next().map_or(usize::MAX, |(start, _)| *start)
    }
}

/// Whether exposing the pointer would change nothing. This needs no lock.
#[inline(always)]
pub fn is_settled(tag: Provenance) -> bool {
    let (node, root) = (Id::of(tag), Id::of(tag).root());
    let is_exposed = node.is(Flag::EXPOSED)
        || root.has_state(State::EXPOSED) && root.has_state(State::UNCHECKED_WILDCARDS);
    (is_exposed && node.tag() == tag) || tag == Provenance::WILDCARD || tag == Provenance::NONE
}

pub fn expose(nursery: &mut Nursery, recent: &mut Recent, address: usize, tag: Provenance) {
    if is_settled(tag) {
        return;
    }
    let doubtful = match Tree::of(tag) {
        Some((tree, node)) => expose_node(&tree, nursery, node),
        None if recent.last_unknown.contains(&address) => return,
        None => {
            recent.last_unknown = unknown::note(address);
            // The pointer may be one past the end of its allocation.
            let nearby = recent.last_unknown.start.saturating_sub(1)..recent.last_unknown.end;
            EXPOSED.lock().overlapping(nearby).map(|(_, root)| root).collect()
        }
    };
    for (tree, _) in doubtful.into_iter().filter_map(Tree::of) {
        loosen(&tree);
    }
}

/// Returns the other allocations whose wildcards can no longer be checked.
fn expose_node(tree: &Tree, nursery: &mut Nursery, node: Id) -> Roots {
    let mut doubtful = Roots::new();
    if tree.has(State::DEAD) || tree.size() == 0 {
        return doubtful;
    }
    if !tree.has(State::EXPOSED) {
        tree.state().insert(State::EXPOSED);
        super::marks::give_up(tree);
        doubtful = list(tree);
        // The linker lets constants overlap.
        if !doubtful.is_empty()
            || unknown::any_in(tree.root.bytes())
            || tree.root.storage() == Storage::Constant
        {
            loosen(tree);
        }
        // Compilers fold the cast of a variable's own address away.
        if matches!(tree.root.storage(), Storage::Global | Storage::ThreadLocal) {
            wildcards::expose(tree, nursery, tree.root);
        }
    }
    wildcards::expose(tree, nursery, node);
    doubtful
}

/// Allocations may nest, and then an address does not tell which is meant. Only the outer one stays
/// listed. Returns those that this one overlaps.
fn list(tree: &Tree) -> Roots {
    let bytes = tree.root.bytes();
    let mut registry = EXPOSED.lock();
    let others: SmallVec<[_; 2]> = registry.overlapping(bytes.clone()).collect();
    if others.iter().all(|(other, _)| other.len() < bytes.len()) {
        others.iter().for_each(|(other, _)| _ = registry.live.remove(&other.start));
        registry.live.insert(bytes.start, (bytes.end, tree.root.tag()));
        recent::note_change();
    }
    others.into_iter().map(|(_, root)| root).collect()
}

/// Takes an exposed allocation off the list at its end.
pub fn forget(tree: &Tree, place: Place) {
    let mut registry = EXPOSED.lock();
    if registry.live.get(&tree.start()).is_some_and(|(_, root)| *root == tree.root.tag()) {
        registry.live.remove(&tree.start());
        recent::note_change();
        unlisted::remember(&mut registry.ended, tree, place);
    }
}

/// For memory that is gone although its allocations have not ended.
pub fn loosen_all_in(bytes: Range<usize>) {
    let gone: Vec<_> = EXPOSED.lock().overlapping(bytes).map(|(_, root)| root).collect();
    gone.into_iter().filter_map(live_tree).for_each(|tree| loosen(&tree));
}

/// Whether an address lies in a live, exposed allocation.
pub fn is_in_allocation(recent: &Recent, address: usize) -> bool {
    let last = recent.last_root;
    (last.is(Flag::ROOT) && !last.has_state(State::DEAD) && last.bytes().contains(&address))
        || EXPOSED.lock().overlapping(address..address.saturating_add(1)).next().is_some()
}

/// The live, exposed allocation that holds an address.
pub fn allocation_at(address: usize) -> Option<Tree> {
    let (_, root) = EXPOSED.lock().overlapping(address..address.saturating_add(1)).next()?;
    live_tree(root)
}

fn live_tree(root: Provenance) -> Option<Tree> {
    Tree::of_live(root).map(|(tree, _)| tree)
}

pub enum Target {
    Listed(Tree),
    Unlisted,
    Unchecked,
}

/// Where a wildcard points. Most point where the thread's last one did, which needs no shared lock.
pub fn target(recent: &mut Recent, address: usize) -> Target {
    // An allocator has the run of the blocks that it hands out.
    if bsan_abi::Thread::current().in_rust_allocator.get() {
        return Target::Unchecked;
    }
    if unknown::any_in(address..address.saturating_add(1)) {
        recent.note(unknown::place_of(address), Id::NONE);
        return Target::Unchecked;
    }
    let last = recent.last_root;
    let is_last =
        last.is(Flag::ROOT) && last.has_state(State::EXPOSED) && last.bytes().contains(&address);
    let is_target = |tree: &Tree| tree.has(State::EXPOSED) && tree.root.bytes().contains(&address);
    let cached = is_last.then(|| live_tree(last.tag())).flatten().filter(is_target);
    match cached.or_else(|| allocation_at(address)) {
        Some(tree) => {
            recent.last_root = tree.root;
            if tree.has(State::UNCHECKED_WILDCARDS) {
                recent.note(tree.root.bytes(), Id::NONE);
                return Target::Unchecked;
            }
            if let Some(node) = sole_exposed(&tree) {
                recent.note(tree.root.bytes(), node);
            }
            Target::Listed(tree)
        }
        None if unlisted::has_budget() => Target::Unlisted,
        None => {
            recent.note(EXPOSED.lock().gap_around(address), Id::NONE);
            Target::Unchecked
        }
    }
}
