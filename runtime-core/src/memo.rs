//! What a thread has done to shared objects, and may do again without their locks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::{Provenance, RetagInfo};
use hashbrown::HashTable;

use crate::cells::Layout;
use crate::node::{Id, flag};
use crate::tree::{Loan, NewReference, Spell, Tree, UNCHECKED_WILDCARDS};
use bsan_report::violation::Place;

/// A full table keeps only what has been used since it was last full.
const CAPACITY: usize = 224;
/// A loan costs as much as several protectors of the usual kind.
const CALLS_BEFORE_LOAN: u8 = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
struct Key<Kind> {
    word: Provenance,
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
        let mixed = (self.word.0.rotate_left(24) ^ self.address as u64 ^ salt).wrapping_mul(ODD);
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
    word: Provenance,
    calls: u8,
    loan: Option<Arc<Loan>>,
}

/// A reference that serves once more.
pub struct Renewed {
    pub word: Provenance,
    /// It is held, and must be released when the call ends.
    pub loan: Option<Arc<Loan>>,
}

#[derive(Default)]
pub struct Memo {
    /// The kind says whether it was a write.
    accesses: Table<bool, Spell>,
    retags: Table<RetagKind, Made>,
}

/// Unchecked code may have exposed other pointers since, with no change to the tree.
#[inline(always)]
fn means_the_same(word: Provenance, root: Id) -> bool {
    word != Provenance::WILDCARD || !root.has_state(UNCHECKED_WILDCARDS)
}

#[inline(always)]
fn retag_key(word: Provenance, new: &NewReference) -> Key<RetagKind> {
    let is_protected = new.info.has(RetagInfo::PROTECTED);
    let kind = RetagKind { place: new.place, cells: new.cells, is_protected };
    Key { word, address: new.address, size: new.size, kind }
}

impl Memo {
    /// Whether the access would pass and change nothing.
    #[inline(always)]
    pub fn allows(
        &mut self,
        word: Provenance,
        address: usize,
        size: usize,
        is_write: bool,
    ) -> bool {
        (word == Provenance::WILDCARD || Id::of(word).root().is(flag::STEADY))
            && self
                .accesses
                .get(&Key { word, address, size, kind: is_write })
                .is_some_and(|spell| spell.lasts())
    }

    /// Follows an access that has passed.
    #[inline(always)]
    pub fn note_access(
        &mut self,
        tree: &Tree,
        word: Provenance,
        address: usize,
        size: usize,
        is_write: bool,
    ) {
        let Some(spell) = tree.current_spell() else { return };
        let key = Key { word, address, size, kind: is_write };
        match self.accesses.get(&key) {
            Some(known) => *known = spell,
            None => self.accesses.insert(key, spell),
        }
    }

    /// For a shared reference with cells: the one that the same retag gave before, if that will do.
    #[inline(always)]
    pub fn renew(&mut self, parent: Provenance, new: &NewReference) -> Option<Renewed> {
        let key = retag_key(parent, new);
        let made = self.retags.get(&key)?;
        let node = Id::of(made.word);
        let lacks_loan = key.kind.is_protected && made.loan.is_none();
        if lacks_loan || !node.is_intact() || node.word() != made.word {
            made.renew(key.kind.is_protected)?;
        }
        if !means_the_same(parent, node.root()) {
            return None;
        }
        // A major collection may have looked for it while only this table had it.
        if !node.is(flag::YOUNG) && node.seen.load(Relaxed) == 0 {
            node.seen.store(1, Relaxed);
        }
        // An outer call that holds it outlasts this one.
        let loan = made.loan.as_ref().filter(|loan| !loan.is_held()).cloned();
        loan.iter().for_each(|loan| loan.hold());
        Some(Renewed { word: made.word, loan })
    }

    /// Follows a retag that [`Self::renew`] did not answer.
    #[inline(always)]
    pub fn note_retag(&mut self, parent: Provenance, new: &NewReference, word: Provenance) {
        let node = Id::of(word);
        if !(new.is_shared_with_cells() && word.names_node() && node.is_shared_with_cells()) {
            return;
        }
        // Most objects that are borrowed once between collections are not borrowed again.
        if word == parent || !node.older.get().is_shared_with_cells() {
            return;
        }
        let (key, mut made) = (retag_key(parent, new), Made { word, calls: 1, loan: None });
        match self.retags.get(&key) {
            Some(known) => {
                made.calls += known.calls % CALLS_BEFORE_LOAN;
                *known = made;
            }
            None => self.retags.insert(key, made),
        }
    }
}

impl Made {
    #[inline(never)]
    fn renew(&mut self, is_protected: bool) -> Option<()> {
        if is_protected && self.calls < CALLS_BEFORE_LOAN {
            return None;
        }
        let (tree, node) = Tree::of(self.word)?;
        tree.renew(node).then_some(())?;
        if is_protected && self.loan.is_none() {
            self.loan = Some(tree.lend(node)?);
        }
        Some(())
    }
}
