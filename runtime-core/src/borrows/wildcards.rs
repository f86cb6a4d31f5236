//! What a pointer that was cast from an integer may do in one allocation.

use std::ops::Range;

use bsan_report::violation::{Action, Problem};

use super::access::{self, unusual};
use super::lifetime::{self, settle};
use super::retag::{self, bear};
use crate::cache::{self, Change};
use crate::model::explicit;
use crate::model::exposure::{self, exposed_count, sole_exposed};
use crate::model::retag::NewReference;
use crate::store::permission::Access;
use crate::store::{Id, Mark, Nursery, State, Tree, Verdict, fault};

/// A new exposure looks this far back for references that were made from wildcards.
const DETACHED_SEARCH: usize = 128;

/// What a wildcard stands for.
enum Meaning {
    Unchecked,
    Node(Id),
    Several,
}

pub fn expose(tree: &Tree, nursery: &mut Nursery, node: Id) {
    if !exposure::expose(tree, nursery, node) {
        return;
    }
    // With a second, a node that was made from a wildcard is no longer as good as a new one.
    let is_second = exposed_count(tree) == 2;
    cache::invalidate(tree, if is_second { Change::Everything } else { Change::Exposure });
    if is_second && tree.nodes().take(DETACHED_SEARCH).any(|node| node.is_detached()) {
        make_explicit(tree, nursery);
    }
}

#[cold]
fn make_explicit(tree: &Tree, nursery: &mut Nursery) {
    settle(tree, nursery);
    explicit::begin(tree, nursery);
    cache::invalidate(tree, Change::Everything);
}

fn meaning(tree: &Tree, nursery: &mut Nursery) -> Verdict<Meaning> {
    if tree.has(State::UNCHECKED_WILDCARDS) {
        return Ok(Meaning::Unchecked);
    }
    if let Some(node) = sole_exposed(tree) {
        return Ok(Meaning::Node(node));
    }
    match exposed_count(tree) {
        0 => return fault(Problem::NotExposed { cause: None }),
        _ if tree.has(State::EXPLICIT) => {}
        _ => make_explicit(tree, nursery),
    }
    Ok(if tree.has(State::EXPLICIT) { Meaning::Several } else { Meaning::Unchecked })
}

/// The bytes are in bounds, and there is at least one.
pub fn access(tree: &Tree, nursery: &mut Nursery, bytes: Range<usize>, access: Access) -> Verdict {
    let via = match meaning(tree, nursery)? {
        Meaning::Unchecked => return Ok(()),
        Meaning::Several => return unusual(tree, nursery, None, bytes, access).map(drop),
        Meaning::Node(via) => via,
    };
    let cached = if access.is_write { &via.writes } else { &via.reads };
    match access.is_write {
        _ if cached.holds(tree.start() + bytes.start, bytes.len()) => Ok(()),
        true => access::write(tree, nursery, via, bytes, access.mark).map_err(as_wildcard),
        false => access::read(tree, nursery, via, bytes, access.mark).map_err(as_wildcard),
    }
}

/// Returns the parent and the reference's node, which are the same if no node was needed. None if the
/// reference stays a wildcard.
pub fn retag(tree: &Tree, nursery: &mut Nursery, new: &NewReference) -> Verdict<Option<(Id, Id)>> {
    let (parent, node) = match meaning(tree, nursery)? {
        Meaning::Unchecked => return Ok(None),
        Meaning::Node(parent) => {
            (parent, retag::retag(tree, nursery, parent, new).map_err(as_wildcard)?)
        }
        Meaning::Several => {
            let bytes = tree.locate(new.address, new.size)?;
            let access = Access { is_write: false, mark: Mark::new(Action::Retag, new.place) };
            if !new.is_shared_with_cells() {
                unusual(tree, nursery, None, bytes.clone(), access)?;
            } else {
                for part in new.cells.plain_parts(bytes.clone(), bytes.clone()) {
                    unusual(tree, nursery, None, part, access)?;
                }
            }
            if explicit::current_table(tree, nursery).is_none() {
                return Ok(None);
            }
            // The new node must not take over what the root has cached.
            cache::invalidate(tree, Change::Everything);
            (tree.root, bear(tree, nursery, tree.root, bytes, new))
        }
    };
    if node != parent {
        node.detach();
        if tree.has(State::EXPLICIT) {
            settle(tree, nursery);
        }
    }
    Ok(Some((parent, node)))
}

pub fn check_free(tree: &Tree, nursery: &mut Nursery) -> Verdict {
    match meaning(tree, nursery)? {
        Meaning::Unchecked => Ok(()),
        Meaning::Node(via) => lifetime::check_free(tree, nursery, via).map_err(as_wildcard),
        Meaning::Several => explicit::check_free(tree, nursery, None),
    }
}

/// If the one exposed node lacks the permission, no exposed node has it.
fn as_wildcard(problem: Box<Problem>) -> Box<Problem> {
    match *problem {
        Problem::Invalidated { .. }
        | Problem::WriteThroughShared { .. }
        | Problem::WriteAfterFreeze { .. }
        | Problem::WriteAfterConflict { .. } => {
            Box::new(Problem::NotExposed { cause: Some(problem) })
        }
        _ => problem,
    }
}
