//! Finds the allocation of a pointer that was cast from an integer, which only its address can tell.
//!
//! What such a wildcard may do there is the tree's business. Whenever a pointer that bsan does not
//! know may have been exposed, wildcards into its allocation go unchecked.

mod recent;
mod strangers;
pub mod unlisted;
pub mod walks;

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use bsan_abi::Provenance;
pub use recent::Recent;
use smallvec::SmallVec;

use crate::local::Local;
use crate::lock::Lock;
use crate::node::{Id, flag};
use crate::tree::{Tree, UNCHECKED_WILDCARDS, state};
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
pub fn is_settled(word: Provenance) -> bool {
    let (node, root) = (Id::of(word), Id::of(word).root());
    let is_exposed = node.is(flag::EXPOSED)
        || root.has_state(state::EXPOSED) && root.has_state(UNCHECKED_WILDCARDS);
    (is_exposed && node.word() == word) || word == Provenance::WILDCARD || word == Provenance::NONE
}

pub fn expose(local: &mut Local, address: usize, word: Provenance) {
    if is_settled(word) {
        return;
    }
    let doubtful = match Tree::of(word) {
        Some((tree, node)) => expose_node(&tree, local, node),
        None if local.last_stranger.contains(&address) => return,
        None => {
            local.last_stranger = strangers::note(address);
            // The pointer may be one past the end of its allocation.
            let nearby = local.last_stranger.start.saturating_sub(1)..local.last_stranger.end;
            EXPOSED.lock().overlapping(nearby).map(|(_, root)| root).collect()
        }
    };
    for (tree, _) in doubtful.into_iter().filter_map(Tree::of) {
        tree.loosen();
    }
}

/// Returns the other allocations whose wildcards can no longer be checked.
fn expose_node(tree: &Tree, local: &mut Local, node: Id) -> Roots {
    let mut doubtful = Roots::new();
    if tree.state().has(state::DEAD) || tree.size() == 0 {
        return doubtful;
    }
    if !tree.state().has(state::EXPOSED) {
        tree.state().insert(state::EXPOSED);
        doubtful = list(tree);
        // The linker lets constants overlap.
        if !doubtful.is_empty()
            || strangers::any_in(tree.root.bytes())
            || tree.root.storage() == Storage::Constant
        {
            tree.loosen();
        }
        // Compilers fold the cast of a variable's own address away.
        if matches!(tree.root.storage(), Storage::Global | Storage::ThreadLocal) {
            tree.expose(local, tree.root);
        }
    }
    tree.expose(local, node);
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
        registry.live.insert(bytes.start, (bytes.end, tree.root.word()));
        recent::note_change();
    }
    others.into_iter().map(|(_, root)| root).collect()
}

/// Takes an exposed allocation off the list at its end.
pub fn forget(tree: &Tree, place: Place) {
    let mut registry = EXPOSED.lock();
    if registry.live.get(&tree.start()).is_some_and(|(_, root)| *root == tree.root.word()) {
        registry.live.remove(&tree.start());
        recent::note_change();
        unlisted::remember(&mut registry.ended, tree, place);
    }
}

/// For memory that is gone although its allocations have not ended.
pub fn loosen_all_in(bytes: Range<usize>) {
    let gone: Vec<_> = EXPOSED.lock().overlapping(bytes).map(|(_, root)| root).collect();
    gone.into_iter().filter_map(live_tree).for_each(|tree| tree.loosen());
}

/// Whether an address lies in a live, exposed allocation.
pub fn is_in_allocation(local: &Local, address: usize) -> bool {
    let last = local.last_wildcard_root;
    (last.is(flag::ROOT) && !last.has_state(state::DEAD) && last.bytes().contains(&address))
        || EXPOSED.lock().overlapping(address..address.saturating_add(1)).next().is_some()
}

/// The live, exposed allocation that holds an address.
pub fn allocation_at(address: usize) -> Option<Tree> {
    let (_, root) = EXPOSED.lock().overlapping(address..address.saturating_add(1)).next()?;
    live_tree(root)
}

fn live_tree(root: Provenance) -> Option<Tree> {
    Tree::of(root).map(|(tree, _)| tree).filter(|tree| !tree.state().has(state::DEAD))
}

pub enum Target {
    Listed(Tree),
    Unlisted,
    Unchecked,
}

/// Where a wildcard points. Most point where the thread's last one did, which needs no shared lock.
pub fn target(local: &mut Local, address: usize) -> Target {
    // An allocator has the run of the blocks that it hands out.
    if bsan_abi::Thread::current().in_rust_allocator.get() {
        return Target::Unchecked;
    }
    if strangers::any_in(address..address.saturating_add(1)) {
        local.recent_wildcards.note(strangers::place_of(address), Id::NONE);
        return Target::Unchecked;
    }
    let last = local.last_wildcard_root;
    let is_last =
        last.is(flag::ROOT) && last.has_state(state::EXPOSED) && last.bytes().contains(&address);
    let is_target =
        |tree: &Tree| tree.state().has(state::EXPOSED) && tree.root.bytes().contains(&address);
    let cached = is_last.then(|| live_tree(last.word())).flatten().filter(is_target);
    match cached.or_else(|| allocation_at(address)) {
        Some(tree) => {
            local.last_wildcard_root = tree.root;
            if tree.state().has(UNCHECKED_WILDCARDS) {
                local.recent_wildcards.note(tree.root.bytes(), Id::NONE);
                return Target::Unchecked;
            }
            if let Some(node) = tree.sole_exposed() {
                local.recent_wildcards.note(tree.root.bytes(), node);
            }
            Target::Listed(tree)
        }
        None if unlisted::has_budget() => Target::Unlisted,
        None => {
            local.recent_wildcards.note(EXPOSED.lock().gap_around(address), Id::NONE);
            Target::Unchecked
        }
    }
}
