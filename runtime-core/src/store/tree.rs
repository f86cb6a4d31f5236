//! A locked allocation.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use bsan_abi::Provenance;
use bsan_report::limits::{Limit, note_limit};
use bsan_report::violation::{Place, Problem, Storage};

use super::flags::{Flag, State, States};
use super::history::History;
use super::node::{Id, Record, STORAGES};
use super::nursery::Nursery;
use super::verdict::{Verdict, fault};
use crate::sys::lock::Taken;

pub struct Tree {
    pub root: Id,
}

impl Drop for Tree {
    #[inline(always)]
    fn drop(&mut self) {
        self.root.lock.release();
    }
}

/// Makes the root of an allocation. It has no tree until its first retag.
#[inline(always)]
pub fn new_root(
    nursery: &mut Nursery,
    bytes: Range<usize>,
    storage: Storage,
    align: usize,
    made: Place,
) -> Id {
    let root = nursery.take();
    let mut state = State::WRITE_CACHED;
    root.reads.set(bytes.clone());
    root.writes.set(bytes.clone());
    if matches!(storage, Storage::Constant | Storage::SharedBorrow) {
        state |= State::READ_ONLY;
        root.writes.clear();
    }
    if matches!(storage, Storage::Global | Storage::Constant | Storage::ThreadLocal) {
        state |= State::PERMANENT;
    }
    // Nodes keep their offsets in 32 bits.
    let size = bytes.end - bytes.start;
    if size > u32::MAX as usize {
        state |= State::SILENT;
        note_limit(Limit::HugeAllocation);
    }
    root.more_writes.store(0, Relaxed);
    root.set_seen(false);
    root.set_root(root);
    root.parent.set(Id::NONE);
    root.serial.set(0);
    root.older.set(Id::NONE);
    root.next_cached.set(Id::NONE);
    root.made.set(made);
    root.epoch.set(0);
    let allocation = root.allocation();
    allocation.start.store(bytes.start, Relaxed);
    allocation.size.store(size, Relaxed);
    allocation.record.set(Record::Bare.into());
    allocation.newest_protector.set(Id::NONE);
    allocation.nursery.set(nursery.untouched());
    allocation.state.set(state);
    allocation.storage.set(STORAGES.iter().position(|&known| known == storage).unwrap_or(0) as u8);
    allocation.align.set(align.checked_ilog2().map_or(0, |log| log as u8 + 1));
    // A major collection takes the node for a root only from here on.
    root.flags.publish(
        Flag::USED
            | Flag::YOUNG
            | Flag::ROOT
            | Flag::WROTE
            | Flag::UNIQUE
            | Flag::WRITABLE_PATH
            | Flag::CACHED,
    );
    root
}

impl Tree {
    #[inline(always)]
    pub fn lock(root: Id) -> Tree {
        if root.lock.take() == Taken::Abandoned {
            forsake(root);
        }
        Tree { root }
    }

    /// Locks the allocation of the node that a tag names. None if the tag is reserved, or its node
    /// has been collected.
    #[inline(always)]
    pub fn of(tag: Provenance) -> Option<(Tree, Id)> {
        let node = Id::of(tag);
        let root = node.root().some()?;
        fence(Acquire);
        // A reused node may lead to a lock that the caller holds.
        let tree = (node.tag() == tag).then(|| Tree::lock(root))?;
        let is_current = node.tag() == tag && node.root() == tree.root && node.is(Flag::USED);
        is_current.then_some((tree, node))
    }

    /// Likewise, and none if the allocation has ended.
    #[inline(always)]
    pub fn of_live(tag: Provenance) -> Option<(Tree, Id)> {
        Tree::of(tag).filter(|(tree, _)| !tree.has(State::DEAD))
    }

    #[inline(always)]
    pub fn state(&self) -> &States {
        &self.root.allocation().state
    }

    /// Whether it has any of the states.
    #[inline(always)]
    pub fn has(&self, states: State) -> bool {
        self.root.has_state(states)
    }

    #[inline(always)]
    pub fn start(&self) -> usize {
        self.root.allocation().start.load(Relaxed)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.root.allocation().size.load(Relaxed)
    }

