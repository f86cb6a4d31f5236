//! The layout of a node. An allocation is the root node of its own tree.
//!
//! Nodes sit in a table that is never unmapped, and every bit pattern is a valid node, so a stale
//! [`Id`] is never unsound. Fields in a `Cell` are written under the lock of the node's root. Those
//! that are set at birth and then stay may be read without it.

use std::cell::Cell;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize, fence};

use bsan_abi::entry::Family;
use bsan_abi::memory::NODE_SIZE;
use bsan_abi::{NodeHeader, Provenance};
use bsan_report::violation::{Place, Storage};

use super::cells::Layout;
use super::flags::{Flag, Flags, State, States};
use crate::sys::arch;
use crate::sys::lock::RawLock;

/// The low half of a node's tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Id(pub u32);

impl Id {
    pub const NONE: Id = Id(0);

    #[inline(always)]
    pub fn of(tag: Provenance) -> Id {
        Id(tag.0 as u32)
    }

    /// None if the tag's node has been collected.
    #[inline(always)]
    pub fn live(tag: Provenance) -> Option<Id> {
        Some(Id::of(tag)).filter(|node| node.tag() == tag && node.is(Flag::USED))
    }

    #[inline(always)]
    pub fn prefetch(self) {
        let start = Provenance(self.0.into()).header();
        (0..NODE_SIZE).step_by(arch::CACHE_LINE).for_each(|line| arch::prefetch(start + line));
    }

    #[inline(always)]
    pub fn some(self) -> Option<Id> {
        (self != Id::NONE).then_some(self)
    }

    /// The node and its ancestors, without the root.
    #[inline(always)]
    pub fn path(self) -> impl Iterator<Item = Id> {
        std::iter::successors(Some(self), |node| Some(node.parent.get()))
            .take_while(|node| !node.is(Flag::ROOT))
    }

    /// Follows a write through it.
    #[inline(always)]
    pub fn note_write(mut self) {
        while !self.is(Flag::WROTE) {
            self.flags.insert(Flag::WROTE);
            self = self.parent.get();
        }
    }

    /// The node that a write through it makes Unique: the shared references below that are Cell there.
    #[inline(always)]
    pub fn nearest_unique(mut self) -> Id {
        while !self.is(Flag::UNIQUE) {
            self = self.parent.get();
        }
        self
    }

    /// Whether it is `node` or lies above it.
    #[inline(always)]
    pub fn covers(self, mut node: Id) -> bool {
        let serial = self.serial.get();
        while node.serial.get() > serial {
            node = node.parent.get();
        }
        node == self
    }

    /// The same, if so many steps can tell.
    #[inline(always)]
    pub fn covers_within(self, mut node: Id, mut steps: usize) -> Option<bool> {
        while node.serial.get() > self.serial.get() {
            steps = steps.checked_sub(1)?;
            node = node.parent.get();
        }
        Some(node == self)
    }
}

impl Deref for Id {
    type Target = Node;

    #[inline(always)]
    fn deref(&self) -> &Node {
        // SAFETY: the table is mapped before the core starts, and any 32 bits locate a place in it.
        unsafe { &*std::ptr::with_exposed_provenance(Provenance(self.0.into()).header()) }
    }
}

#[repr(C, align(64))]
pub struct Node {
    key: AtomicU64,
    pub reads: Cache,
    pub writes: Cache,
    seen: AtomicU8,
    pub lock: RawLock,
    pub flags: Flags,
    root: AtomicU32,
    /// What it was made from. A heap block is made from one that starts at the same address, if any.
    pub parent: Cell<Id>,
    /// Counts the nodes of an allocation in order of birth, with no gaps. The root's is zero.
    pub serial: Cell<u32>,
    /// The next in the list that it is on. A root heads that of its other nodes, newest first.
    pub older: Cell<Id>,
    /// The next node with a cache. The root heads that list too.
    pub next_cached: Cell<Id>,
    pub made: Cell<Place>,
    /// The allocation's clock at the node's birth. For a root, the clock itself.
    pub epoch: Cell<u64>,
    /// More bytes that it may write with no effect, near where [`Self::writes`] starts.
    pub more_writes: AtomicU64,
    tail: Tail,
}

#[repr(C)]
union Tail {
    reference: ManuallyDrop<Reference>,
    allocation: ManuallyDrop<Allocation>,
}

