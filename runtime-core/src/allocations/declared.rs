//! The blocks and borrows that a program declares through `bsan.h`.
//!
//! Either is a *part*: an allocation of its own, inside the one that *owns* it, and ending with that
//! at the latest. A borrow also has a protector in its owner's tree, which keeps other pointers out.

use std::collections::BTreeMap;
use std::ops::Range;

use bsan_abi::Provenance;

use super::watch;
use crate::borrows;
use crate::store::{Id, Nursery, State, Tree};
use crate::sys::lock::Lock;
use bsan_report::violation::{Place, Storage};

/// A block replaces one with the same start and owner, so an arena that is reset in silence does not
/// fill the table. Borrows may coincide, and so have serial numbers, from 1.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    start: usize,
    /// The owner's root.
    owner: u64,
    serial: u64,
}

#[derive(Clone, Copy)]
pub struct Part {
    pub root: Provenance,
    /// The pointer that it was declared through.
    pub outer: Provenance,
    protector: Option<Id>,
    /// Orders all parts by age.
    birth: u64,
}

pub struct Parts {
    live: BTreeMap<Key, Part>,
    births: u64,
}

/// It is locked after a tree, never before. An owner's tree is locked before a part's.
pub static PARTS: Lock<Parts> = Lock::new(Parts { live: BTreeMap::new(), births: 0 });

fn starting_in(bytes: Range<usize>) -> Range<Key> {
    let first_at = |start| Key { start, owner: 0, serial: 0 };
    first_at(bytes.start)..first_at(bytes.end)
}

fn starting_at(address: usize) -> Range<Key> {
    starting_in(address..address.saturating_add(1))
}

/// Lists a new allocation as a part. `owner` is none if the memory is no allocation that bsan knows,
/// such as a mapping.
pub fn add(owner: Option<&Tree>, root: Id, outer: Provenance, protector: Option<Id>) {
    owner.inspect(|owner| owner.state().insert(State::HAS_PARTS));
    let mut parts = PARTS.lock();
    parts.births += 1;
    let birth = parts.births;
    let serial = if root.storage() == Storage::Block { 0 } else { birth };
    let key = Key { start: root.bytes().start, owner: tag_of(owner), serial };
    parts.live.insert(key, Part { root: root.tag(), outer, protector, birth });
}

fn tag_of(owner: Option<&Tree>) -> u64 {
    owner.map_or(Provenance::UNKNOWN, |owner| owner.root.tag()).0
}

/// The part that an allocation is, if it is listed.
pub fn find(tree: &Tree) -> Option<Part> {
    let parts = PARTS.lock();
    let mut here = parts.live.range(starting_at(tree.start())).rev().map(|(_, part)| *part);
    here.find(|part| part.root == tree.root.tag())
}

/// The newest block or borrow that starts at an address, and whether it is the only one.
pub fn newest_at(address: usize, is_borrow: bool) -> Option<(Part, bool)> {
    let parts = PARTS.lock();
    let here = parts.live.range(starting_at(address));
    let alike = here.filter(|(key, _)| (key.serial != 0) == is_borrow).map(|(_, part)| *part);
    Some((alike.clone().max_by_key(|part| part.birth)?, alike.count() == 1))
}

/// Takes a part off the list and lets other pointers in again. The caller holds no tree.
pub fn release(nursery: &mut Nursery, start: usize, part: Part, place: Place) {
    let is_it = |_: &Key, listed: &mut Part| listed.birth == part.birth;
    let was_listed = PARTS.lock().live.extract_if(starting_at(start), is_it).next().is_some();
    if let Some(protector) = part.protector.filter(|_| was_listed) {
        unprotect(&Tree::lock(protector.root()), nursery, protector, place);
    }
}

pub fn unprotect(owner: &Tree, nursery: &mut Nursery, protector: Id, place: Place) {
    borrows::release(owner, nursery, protector, || place);
    if owner.has(State::OBSERVED) {
        watch::released(owner, nursery, protector, place);
    }
}

/// Takes off the list the blocks of one owner that start in some bytes.
pub fn take_blocks(owner: Option<&Tree>, bytes: Range<usize>) -> Vec<Part> {
    take(bytes, |key| key.owner == tag_of(owner) && key.serial == 0)
}

/// Takes off the list the parts of an allocation that is ending, and ends their protectors.
#[cold]
pub fn take_parts(owner: &Tree, nursery: &mut Nursery, place: Place) -> Vec<Part> {
    // An empty part may lie at its owner's end.
    let bytes = owner.start()..owner.root.bytes().end.saturating_add(1);
    let parts = take(bytes, |key| key.owner == tag_of(Some(owner)));
    for protector in parts.iter().filter_map(|part| part.protector) {
        unprotect(owner, nursery, protector, place);
    }
    parts
}

fn take(bytes: Range<usize>, is_wanted: impl Fn(&Key) -> bool) -> Vec<Part> {
    let mut parts = PARTS.lock();
    let taken = parts.live.extract_if(starting_in(bytes), |key, _| is_wanted(key));
    taken.map(|(_, part)| part).collect()
}
