//! The layout of a node. An allocation is the root node of its own tree.
//!
//! Nodes sit in a table that is never unmapped, and every bit pattern is a valid node, so a stale
//! [`Id`] is never unsound. Fields other than the atomic ones belong to whoever holds the lock of
//! the node's root.

use std::cell::Cell;
use std::mem::{ManuallyDrop, offset_of};
use std::ops::{Deref, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use bsan_abi::memory::NODE_SIZE;
use bsan_abi::{NodeHeader, Provenance};

use crate::lock::RawLock;
use bsan_report::violation::Place;

/// The low half of a node's provenance word.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Id(pub u32);

impl Id {
    pub const NONE: Id = Id(0);

    #[inline(always)]
    pub fn of(word: Provenance) -> Id {
        Id(word.0 as u32)
    }

    #[inline(always)]
    pub fn prefetch(self) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let node = std::ptr::from_ref::<Node>(&self).cast::<i8>();
        for line in [node, node.wrapping_add(NODE_SIZE / 2)] {
            // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
        }
    }

    #[inline(always)]
    pub fn some(self) -> Option<Id> {
        (self != Id::NONE).then_some(self)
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

/// Bits of [`Node::flags`].
pub mod flag {
    pub const ROOT: u16 = 1 << 0;
    /// A mutable reference, a box or a root.
    pub const UNIQUE: u16 = 1 << 1;
    pub const BOX: u16 = 1 << 2;
    pub const IN_PLACE: u16 = 1 << 3;
    /// Some bytes begin as Cell or ReservedIM: all those outside its range, and those of its layout.
    pub const CELLS: u16 = 1 << 4;
    pub const ARGUMENT: u16 = 1 << 5;
    pub const PROTECTED: u16 = 1 << 6;
    /// It descends from every protector that was live at its birth.
    pub const UNDER_ALL: u16 = 1 << 7;
    /// For a protector: its range lies inside that of every older one.
    pub const NESTED: u16 = 1 << 8;
    /// Neither it nor an ancestor is a shared reference.
    pub const WRITABLE_PATH: u16 = 1 << 9;
    pub const EXPOSED: u16 = 1 << 10;
    /// It has not been through a collection.
    pub const YOUNG: u16 = 1 << 11;
    /// It is in its root's list of nodes with caches.
    pub const CACHED: u16 = 1 << 12;
    /// It is in use. A free node has no flags.
    pub const USED: u16 = 1 << 13;
    /// It was made from a wildcard, so its parent is only a guess.
    pub const DETACHED: u16 = 1 << 14;
    /// For a root: a collection found no pointer with its word, so there will never be one.
    pub const UNNAMED: u16 = 1 << 15;
    /// For a root, which is never a protector: threads may remember operations that change nothing.
    pub const STEADY: u16 = NESTED;
    /// For a shared reference with cells: repeating the read of its birth would pass and change nothing.
    /// It is one of the node's caches.
    pub const INTACT: u16 = UNNAMED;
}

#[repr(C, align(64))]
pub struct Node {
    key: AtomicU64,
    pub reads: Cache,
    pub writes: Cache,
    pub seen: AtomicU8,
    pub lock: RawLock,
    pub flags: Flags,
    root: AtomicU32,
    /// For a root: the heap block that starts at the same address and contains this one.
    pub parent: Cell<Id>,
    /// Orders the nodes of an allocation by birth. The root's is zero.
    pub serial: Cell<u32>,
    /// The next older node of the allocation (for a root, the newest), or the next free node.
    pub older: Cell<Id>,
    /// The next node with a cache. The root heads that list.
    pub next_cached: Cell<Id>,
    pub made: Cell<Place>,
    /// The allocation's clock at the node's birth. For a root, the clock itself.
    pub epoch: Cell<u64>,
    /// More bytes that it may write in peace, in the leaf where [`Self::writes`] starts. A struct's
    /// fields are written in turn, and one range would hold only one of them.
    pub more_writes: AtomicU64,
    tail: Tail,
}

#[repr(C)]
union Tail {
    reference: ManuallyDrop<Reference>,
    allocation: ManuallyDrop<Allocation>,
}

pub struct Reference {
    pub start: Cell<u32>,
    pub end: Cell<u32>,
    pub valid: Cell<Valid>,
    pub cells: Cell<crate::cells::Layout>,
    /// The collector's note of what the node's descendants need from it.
    pub vote: Cell<u8>,
    pub older_protector: Cell<Id>,
    /// The address of its `Exceptions`, or zero.
    pub exceptions: Cell<usize>,
}

pub struct Allocation {
    pub start: AtomicUsize,
    pub size: AtomicUsize,
    /// The address of its [`crate::tree::History`], or zero. Once it is dead, the place of its end.
    pub history_or_end: Cell<usize>,
    pub newest_protector: Cell<Id>,
    /// The serial of the newest node that lacks [`flag::UNDER_ALL`].
    pub newest_stranger: Cell<u32>,
    /// The nursery that its young nodes belong to.
    pub nursery: Cell<u32>,
    pub state: Flags,
    pub storage: Cell<u8>,
    /// The logarithm of its alignment, plus one. Zero if that is not known.
    pub align: Cell<u8>,
}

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
    pub fn word(&self) -> Provenance {
        Provenance(self.key.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_word(&self, word: Provenance) {
        self.key.store(word.0, Relaxed);
    }

    #[inline(always)]
    pub fn root(&self) -> Id {
        Id(self.root.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_root(&self, root: Id) {
        self.root.store(root.0, Relaxed);
    }

    #[inline(always)]
    pub fn is(&self, flags: u16) -> bool {
        self.flags.has(flags)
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

    #[inline(always)]
    pub fn vote(&self) -> &Cell<u8> {
        &self.reference().vote
    }

    /// The offsets that a reference was made for.
    #[inline(always)]
    pub fn range(&self) -> Range<usize> {
        self.reference().start.get() as usize..self.reference().end.get() as usize
    }
}

/// Written only under the lock, but read without it.
#[repr(transparent)]
pub struct Flags(AtomicU16);

impl Flags {
    #[inline(always)]
    pub fn get(&self) -> u16 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn set(&self, flags: u16) {
        self.0.store(flags, Relaxed);
    }

    /// Whether any of them is set.
    #[inline(always)]
    pub fn has(&self, flags: u16) -> bool {
        self.get() & flags != 0
    }

    #[inline(always)]
    pub fn insert(&self, flags: u16) {
        self.set(self.get() | flags);
    }

    #[inline(always)]
    pub fn remove(&self, flags: u16) {
        self.set(self.get() & !flags);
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
