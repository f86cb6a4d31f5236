//! The address map. The wrapper reserves these regions at start-up; pages appear when touched.

use core::ops::Range;

use crate::Provenance;
pub use crate::provenance::{NODE_SCALE, NODE_SIZE, NODES};

/// Addresses below this are never valid, whatever a pointer's provenance.
pub const NULL_PAGE_END: usize = 4096;

/// A byte in the unused part of a reserved node. A module that defines Rust's global allocator sets it.
pub const OWN_ALLOCATOR: usize = Provenance::NONE.header() + size_of::<crate::NodeHeader>();

/// Program addresses that differ only above these bits share their metadata. A shadow slot is
/// believed only if it holds the loaded value, so such a clash can only lose provenance.
pub const ADDRESS_MASK: usize = (1 << 44) - 1;

/// One byte per page of program memory: zero if the page's shadow is known to be empty.
pub const CARDS: Range<usize> = 1 << 36..(1 << 36) + ((ADDRESS_MASK + 1) >> CARD_SHIFT);
pub const CARD_SHIFT: usize = 12;

/// One `u64` per node, where the core notes that unchecked code may have found its word in memory.
pub const PUBLISHED: Range<usize> = 1 << 37..(1 << 37) + (NODES.end - NODES.start) / NODE_SIZE * 8;

/// One `u32` per 16 bytes of program memory, where the core notes the heap block that starts there.
pub const BLOCKS: Range<usize> = 0x4000_0000_0000..0x4000_0000_0000 + (ADDRESS_MASK + 1) / 4;

/// One [`ShadowSlot`] per aligned word of program memory, and room for overruns.
pub const SHADOW: Range<usize> =
    0x1fff_ffe0_0000..0x1fff_ffe0_0000 + (ADDRESS_MASK + 1 + MAX_SHADOW_REACH) * 2;
/// Inline code may find the shadow of bytes from that of an address which lies this far before them.
pub const MAX_SHADOW_REACH: usize = 512 << 10;

pub const REGIONS: [Range<usize>; 5] = [NODES, CARDS, PUBLISHED, SHADOW, BLOCKS];

const _: () = assert!(NODES.end <= CARDS.start && CARDS.end <= PUBLISHED.start);
const _: () = assert!(PUBLISHED.end <= SHADOW.start && SHADOW.end <= BLOCKS.start);

/// The provenance of the pointer that starts in one word of program memory, aligned or not.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ShadowSlot {
    /// The pointer as it was stored. If memory holds anything else, its provenance is unknown.
    pub value: usize,
    pub provenance: Provenance,
}

/// The address of the [`ShadowSlot`] for `address`.
pub const fn shadow_of(address: usize) -> usize {
    SHADOW.start + (address & ADDRESS_MASK & !7) * 2
}

/// The address of the card for `address`.
pub const fn card_of(address: usize) -> usize {
    CARDS.start + ((address & ADDRESS_MASK) >> CARD_SHIFT)
}

/// The address of the block entry for `address`.
pub const fn block_of(address: usize) -> usize {
    BLOCKS.start + ((address & ADDRESS_MASK) >> 4) * 4
}
