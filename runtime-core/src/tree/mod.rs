//! One allocation and its borrow tree, in the last-write form.
//!
//! Each byte remembers its last *writer*, the *tip* (the deepest node that is still Unique there)
//! and the *time* of that write. A node's permission at a byte is:
//!
//! 1. Cell, if it began as Cell;
//! 2. Disabled, if it has been struck there;
//! 3. Unique, if it is the tip or above it;
//! 4. Frozen, if it is the writer or above it;
//! 5. its initial permission, if it was born after the write or began as ReservedIM;
//! 6. otherwise Disabled.
//!
//! Leaving out an access only leaves nodes with more permission, so it never causes a report.

mod access;
mod caches;
mod describe;
mod exceptions;
mod exposure;
mod history;
mod loans;
mod permission;
mod protectors;
mod repeats;
mod retag;
mod snapshot;
mod spelled_out;
mod sweep;
mod table;
mod votes;
mod window;

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;
use bsan_abi::entry::Family;
pub use describe::DECLARED;
pub use exposure::UNCHECKED_WILDCARDS;
use history::{Bytes, LEAF};
pub use history::{History, Mark};
pub use loans::Loan;
pub use repeats::Spell;
pub use retag::{NewReference, makes_frozen};
pub use sweep::Extent as SweepExtent;

use crate::local::{Local, NODE_COST};
use crate::lock::Taken;
use crate::node::{Id, flag};
use bsan_report::limits::{Limit, note_limit};
use bsan_report::violation::{Place, Problem, Storage};

/// Boxed, so that success is cheap to return.
pub type Verdict<T = ()> = Result<T, Box<Problem>>;

/// Bits of [`crate::node::Allocation::state`].
pub mod state {
    pub const DEAD: u16 = 1 << 0;
    /// Only its bounds and lifetime are checked, and it gets no more nodes.
    pub const SILENT: u16 = 1 << 1;
    pub const READ_ONLY: u16 = 1 << 2;
    /// Its word is kept where the collector does not look.
    pub const PERMANENT: u16 = 1 << 3;
    /// Unchecked code has had a pointer to it.
    pub const ESCAPED: u16 = 1 << 4;
    /// One of its nodes has been exposed.
    pub const EXPOSED: u16 = 1 << 5;
    /// Some node may have a cached write range.
    pub const WRITE_CACHED: u16 = 1 << 6;
    /// Some live protector may be conflicted.
    pub const CONFLICTED: u16 = 1 << 7;
    pub const STRUCK: u16 = 1 << 8;
    /// Some writes are in a window, and not yet in the history.
    pub const WINDOW_OPEN: u16 = 1 << 9;
    /// Its permissions are in a table, not in the last-write form.
    pub const SPELLED_OUT: u16 = 1 << 10;
    /// Its exposed nodes are no longer known.
    pub const LOOSE: u16 = 1 << 11;
    /// Some node began as ReservedIM.
    pub const RESERVED_IM: u16 = 1 << 12;
    /// A call has left some of its bytes uninitialised.
    pub const VACATED: u16 = 1 << 13;
    /// The program has declared blocks or borrows in it.
    pub const HAS_PARTS: u16 = 1 << 14;
    /// Its caches are kept empty, so that [`crate::watch`] sees every operation.
    pub const WATCHED: u16 = 1 << 15;
}

const STORAGES: [Storage; 12] = [
    Storage::Stack,
    Storage::Global,
    Storage::Constant,
    Storage::ThreadLocal,
    Storage::Heap(Family::Malloc),
    Storage::Heap(Family::Unchecked),
    Storage::Heap(Family::Rust),
    Storage::Heap(Family::New),
    Storage::Heap(Family::NewArray),
    Storage::Block,
    Storage::SharedBorrow,
    Storage::UniqueBorrow,
];

/// Memory that a thread keeps for reuse.
#[derive(Default)]
pub struct Spares {
    nodes: Vec<Id>,
    epochs: Vec<u64>,
}

/// A locked allocation.
pub struct Tree {
    pub root: Id,
}

impl Drop for Tree {
    #[inline(always)]
    fn drop(&mut self) {
        self.root.lock.unlock();
    }
}

