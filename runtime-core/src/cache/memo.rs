//! What a thread has done to shared objects, and may do again without their locks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::{Provenance, RetagInfo};
use hashbrown::HashTable;

use super::lock_free;
use super::shared::{self, Version};
use crate::model::retag::NewReference;
use crate::store::cells::Layout;
use crate::store::history::LockFreeProtector;
use crate::store::{Flag, Id, Nursery, State, Tree};
use bsan_report::violation::Place;

/// A full table keeps only what has been used since it was last full.
const CAPACITY: usize = 224;
/// A lock-free protector costs as much as several protectors of the usual kind.
const CALLS_BEFORE_LOCK_FREE: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key<Kind> {
    tag: Provenance,
    address: usize,
    size: usize,
    kind: Kind,
}

/// What tells apart the operations on the same bytes through the same pointer.
trait Operation: Eq {
    fn salt(&self) -> u64;
}

impl Operation for bool {
    #[inline(always)]
    fn salt(&self) -> u64 {
        u64::from(*self)
    }
}

impl Operation for RetagKind {
    #[inline(always)]
    fn salt(&self) -> u64 {
        self.place.0 as u64
    }
}

impl<Kind: Operation> Key<Kind> {
    #[inline(always)]
    fn hash(&self) -> u64 {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let salt = self.kind.salt().rotate_left(12);
        let mixed = (self.tag.0.rotate_left(24) ^ self.address as u64 ^ salt).wrapping_mul(ODD);
        mixed ^ mixed >> 32
    }
}

struct Entry<Kind, Value> {
    key: Key<Kind>,
    value: Value,
    is_used: bool,
}

struct Table<Kind, Value>(HashTable<Entry<Kind, Value>>);

impl<Kind, Value> Default for Table<Kind, Value> {
    fn default() -> Self {
        Self(HashTable::new())
    }
}

impl<Kind: Operation, Value> Table<Kind, Value> {
    #[inline(always)]
    fn get(&mut self, key: &Key<Kind>) -> Option<&mut Value> {
        let entry = self.0.find_mut(key.hash(), |entry| entry.key == *key)?;
        entry.is_used = true;
        Some(&mut entry.value)
    }

    /// The key is not in it yet.
    #[inline(never)]
    fn insert(&mut self, key: Key<Kind>, value: Value) {
        if self.0.len() >= CAPACITY {
            let mut room = CAPACITY * 3 / 4;
            self.0.retain(|entry| {
                let is_kept = std::mem::take(&mut entry.is_used) && room > 0;
                room -= usize::from(is_kept);
                is_kept
            });
        }
        let hash = key.hash();
        self.0.insert_unique(hash, Entry { key, value, is_used: false }, |entry| entry.key.hash());
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct RetagKind {
    place: Place,
    cells: Layout,
    is_protected: bool,
}

/// The reference that a retag gave last time.
struct Made {
    tag: Provenance,
    calls: u8,
    protector: Option<Arc<LockFreeProtector>>,
}

/// A reference that serves once more.
pub struct Renewed {
    pub tag: Provenance,
    /// It is held, and must be released when the call ends.
    pub protector: Option<Arc<LockFreeProtector>>,
}

#[derive(Default)]
pub struct Memo {
    /// The kind says whether it was a write.
    accesses: Table<bool, Version>,
    retags: Table<RetagKind, Made>,
}

/// Unchecked code may have exposed other pointers since, with no change to the tree.
#[inline(always)]
fn means_the_same(tag: Provenance, root: Id) -> bool {
    tag != Provenance::WILDCARD || !root.has_state(State::UNCHECKED_WILDCARDS)
}

#[inline(always)]
fn retag_key(tag: Provenance, new: &NewReference) -> Key<RetagKind> {
    let is_protected = new.info.has(RetagInfo::PROTECTED);
    let kind = RetagKind { place: new.place, cells: new.cells, is_protected };
    Key { tag, address: new.address, size: new.size, kind }
}

impl Memo {
    /// Whether the access would pass and change nothing.
    #[inline(always)]
    pub fn allows(&mut self, tag: Provenance, address: usize, size: usize, is_write: bool) -> bool {
        (tag == Provenance::WILDCARD || Id::of(tag).root().has_state(State::QUIESCENT))
            && self
                .accesses
                .get(&Key { tag, address, size, kind: is_write })
                .is_some_and(|version| version.is_current())
    }

    /// Follows an access that has passed.
    #[inline(always)]
    pub fn note_access(
        &mut self,
        tree: &Tree,
        tag: Provenance,
        address: usize,
        size: usize,
        is_write: bool,
    ) {
        let Some(version) = Version::of(tree) else { return };
        let key = Key { tag, address, size, kind: is_write };
        match self.accesses.get(&key) {
            Some(known) => *known = version,
            None => self.accesses.insert(key, version),
        }
    }

    /// For a shared reference with cells: the one that the same retag gave before, if that will do.
    #[inline(always)]
    pub fn renew(
        &mut self,
        nursery: &mut Nursery,
        parent: Provenance,
        new: &NewReference,
    ) -> Option<Renewed> {
        let key = retag_key(parent, new);
        let made = self.retags.get(&key)?;
        let node = Id::of(made.tag);
        let lacks_protector = key.kind.is_protected && made.protector.is_none();
        if lacks_protector || !node.is(Flag::INTACT) || node.tag() != made.tag {
            made.renew(nursery, key.kind.is_protected)?;
        }
        if !means_the_same(parent, node.root()) {
            return None;
        }
        // A major collection may have looked for it while only this table had it.
        if !node.is(Flag::YOUNG) && !node.is_seen() {
            node.set_seen(true);
        }
        // An outer call that holds it outlasts this one.
        let protector = made.protector.as_ref().filter(|protector| !protector.is_held()).cloned();
        protector.iter().for_each(|protector| protector.is_held.store(true, Relaxed));
        Some(Renewed { tag: made.tag, protector })
    }

    /// Follows a retag that [`Self::renew`] did not answer.
    #[inline(always)]
    pub fn note_retag(&mut self, parent: Provenance, new: &NewReference, tag: Provenance) {
        let node = Id::of(tag);
        if !(new.is_shared_with_cells() && tag.names_node() && node.is_shared_with_cells()) {
            return;
        }
        // Most objects that are borrowed once between collections are not borrowed again.
        if tag == parent || !node.older.get().is_shared_with_cells() {
            return;
        }
        let (key, mut made) = (retag_key(parent, new), Made { tag, calls: 1, protector: None });
        match self.retags.get(&key) {
            Some(known) => {
                made.calls += known.calls % CALLS_BEFORE_LOCK_FREE;
                *known = made;
            }
            None => self.retags.insert(key, made),
        }
    }
}

impl Made {
    #[inline(never)]
    fn renew(&mut self, nursery: &mut Nursery, is_protected: bool) -> Option<()> {
        if is_protected && self.calls < CALLS_BEFORE_LOCK_FREE {
            return None;
        }
        let (tree, node) = Tree::of(self.tag)?;
        shared::renew(&tree, node).then_some(())?;
        if is_protected && self.protector.is_none() {
            self.protector = Some(lock_free::add(&tree, nursery, node)?);
        }
        Some(())
    }
}
