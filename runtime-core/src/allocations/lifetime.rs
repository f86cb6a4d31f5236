//! The beginning and the end of any allocation.

use std::ops::Range;

use bsan_abi::Provenance;
use bsan_report::violation::{Place, Storage};

use super::{declared, watch, wildcard};
use crate::borrows;
use crate::store::{Id, Nursery, State, Tree, tree};

#[inline(always)]
pub fn begin(
    nursery: &mut Nursery,
    bytes: Range<usize>,
    storage: Storage,
    align: usize,
    made: Place,
) -> Id {
    let root = tree::new_root(nursery, bytes, storage, align, made);
    if watch::is_on() {
        watch::began(nursery, root);
    }
    root
}

#[inline(always)]
pub fn end(tree: &Tree, nursery: &mut Nursery, place: Place) {
    #[inline(never)]
    fn tell_others(tree: &Tree, nursery: &mut Nursery, place: Place) {
        if tree.has(State::HAS_PARTS) {
            for part in declared::take_parts(tree, nursery, place) {
                end_by_tag(nursery, part.root, place);
            }
        }
        if tree.has(State::WATCHED) {
            watch::ending(tree, nursery, place);
        }
        if tree.has(State::EXPOSED) {
            wildcard::forget(tree, place);
        }
    }
    if tree.has(State::EXPOSED | State::HAS_PARTS | State::WATCHED) {
        tell_others(tree, nursery, place);
    }
    borrows::end(tree, nursery, place);
}

/// Does nothing if it has ended already.
#[inline(never)]
pub fn end_by_tag(nursery: &mut Nursery, root: Provenance, place: Place) {
    if let Some((tree, _)) = Tree::of_live(root) {
        end(&tree, nursery, place);
    }
}