/// Makes an allocation. It has no tree until its first retag.
#[inline(always)]
pub fn begin(
    local: &mut Local,
    bytes: Range<usize>,
    storage: Storage,
    align: usize,
    made: Place,
) -> Id {
    let root = local.free.take();
    let is_read_only = matches!(storage, Storage::Constant | Storage::SharedBorrow);
    let is_permanent =
        matches!(storage, Storage::Global | Storage::Constant | Storage::ThreadLocal);
    root.reads.set(bytes.clone());
    if is_read_only {
        root.writes.clear()
    } else {
        root.writes.set(bytes.clone())
    }
    root.more_writes.store(0, Relaxed);
    root.seen.store(0, Relaxed);
    root.set_root(root);
    root.parent.set(Id::NONE);
    root.serial.set(0);
    root.older.set(Id::NONE);
    root.next_cached.set(Id::NONE);
    root.made.set(made);
    root.epoch.set(0);
    let allocation = root.allocation();
    allocation.start.store(bytes.start, Relaxed);
    allocation.size.store(bytes.len(), Relaxed);
    allocation.history_or_end.set(0);
    allocation.newest_protector.set(Id::NONE);
    allocation.newest_stranger.set(0);
    allocation.nursery.set(local.nursery);
    let states = [
        (true, state::WRITE_CACHED),
        (is_read_only, state::READ_ONLY),
        (is_permanent, state::PERMANENT),
        // Nodes keep their offsets in 32 bits.
        (bytes.len() > u32::MAX as usize, state::SILENT),
    ];
    if bytes.len() > u32::MAX as usize {
        note_limit(Limit::HugeAllocation);
    }
    allocation.state.set(states.iter().map(|&(applies, bit)| if applies { bit } else { 0 }).sum());
    allocation.storage.set(STORAGES.iter().position(|&known| known == storage).unwrap_or(0) as u8);
    allocation.align.set(align.checked_ilog2().map_or(0, |log| log as u8 + 1));
    // A major collection takes the node for a root only from here on.
    std::sync::atomic::fence(std::sync::atomic::Ordering::Release);
    root.flags.set(
        flag::USED | flag::YOUNG | flag::ROOT | flag::UNIQUE | flag::WRITABLE_PATH | flag::CACHED,
    );
    local.touched.push(root.word());
    local.credit -= NODE_COST;
    if !bsan_report::options::get().lazy_trees {
        Tree::lock(root).history();
    }
    if crate::watch::is_on() {
        crate::watch::began(local, root);
    }
    root
}

/// These may be called on a root without its lock.
impl Id {
    #[inline(always)]
    pub fn bytes(self) -> Range<usize> {
        let start = self.allocation().start.load(Relaxed);
        start..start.wrapping_add(self.allocation().size.load(Relaxed))
    }

    #[inline(always)]
    pub fn has_state(self, state: u16) -> bool {
        self.allocation().state.has(state)
    }

    pub fn storage(self) -> Storage {
        STORAGES[self.allocation().storage.get() as usize % STORAGES.len()]
    }

    pub fn align(self) -> usize {
        self.allocation().align.get().checked_sub(1).map_or(0, |log| 1 << log)
    }
}

impl Tree {
    #[inline(always)]
    pub fn lock(root: Id) -> Tree {
        let taken = root.lock.lock();
        let tree = Tree { root };
        if taken == Taken::Abandoned {
            tree.forsake();
        }
        tree
    }

    /// Locks the allocation of the node that a word names. None if the word is reserved, or its node
    /// has been collected.
    #[inline(always)]
    pub fn of(word: Provenance) -> Option<(Tree, Id)> {
        let node = Id::of(word);
        let tree = Tree::lock(node.root().some()?);
        let is_current = node.word() == word && node.root() == tree.root && node.is(flag::USED);
        is_current.then_some((tree, node))
    }

    /// Stops checking an allocation whose state cannot be trusted. Its nodes are never freed.
    #[cold]
    fn forsake(&self) {
        if self.root.is(flag::ROOT) {
            note_limit(Limit::Forsaken);
            self.root.older.set(Id::NONE);
            self.root.next_cached.set(Id::NONE);
            self.state().set(self.state().get() & state::DEAD | state::SILENT | state::PERMANENT);
            self.root.allocation().history_or_end.set(0);
            self.root.allocation().newest_protector.set(Id::NONE);
        }
    }

    #[inline(always)]
    pub fn state(&self) -> &crate::node::Flags {
        &self.root.allocation().state
    }

    #[inline(always)]
    pub fn start(&self) -> usize {
        self.root.allocation().start.load(Relaxed)
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.root.allocation().size.load(Relaxed)
    }

    /// Checks that the bytes are live and in bounds, and gives their offsets.
    #[inline(always)]
    pub fn locate(&self, address: usize, size: usize) -> Verdict<Range<usize>> {
        let offset = address.wrapping_sub(self.start());
        if self.state().has(state::DEAD) {
            fault(Problem::Dangling)
        } else if offset > self.size() || size > self.size() - offset {
            fault(Problem::OutOfBounds)
        } else {
            Ok(offset..offset + size)
        }
    }

    #[inline(always)]
    fn addresses(&self, offsets: &Range<usize>) -> Range<usize> {
        self.start() + offsets.start..self.start() + offsets.end
    }

    /// Its nodes other than the root, newest first.
    pub fn nodes(&self) -> impl Iterator<Item = Id> + use<> {
        std::iter::successors(self.root.older.get().some(), |node| node.older.get().some())
    }

