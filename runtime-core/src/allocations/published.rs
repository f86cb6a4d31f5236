//! The pointers that have been stored in memory which is no allocation, and may be unchecked code's.

use std::ptr::with_exposed_provenance;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;
use bsan_abi::memory::PUBLISHED;

use super::marks;
use crate::model::exposure::loosen;
use crate::store::{Id, State, Tree};

// An entry is a node's tag, whose low bits are spare, with these. It lapses when the node is freed.
const ITSELF: u64 = 1;
/// For a root: unchecked code may know where the allocation is.
const ALLOCATION: u64 = 2;

fn entry(tag: Provenance) -> &'static AtomicU64 {
    let index = (Id::of(tag).0 / Provenance::STRIDE) as usize;
    // SAFETY: the table is mapped before the core starts, and has an entry for every node.
    unsafe { &*with_exposed_provenance(PUBLISHED.start + index * size_of::<AtomicU64>()) }
}

fn flags_of(tag: Provenance) -> u64 {
    Some(entry(tag).load(Relaxed) ^ tag.0)
        .filter(|&flags| flags <= ITSELF | ALLOCATION)
        .unwrap_or(0)
}

fn insert(tag: Provenance, flag: u64) {
    entry(tag).store(tag.0 | flags_of(tag) | flag, Relaxed);
}

pub fn includes(tag: Provenance) -> bool {
    flags_of(tag) & ITSELF != 0
}

pub fn leads_to(root: Id) -> bool {
    flags_of(root.tag()) & ALLOCATION != 0
}

/// Unchecked code may turn the pointer into an integer. With two, it may put one over the other.
pub fn add(tree: &Tree, node: Id) {
    if leads_to(tree.root) && !includes(node.tag()) {
        tree.state().insert(State::ESCAPED);
    }
    insert(node.tag(), ITSELF);
    add_allocation(tree);
    loosen(tree);
}

pub fn add_allocation(tree: &Tree) {
    if !leads_to(tree.root) {
        insert(tree.root.tag(), ALLOCATION);
        marks::give_up(tree);
    }
}
