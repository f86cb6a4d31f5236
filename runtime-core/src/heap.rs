//! Heap blocks, and the table that finds one by its address.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bsan_abi::Provenance;
use bsan_abi::entry::{Family, Request};
use bsan_abi::memory::block_of;

use crate::hosted;
use crate::local::Local;
use crate::node::{Id, flag};
use crate::tree::{self, Tree, Verdict, fault, state};
use bsan_report::violation::{Place, Problem, Storage};

fn listing(address: usize) -> &'static AtomicU32 {
    // SAFETY: the table is mapped before the core starts, and has an entry for every address.
    unsafe { &*std::ptr::with_exposed_provenance(block_of(address)) }
}

pub fn is_listed(root: Id) -> bool {
    listing(root.bytes().start).load(Relaxed) == root.0
}

/// A listing may be stale, so this is checked on every use.
fn is_block_at(root: Id, address: usize) -> bool {
    root.is(flag::ROOT)
        && !root.has_state(state::DEAD)
        && matches!(root.storage(), Storage::Heap(_))
        && root.bytes().start == address
}

/// The innermost live block that starts at an address.
pub fn block_at(address: usize) -> Option<Provenance> {
    let root = Id(listing(address).load(Acquire)).some()?;
    let word = root.word();
    is_block_at(root, address).then_some(word)
}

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
    match tree.describe_allocation() {
        block if block.ended.is_some() => hosted::BLOCKS.lock().end(block),
        block if is_padded(block.storage) => hosted::BLOCKS.lock().begin(block),
        block => hosted::BLOCKS.lock().forget_under(&block),
    }
}

pub fn begin(local: &mut Local, address: usize, request: &Request, place: Place) -> Provenance {
    let storage = Storage::Heap(request.family);
    let outer = block_at(address).map(Id::of).filter(|outer| outer.storage() != storage);
    let root = tree::begin(local, address..address + request.size, storage, request.align, place);
    root.parent.set(outer.unwrap_or(Id::NONE));
    listing(address).store(root.0, Release);
    if hosted::is_on() {
        note_for_host(&Tree::lock(root));
    }
    root.word()
}

/// Whether the block may be given to this allocator through this pointer. None is a wildcard.
pub fn check_free(
    tree: &Tree,
    local: &mut Local,
    via: Option<Id>,
    address: usize,
    request: &Request,
) -> Verdict {
    if tree.state().has(state::DEAD) {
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
        Some(via) => tree.check_free(local, via),
        None => tree.check_free_wildcard(local),
    }
}

pub fn end(tree: &Tree, local: &mut Local, place: Place, is_reallocated: bool) {
    let address = tree.start();
    if is_listed(tree.root) {
        let outer = tree.root.parent.get().some().filter(|&outer| is_block_at(outer, address));
        listing(address).store(outer.unwrap_or(Id::NONE).0, Release);
    }
    crate::end_allocation(tree, local, place);
    if is_reallocated {
        tree.note_reallocated();
    }
    if hosted::is_on() && is_padded(tree.root.storage()) {
        note_for_host(tree);
    }
}
