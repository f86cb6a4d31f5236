//! The word that travels beside each pointer, and the part of a node that inline code reads.

use core::ops::Range;
use core::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

/// Nodes, indexed by the low half of a provenance word. The start fits an x86 displacement.
pub const NODES: Range<usize> = 0x7fe0_0000..0x7fe0_0000 + (1 << 32) * NODE_SCALE;
/// The low half of a provenance word counts units of this many bytes.
pub const NODE_SCALE: usize = 8;
pub const NODE_SIZE: usize = 128;

/// Names a node: the low half locates it, and the high half is the generation of that location.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Provenance(pub u64);

impl Provenance {
    /// The distance between the words of neighbouring nodes.
    pub const STRIDE: u32 = (NODE_SIZE / NODE_SCALE) as u32;

    /// The pointer came from somewhere that is not checked. It is never reported.
    pub const UNKNOWN: Self = Self(0);
    /// The pointer is known to have no provenance, so it may access nothing.
    pub const NONE: Self = Self(Self::STRIDE as u64);
    /// The pointer was cast from an integer, and may stand for any exposed one.
    pub const WILDCARD: Self = Self(2 * Self::STRIDE as u64);
    /// The words above, whose headers the wrapper sets up. All of them count as seen.
    pub const RESERVED: [Self; 3] = [Self::UNKNOWN, Self::NONE, Self::WILDCARD];
    /// Rust wrote the pointer's bytes as an integer. Only memory that no cast could reach is barred
    /// to it. It locates the header of [`Self::UNKNOWN`], and is treated alike wherever it is not named.
    pub const STRIPPED: Self = Self(1 << 32);

    /// The low half of the first word that is not reserved.
    pub const FIRST_NODE: u32 = Self::RESERVED.len() as u32 * Self::STRIDE;

    /// Stands for the word of a stack slot that has no node, as the place that a pointer is stored in.
    pub const OWN_PLACE: Self = Self(Self::FIRST_NODE as u64);

    pub const fn names_node(self) -> bool {
        self.0 as u32 >= Self::FIRST_NODE
    }

    /// The address of the [`NodeHeader`] that this word locates.
    pub const fn header(self) -> usize {
        NODES.start + self.0 as u32 as usize * NODE_SCALE
    }
}

/// An access needs no call if the key equals the pointer's word and the bytes lie in the cached
/// range. The ranges of [`Provenance::UNKNOWN`] hold every address past the null page.
#[repr(C)]
#[derive(Debug, Default)]
pub struct NodeHeader {
    pub key: AtomicU64,
    pub read_start: AtomicUsize,
    pub read_end: AtomicUsize,
    pub write_start: AtomicUsize,
    pub write_end: AtomicUsize,
    /// The collector's mark. Whoever stores the word in shadow memory outside the current thread's
    /// stack sets it to 1 afterwards.
    pub seen: AtomicU8,
    /// The same for all the nodes of one allocation. Zero for the reserved words.
    pub root: AtomicU32,
}