#[repr(C)]
pub struct Reference {
    pub start: Cell<u32>,
    pub end: Cell<u32>,
    pub valid: Cell<Valid>,
    pub cells: Cell<Layout>,
    /// The flags of its [`bsan_abi::RetagInfo`], and [`DETACHED`].
    pub kind: Cell<u8>,
    pub older_protector: Cell<Id>,
    /// With [`Flag::EXCEPTIONS`], their address.
    pub exceptions: Cell<usize>,
}

#[repr(C)]
pub struct Allocation {
    pub start: AtomicUsize,
    pub size: AtomicUsize,
    pub record: Cell<PackedRecord>,
    pub newest_protector: Cell<Id>,
    /// The nursery that its young nodes belong to.
    pub nursery: Cell<u32>,
    pub state: States,
    pub storage: Cell<u8>,
    /// The logarithm of its alignment, plus one. Zero if that is not known.
    pub align: Cell<u8>,
}

/// What an allocation remembers beside its nodes.
#[derive(Clone, Copy)]
pub enum Record {
    /// Nothing has been written since its oldest reference was made.
    Bare,
    /// The address of its history.
    Written(usize),
    Ended(Place),
}

/// A [`Record`] in one word. Addresses in user space lack the top bit.
#[derive(Clone, Copy)]
pub struct PackedRecord(isize);

impl From<Record> for PackedRecord {
    #[inline(always)]
    fn from(record: Record) -> Self {
        Self(match record {
            Record::Bare => 0,
            Record::Written(address) => address as isize,
            Record::Ended(place) => !place.0 as isize,
        })
    }
}

impl From<PackedRecord> for Record {
    #[inline(always)]
    fn from(packed: PackedRecord) -> Self {
        match packed.0 {
            0 => Self::Bare,
            1.. => Self::Written(packed.0 as usize),
            _ => Self::Ended(Place(!packed.0 as usize)),
        }
    }
}

const DETACHED: u64 = 1 << 7;

