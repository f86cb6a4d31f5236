//! Pointers that were cast from integers, which may stand for any exposed pointer.
//!
//! An access with one viable exposed node is an access through that node. With several, it is left
//! out.

use std::collections::BTreeMap;
use std::ops::Range;

use bsan_abi::Provenance;

use crate::local::Local;
use crate::lock::Lock;
use crate::node::{Id, flag};
use crate::tree::{Tree, Verdict, fault, state};
use crate::violation::Problem;

/// An allocation with more exposed nodes than this has its wildcards left unchecked.
const MAX_EXPOSED: usize = 16;

pub struct Exposed {
    end: usize,
    root: Provenance,
    nodes: Vec<Id>,
}

/// The live allocations with exposed nodes, by address. It is locked after a tree, never before.
pub static EXPOSED: Lock<BTreeMap<usize, Exposed>> = Lock::new(BTreeMap::new());

pub fn expose(address: usize, word: Provenance) {
    if Id::of(word).is(flag::EXPOSED) {
        return;
    }
    let Some((tree, node)) = Tree::of(word) else {
        // Nothing says which tag this was, so any access to its allocation may be its own.
        if word != Provenance::WILDCARD
            && let Some(tree) = allocation_at(address)
        {
            tree.state().insert(state::ESCAPED);
        }
        return;
    };
    if tree.state().has(state::DEAD) || tree.size() == 0 {
        return;
    }
    tree.state().insert(state::EXPOSED);
    let mut all = EXPOSED.lock();
    let new = || Exposed { end: tree.root.bytes().end, root: tree.root.word(), nodes: Vec::new() };
    let exposed = all.entry(tree.start()).or_insert_with(new);
    if exposed.root != tree.root.word() {
        *exposed = new();
    }
    if exposed.nodes.len() < MAX_EXPOSED {
        exposed.nodes.push(node);
        node.flags.insert(flag::EXPOSED);
    } else {
        tree.state().insert(state::ESCAPED);
    }
}

pub fn forget(tree: &Tree) {
    let mut all = EXPOSED.lock();
    if all.get(&tree.start()).is_some_and(|exposed| exposed.root == tree.root.word()) {
        all.remove(&tree.start());
    }
}

/// The live, exposed allocation that holds an address.
pub fn allocation_at(address: usize) -> Option<Tree> {
    let root =
        EXPOSED.lock().range(..=address).next_back().filter(|(_, it)| address < it.end)?.1.root;
    Tree::of(root).map(|(tree, _)| tree).filter(|tree| !tree.state().has(state::DEAD))
}

/// The node that an access must be through, if there is just one.
pub fn resolve(
    tree: &Tree,
    local: &mut Local,
    bytes: Range<usize>,
    is_write: bool,
) -> Verdict<Option<Id>> {
    if tree.state().has(state::ESCAPED | state::SILENT) {
        return Ok(None);
    }
    let Some(nodes) = EXPOSED.lock().get(&tree.start()).map(|exposed| exposed.nodes.clone()) else {
        return Ok(None);
    };
    let mut viable = nodes.into_iter().filter(|&node| {
        if is_write {
            tree.check_write(local, node, bytes.clone())
        } else {
            tree.check_read(local, node, bytes.clone())
        }
        .is_ok()
    });
    match (viable.next(), viable.next()) {
        (None, _) => fault(Problem::NotExposed),
        (only, None) => Ok(only),
        _ => Ok(None),
    }
}
