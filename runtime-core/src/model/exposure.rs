//! The exposed nodes of one allocation.
//!
//! While just one node is exposed a wildcard can only stand for it, and the last-write form will do.
//! A reference made from the wildcard is then that node's child, marked as detached for later. With
//! more, a wildcard needs explicit permissions.

use bsan_report::limits::{Limit, note_limit};

use crate::store::history::Exposure;
use crate::store::{Flag, Id, Nursery, State, Tree};

/// Exposed nodes are never collected, so past this many the allocation's wildcards go unchecked.
const MAX_EXPOSED: usize = 64;

pub fn exposure<'a>(tree: &Tree) -> Option<&'a mut Exposure> {
    tree.existing_history()?.existing_exposure()
}

pub fn exposed_count(tree: &Tree) -> usize {
    usize::from(tree.root.is(Flag::EXPOSED)) + exposure(tree).map_or(0, |exposure| exposure.count)
}

pub fn sole_exposed(tree: &Tree) -> Option<Id> {
    let newest = exposure(tree).and_then(|exposure| exposure.newest.some());
    (exposed_count(tree) == 1).then(|| newest.unwrap_or(tree.root))
}

/// Whether a cast of this node's exposed address could stand for another pointer.
pub fn has_rivals(tree: &Tree, node: Id) -> bool {
    tree.has(State::EXPOSED)
        && (tree.has(State::UNCHECKED_WILDCARDS | State::DEAD)
            || (node.is(Flag::EXPOSED) && exposed_count(tree) > 1))
}

/// Returns whether a wildcard may now stand for one node more.
pub fn expose(tree: &Tree, nursery: &mut Nursery, node: Id) -> bool {
    if node.is(Flag::EXPOSED) || tree.has(State::UNCHECKED_WILDCARDS | State::DEAD) {
        return false;
    }
    if exposed_count(tree) == MAX_EXPOSED {
        note_limit(Limit::ExposedPointers);
        loosen(tree);
        return false;
    }
    node.flags.insert(Flag::EXPOSED);
    if node != tree.root {
        let exposure = tree.history(nursery).exposure();
        (exposure.count, exposure.newest) = (exposure.count + 1, node);
    }
    true
}

/// Stops checking wildcards into the allocation, for good.
///
/// Explicit permissions go back to the last-write form, as if nothing had been written. That form would
/// take a detached node for foreign to its true parent, so with any of those it is not used.
#[cold]
pub fn loosen(tree: &Tree) {
    if tree.has(State::LOOSE | State::DEAD) {
        return;
    }
    let table = exposure(tree).and_then(|exposure| exposure.table.take());
    tree.state().remove(State::EXPLICIT);
    tree.state().insert(State::LOOSE);
    if table.is_some_and(|table| table.has_detached()) {
        tree.state().insert(State::SILENT);
    }
    tree.nodes().for_each(|node| node.flags.remove(Flag::EXPOSED));
}
