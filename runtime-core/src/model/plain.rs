//! The *plain* bytes of a node: those at which it began as Reserved or Frozen.

use std::ops::Range;

use crate::store::history::{Bytes, LEAF};
use crate::store::ranges::{contains, overlap};
use crate::store::{Flag, Id};

#[inline(always)]
pub fn is_plain_in(node: Id, bytes: Range<usize>) -> bool {
    #[inline(never)]
    fn search(node: Id, bytes: Range<usize>) -> bool {
        node.cells().plain_parts(node.range(), bytes).next().is_some()
    }
    if !node.is(Flag::CELLS) {
        return !bytes.is_empty();
    }
    let (own, bytes) = (node.range(), overlap(&node.range(), &bytes));
    match bytes.len() {
        0 => false,
        size @ ..=LEAF => {
            (node.cells().cell_mask(bytes.start - own.start).trailing_ones() as usize) < size
        }
        _ => search(node, bytes),
    }
}

/// Likewise, for the bytes of one entry.
#[inline(always)]
pub fn is_plain_at(node: Id, bytes: &Bytes) -> bool {
    match *bytes {
        Bytes::Mask { base, mask } => !node.is(Flag::CELLS) || plain_mask(node, base) & mask != 0,
        Bytes::Range(ref range) => is_plain_in(node, range.clone()),
    }
}

#[inline(always)]
fn plain_mask(node_with_cells: Id, base: usize) -> u64 {
    node_with_cells.cells().plain_mask(node_with_cells.range(), base)
}

/// The shared references on a node's path, as far up as one may be plain at some of the bytes.
#[inline(always)]
pub fn shared_ancestors(via: Id, bytes: &Range<usize>) -> impl Iterator<Item = Id> {
    let may_be_under_plain = |node: &Id| {
        let is_in_range = || contains(&node.range(), bytes);
        !(node.is(Flag::WRITABLE_PATH) || node.is(Flag::WRITABLE_RANGE) && is_in_range())
    };
    std::iter::successors(Some(via), |node| Some(node.parent.get()))
        .take_while(may_be_under_plain)
        .filter(|node| !node.is(Flag::UNIQUE))
}