    #[inline(always)]
    pub fn clock(&self) -> u64 {
        self.root.epoch.get()
    }

    /// Checks that the bytes are live and in bounds, and gives their offsets.
    #[inline(always)]
    pub fn locate(&self, address: usize, size: usize) -> Verdict<Range<usize>> {
        let offset = address.wrapping_sub(self.start());
        if self.has(State::DEAD) {
            fault(Problem::Dangling)
        } else if offset > self.size() || size > self.size() - offset {
            fault(Problem::OutOfBounds)
        } else {
            Ok(offset..offset + size)
        }
    }

    #[inline(always)]
    pub fn addresses(&self, offsets: &Range<usize>) -> Range<usize> {
        self.start() + offsets.start..self.start() + offsets.end
    }

    /// The nodes of a live allocation other than the root, newest first.
    pub fn nodes(&self) -> impl Iterator<Item = Id> + use<> {
        std::iter::successors(self.root.older.get().some(), |node| node.older.get().some())
    }

    #[inline(always)]
    pub fn newest_protector(&self) -> Option<Id> {
        self.root.allocation().newest_protector.get().some()
    }

    /// Newest first.
    #[inline(always)]
    pub fn protectors(&self) -> impl Iterator<Item = Id> + use<> {
        std::iter::successors(self.newest_protector(), |protector| {
            protector.reference().older_protector.get().some()
        })
    }

    #[inline(always)]
    pub fn record(&self) -> Record {
        self.root.allocation().record.get().into()
    }

    /// The history, if the allocation is live and any byte has been written since its first retag.
    ///
    /// The reference is not tied to `self`, so that the rest of the tree stays usable. A caller stops
    /// using one when it calls anything that gets another, and when the lock or the allocation ends.
    #[inline(always)]
    pub fn existing_history<'a>(&self) -> Option<&'a mut History> {
        let Record::Written(address) = self.record() else { return None };
        // SAFETY: the address came from a box, and the lock is held.
        Some(unsafe { &mut *std::ptr::with_exposed_provenance_mut(address) })
    }

    #[inline(always)]
    pub fn history<'a>(&self, nursery: &mut Nursery) -> &'a mut History {
        self.existing_history().unwrap_or_else(|| {
            let history = Box::into_raw(nursery.take_history());
            self.root.allocation().record.set(Record::Written(history.expose_provenance()).into());
            // SAFETY: it has just come from a box.
            let history = unsafe { &mut *history };
            history.begin(self.size(), self.root);
            history
        })
    }

    #[inline(always)]
    pub fn replace_record(&self, nursery: &mut Nursery, new: Record) {
        if let Record::Written(address) = self.root.allocation().record.replace(new.into()).into() {
            // SAFETY: it came from a box, and nothing refers to it now.
            nursery.give_history(unsafe {
                Box::from_raw(std::ptr::with_exposed_provenance_mut(address))
            });
        }
    }

    /// Goes before the birth of a node. The young nodes of another thread become old.
    #[inline(always)]
    pub fn join(&self, nursery: &mut Nursery) {
        #[inline(never)]
        fn promote_young(root: Id, nursery: &mut Nursery) {
            let mut node = root.older.get();
            while node.is(Flag::YOUNG) {
                nursery.promote(node);
                node = node.older.get();
            }
            nursery.promote(root);
        }
        let previous = self.root.allocation().nursery.get();
        if previous != nursery.id {
            if previous != nursery.untouched() {
                promote_young(self.root, nursery);
            }
            self.root.allocation().nursery.set(nursery.id);
            nursery.touched.push(self.root.tag());
        }
    }
}

/// Stops checking an allocation whose state cannot be trusted. Its nodes are never freed.
#[cold]
#[inline(never)]
fn forsake(root: Id) {
    if root.is(Flag::ROOT) {
        note_limit(Limit::Forsaken);
        let allocation = root.allocation();
        root.older.set(Id::NONE);
        root.next_cached.set(Id::NONE);
        allocation
            .state
            .set(allocation.state.get() & State::DEAD | State::SILENT | State::PERMANENT);
        allocation.record.set(Record::Bare.into());
        allocation.newest_protector.set(Id::NONE);
    }
}