    /// The only node that any pointer has, as in a box. With nothing foreign to it, it may as well be
    /// the root, whose writes need no record.
    #[inline(always)]
    fn sole_owner(&self) -> Option<Id> {
        let node = self.root.older.get().some().filter(|_| self.root.is(flag::UNNAMED))?;
        let is_plain = node.flags.get() & (flag::UNIQUE | flag::PROTECTED) == flag::UNIQUE
            && !self.state().has(state::EXPOSED | state::READ_ONLY | state::STRUCK);
        (is_plain && node.older.get() == Id::NONE).then_some(node)
    }

    /// Whether there is no node that a write could affect.
    #[inline(always)]
    fn is_treeless(&self) -> bool {
        self.root.older.get() == Id::NONE
            || (self.existing_history().is_none() && self.sole_owner().is_some())
    }

    /// The history, if the allocation is live and any byte has been written since its first retag.
    ///
    /// The reference is not tied to `self`, so that the rest of the tree stays usable. No caller
    /// holds two, or keeps one past the lock or the allocation's end.
    #[inline(always)]
    fn existing_history<'a>(&self) -> Option<&'a mut History> {
        let address = self.root.allocation().history_or_end.get();
        let address = if self.state().has(state::DEAD) { 0 } else { address };
        // SAFETY: the address is zero or came from a box, and the lock is held.
        unsafe { std::ptr::with_exposed_provenance_mut::<History>(address).as_mut() }
    }

    #[inline(always)]
    fn history<'a>(&self) -> &'a mut History {
        self.existing_history().unwrap_or_else(|| {
            let history = Box::leak(Box::new(History::new(self.size())));
            let address = std::ptr::from_mut(history).expose_provenance();
            self.root.allocation().history_or_end.set(address);
            history
        })
    }

    #[inline(always)]
    fn drop_history(&self) {
        #[inline(never)]
        fn free(history: Box<History>) {
            drop(history);
        }
        if let Some(history) = self.existing_history() {
            self.root.allocation().history_or_end.set(0);
            // SAFETY: it came from a box, and nothing refers to it now.
            free(unsafe { Box::from_raw(history) });
        }
    }

    /// Checks that the allocation may be freed through a node.
    #[inline(always)]
    pub fn check_free(&self, local: &mut Local, via: Id) -> Verdict {
        let is_plain =
            via == self.root && self.root.allocation().newest_protector.get() == Id::NONE;
        if self.state().has(state::SILENT) {
            return Ok(());
        }
        if is_plain {
            return self.check_loans(&(0..self.size()));
        }
        if self.state().has(state::SPELLED_OUT) {
            return self.check_free_spelled_out(local, Some(via));
        }
        self.check_write(local, via, 0..self.size())?;
        self.check_no_strong_protector(via)
    }

    /// Its nodes stay, to explain a later use, until no pointer names them.
    #[inline(always)]
    pub fn end(&self, place: Place) {
        self.clear_caches();
        self.drop_history();
        self.state().set(
            self.state().get() & !(state::PERMANENT | state::WINDOW_OPEN | state::SPELLED_OUT)
                | state::DEAD,
        );
        self.root.allocation().history_or_end.set(place.0);
    }
}

#[cold]
pub fn fault<T>(problem: Problem) -> Verdict<T> {
    Err(Box::new(problem))
}

/// Whether `ancestor` is `node` or lies above it.
#[inline(always)]
pub fn covers(ancestor: Id, mut node: Id) -> bool {
    let serial = ancestor.serial.get();
    while node.serial.get() > serial {
        node = node.parent.get();
    }
    node == ancestor
}

/// A node and its ancestors, without the root.
#[inline(always)]
pub fn path(node: Id) -> impl Iterator<Item = Id> {
    std::iter::successors(Some(node), |node| Some(node.parent.get()))
        .take_while(|node| !node.is(flag::ROOT))
}

#[inline(always)]
fn contains(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

#[inline(always)]
fn overlap(one: &Range<usize>, other: &Range<usize>) -> Range<usize> {
    one.start.max(other.start)..one.end.min(other.end)
}

/// Whether a node began as Reserved or Frozen at any of the bytes.
#[inline(always)]
fn is_plain_in(node: Id, bytes: Range<usize>) -> bool {
    if !node.is(flag::CELLS) || bytes.is_empty() {
        !bytes.is_empty()
    } else if bytes.len() <= LEAF {
        plain_mask(node, bytes.start) << (LEAF - bytes.len()) != 0
    } else {
        node.reference().cells.get().plain_parts(node.range(), bytes).next().is_some()
    }
}

/// Likewise, for the bytes of one entry.
#[inline(always)]
fn is_plain_at(node: Id, bytes: &Bytes) -> bool {
    match *bytes {
        Bytes::Mask { base, mask } => !node.is(flag::CELLS) || plain_mask(node, base) & mask != 0,
        Bytes::Range(ref range) => is_plain_in(node, range.clone()),
    }
}

#[inline(always)]
fn plain_mask(node_with_cells: Id, base: usize) -> u64 {
    node_with_cells.reference().cells.get().plain_mask(node_with_cells.range(), base)
}
