//! The flags of a node, and those of an allocation.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32};

bitflags::bitflags! {
    /// A free node has none.
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct Flag: u16 {
        const USED = 1 << 0;
        const ROOT = 1 << 1;
        /// A mutable reference, a box or a root.
        const UNIQUE = 1 << 2;
        /// Some bytes begin as Cell or ReservedIM: all those outside its range, and those of its layout.
        const CELLS = 1 << 3;
        const PROTECTED = 1 << 4;
        /// It descends from every protector that was live at its birth.
        const UNDER_ALL = 1 << 5;
        /// For a protector: its range lies inside that of every older one.
        const NESTED = 1 << 6;
        /// For a protector: a node that lacks `UNDER_ALL` is younger than it. The flag is passed on to
        /// the older protectors as each ends.
        const FOREIGN_BIRTHS = 1 << 7;
        /// Neither it nor an ancestor is a shared reference.
        const WRITABLE_PATH = 1 << 8;
        /// Each shared reference on its path is Cell throughout its range.
        const WRITABLE_RANGE = 1 << 9;
        const EXPOSED = 1 << 10;
        /// Something has been written through it or a descendant.
        const WROTE = 1 << 11;
        const EXCEPTIONS = 1 << 12;
        /// It has not been through a collection.
        const YOUNG = 1 << 13;
        /// It is in its root's list of nodes with caches.
        const CACHED = 1 << 14;
        /// For a shared reference with cells: repeating the read of its birth would pass and change
        /// nothing. It is one of the node's caches.
        const INTACT = 1 << 15;
    }

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct State: u32 {
        const DEAD = 1 << 0;
        /// Only its bounds and lifetime are checked, and it gets no more nodes.
        const SILENT = 1 << 1;
        /// Its permissions are in a table, not in the last-write form.
        const EXPLICIT = 1 << 2;
        const READ_ONLY = 1 << 3;
        /// Some node may have a cached write range.
        const WRITE_CACHED = 1 << 4;
        /// Some live protector may be conflicted.
        const CONFLICTED = 1 << 5;
        /// Threads may remember operations that change nothing.
        const QUIESCENT = 1 << 6;
        /// A collection found no pointer with the root's tag, so there will never be one.
        const UNNAMED = 1 << 7;
        /// Its tag is kept where the collector does not look.
        const PERMANENT = 1 << 8;
        /// Unchecked code has had a pointer to it.
        const ESCAPED = 1 << 9;
        /// One of its nodes has been exposed.
        const EXPOSED = 1 << 10;
        /// Its exposed nodes are no longer known.
        const LOOSE = 1 << 11;
        /// Some node is disabled by an exception.
        const HAS_DISABLED = 1 << 12;
        /// Some node began as ReservedIM.
        const RESERVED_IM = 1 << 13;
        /// A call has left some of its bytes uninitialised.
        const POISONED = 1 << 14;
        /// The program has declared blocks or borrows in it.
        const HAS_PARTS = 1 << 15;
        /// Its caches are kept empty, so that the tools for tracing see every operation.
        const WATCHED = 1 << 16;
        /// Its caches are held against the model after every operation.
        const VERIFIED = 1 << 17;
        /// It ended by being reallocated.
        const REALLOCATED = 1 << 18;
    }
}

impl Flag {
    /// Taken out of its tree, for its nursery to reuse. A node with no flags may be one that another
    /// thread is in the middle of freeing.
    pub const SWEPT: Flag = Flag::YOUNG;
}

impl State {
    /// With any of these, some pointer that is not known may have been exposed.
    pub const UNCHECKED_WILDCARDS: State = State::LOOSE.union(State::ESCAPED).union(State::SILENT);
    pub const OBSERVED: State = State::WATCHED.union(State::VERIFIED);
}

macro_rules! shared_flags {
    ($name:ident, $flags:ident, $atomic:ident) => {
        /// Written only under the allocation's lock, but read without it.
        #[repr(transparent)]
        pub struct $name($atomic);

        impl $name {
            #[inline(always)]
            pub fn get(&self) -> $flags {
                $flags::from_bits_retain(self.0.load(Relaxed))
            }

            #[inline(always)]
            pub fn set(&self, flags: $flags) {
                self.0.store(flags.bits(), Relaxed);
            }

            #[inline(always)]
            pub fn insert(&self, flags: $flags) {
                self.set(self.get() | flags);
            }

            #[inline(always)]
            pub fn remove(&self, flags: $flags) {
                self.set(self.get().difference(flags));
            }

            /// Whoever acquires these flags sees all that was written before.
            #[inline(always)]
            pub fn publish(&self, flags: $flags) {
                self.0.store(flags.bits(), Release);
            }
        }
    };
}

shared_flags!(Flags, Flag, AtomicU16);
shared_flags!(States, State, AtomicU32);

impl States {
    #[inline(always)]
    pub fn acquire(&self) -> State {
        State::from_bits_retain(self.0.load(Acquire))
    }
}