pub const STORAGES: [Storage; 12] = [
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

/// At `time`, a read of these offsets through a node would have passed and changed nothing.
#[derive(Clone, Copy, Default)]
pub struct Valid {
    pub start: u32,
    pub end: u32,
    pub time: u64,
}

impl Valid {
    /// No state of these bytes that is this old need be looked at.
    #[inline(always)]
    pub fn time_for(self, bytes: &Range<usize>) -> u64 {
        let holds = self.start as usize <= bytes.start && bytes.end <= self.end as usize;
        if holds { self.time } else { 0 }
    }
}

const _: () = {
    assert!(size_of::<Node>() == NODE_SIZE);
    assert!(offset_of!(Node, key) == offset_of!(NodeHeader, key));
    assert!(offset_of!(Node, reads) == offset_of!(NodeHeader, read_start));
    assert!(offset_of!(Node, writes) == offset_of!(NodeHeader, write_start));
    assert!(offset_of!(Node, root) == offset_of!(NodeHeader, root));
    assert!(offset_of!(Node, seen) == offset_of!(NodeHeader, seen));
};

impl Node {
    #[inline(always)]
    pub fn tag(&self) -> Provenance {
        Provenance(self.key.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_tag(&self, tag: Provenance) {
        self.key.store(tag.0, Relaxed);
    }

    #[inline(always)]
    pub fn root(&self) -> Id {
        Id(self.root.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_root(&self, root: Id) {
        self.root.store(root.0, Relaxed);
    }

    /// Whether the collector has found its tag.
    #[inline(always)]
    pub fn is_seen(&self) -> bool {
        self.seen.load(Relaxed) != 0
    }

    #[inline(always)]
    pub fn set_seen(&self, is_seen: bool) {
        self.seen.store(is_seen.into(), Relaxed);
    }

    /// Whether it has any of the flags.
    #[inline(always)]
    pub fn is(&self, flags: Flag) -> bool {
        self.flags.get().intersects(flags)
    }

    #[inline(always)]
    pub fn is_all(&self, flags: Flag) -> bool {
        self.flags.get().contains(flags)
    }

    /// Whether it may never write anywhere.
    #[inline(always)]
    pub fn is_frozen(&self) -> bool {
        !self.is(Flag::UNIQUE | Flag::CELLS)
    }

    #[inline(always)]
    pub fn is_shared_with_cells(&self) -> bool {
        self.flags.get() & (Flag::UNIQUE | Flag::CELLS) == Flag::CELLS
    }

    #[inline(always)]
    pub fn reference(&self) -> &Reference {
        // SAFETY: both sides of the union are plain integers in cells.
        unsafe { &self.tail.reference }
    }

    #[inline(always)]
    pub fn allocation(&self) -> &Allocation {
        // SAFETY: both sides of the union are plain integers in cells.
        unsafe { &self.tail.allocation }
    }

    /// The offsets that a reference was made for.
    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.reference().start.get() as usize..self.reference().end.get() as usize
    }

    #[inline(always)]
    pub fn cells(&self) -> Layout {
        self.reference().cells.get()
    }

    /// Whether a reference's retag had any of these flags of [`bsan_abi::RetagInfo`].
    pub fn was_made_as(&self, info: u64) -> bool {
        u64::from(self.reference().kind.get()) & info != 0
    }

    /// Whether it was made from a wildcard, so that its parent is only a guess.
    pub fn is_detached(&self) -> bool {
        !self.is(Flag::ROOT) && self.was_made_as(DETACHED)
    }

    pub fn detach(&self) {
        self.reference().kind.update(|kind| kind | DETACHED as u8);
    }

    /// The addresses of a root's allocation.
    #[inline(always)]
    pub fn bytes(&self) -> Range<usize> {
        let start = self.allocation().start.load(Relaxed);
        start..start.wrapping_add(self.allocation().size.load(Relaxed))
    }

    /// The bytes of a live allocation, if this is the root of one. It needs no lock, though another
    /// thread may be reusing the node.
    pub fn live_bytes(&self) -> Option<Range<usize>> {
        let tag = self.tag();
        fence(Acquire);
        let is_root = self.is(Flag::ROOT);
        fence(Acquire);
        let bytes = (is_root && !self.has_state(State::DEAD)).then(|| self.bytes());
        fence(Acquire);
        bytes.filter(|_| self.tag() == tag)
    }

    /// Whether a root's allocation has any of the states.
    #[inline(always)]
    pub fn has_state(&self, states: State) -> bool {
        self.allocation().state.get().intersects(states)
    }

    pub fn storage(&self) -> Storage {
        STORAGES[self.allocation().storage.get() as usize % STORAGES.len()]
    }

    pub fn align(&self) -> usize {
        self.allocation().align.get().checked_sub(1).map_or(0, |log| 1 << log)
    }
}

/// Addresses at which an access through a node would pass and change nothing. Inline code reads it
/// without the lock: a torn read can only skip an access, and that errs towards silence.
#[repr(C)]
pub struct Cache {
    start: AtomicUsize,
    end: AtomicUsize,
}

impl Cache {
    #[inline(always)]
    pub fn get(&self) -> Range<usize> {
        self.start.load(Relaxed)..self.end.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, range: Range<usize>) {
        self.start.store(range.start, Relaxed);
        self.end.store(range.end, Relaxed);
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.start.store(usize::MAX, Relaxed);
        self.end.store(0, Relaxed);
    }

    #[inline(always)]
    pub fn holds(&self, start: usize, size: usize) -> bool {
        let range = self.get();
        range.start <= start && start.saturating_add(size) <= range.end
    }

    /// Adds a range. If the two do not touch, the new one wins.
    #[inline(always)]
    pub fn add(&self, new: Range<usize>) {
        let old = self.get();
        let touches = old.start <= new.end && new.start <= old.end;
        self.set(if touches { old.start.min(new.start)..old.end.max(new.end) } else { new });
    }

    /// Keeps the larger side of a hole. Returns whether anything is left.
    #[inline(always)]
    pub fn exclude(&self, hole: &Range<usize>) -> bool {
        let old = self.get();
        if old.start >= hole.end || old.end <= hole.start {
            return old.start < old.end;
        }
        let (below, above) =
            (hole.start.saturating_sub(old.start), old.end.saturating_sub(hole.end));
        match (below, above) {
            (0, 0) => self.clear(),
            _ if below > above => self.end.store(hole.start, Relaxed),
            _ => self.start.store(hole.end, Relaxed),
        }
        below + above > 0
    }
}
