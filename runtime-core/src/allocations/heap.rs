//! The beginnings and ends of heap blocks.

use bsan_abi::Provenance;
use bsan_abi::entry::{Family, Request};

use super::blocks::{self, block_at};
use super::{hosted, lifetime};
use crate::borrows::{self, wildcards};
use crate::model::describe::describe_allocation;
use crate::store::{Id, Nursery, State, Tree, Verdict, fault};
use bsan_report::violation::{Place, Problem, Storage};

pub fn check_request(request: &Request) -> Verdict {
    let Request { size, align, family } = *request;
    let is_valid = align.is_power_of_two()
        && size != 0
        && size <= isize::MAX as usize - (align - 1).min(isize::MAX as usize);
    if is_valid || family != Family::Rust {
        Ok(())
    } else {
        fault(Problem::InvalidRequest { size, align })
    }
}

fn is_padded(storage: Storage) -> bool {
    matches!(storage, Storage::Heap(Family::Malloc | Family::Unchecked))
}

#[cold]
#[inline(never)]
fn note_for_host(tree: &Tree) {
    match describe_allocation(tree) {
        block if block.ended.is_some() => hosted::BLOCKS.lock().end(block),
        block if is_padded(block.storage) => hosted::BLOCKS.lock().begin(block),
        block => hosted::BLOCKS.lock().forget_under(&block),
    }
}

#[inline(always)]
pub fn begin(nursery: &mut Nursery, address: usize, request: &Request, place: Place) -> Provenance {
    let storage = Storage::Heap(request.family);
    let outer = block_at(address).map(Id::of).filter(|outer| outer.storage() != storage);
    let root =
        lifetime::begin(nursery, address..address + request.size, storage, request.align, place);
    blocks::list(root, outer);
    if hosted::is_on() {
        note_for_host(&Tree::lock(root));
    }
    root.tag()
}

/// Whether the block may be given to this allocator through this pointer. None is a wildcard.
#[inline(always)]
pub fn check_free(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Option<Id>,
    address: usize,
    request: &Request,
) -> Verdict {
    if tree.has(State::DEAD) {
        return fault(Problem::Dangling);
    }
    let Storage::Heap(family) = tree.root.storage() else { return fault(Problem::InvalidFree) };
    if address != tree.start() {
        return fault(Problem::InvalidFree);
    }
    let is_laid_out = |align| {
        request.align == 0 || align == 0 || (request.size, request.align) == (tree.size(), align)
    };
    if family != Family::Unchecked && (family != request.family || !is_laid_out(tree.root.align()))
    {
        return fault(Problem::mismatched_free(request));
    }
    match via {
        Some(via) => borrows::check_free(tree, nursery, via),
        None => wildcards::check_free(tree, nursery),
    }
}

#[inline(always)]
pub fn end(tree: &Tree, nursery: &mut Nursery, place: Place, is_reallocated: bool) {
    blocks::unlist(tree.root);
    lifetime::end(tree, nursery, place);
    if is_reallocated {
        tree.state().insert(State::REALLOCATED);
    }
    if hosted::is_on() && is_padded(tree.root.storage()) {
        note_for_host(tree);
    }
}
