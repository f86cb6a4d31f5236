//! The table that finds a heap block by its address.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bsan_abi::Provenance;
use bsan_abi::memory::block_of;
use bsan_report::violation::Storage;

use crate::store::{Flag, Id, State};

fn listing(address: usize) -> &'static AtomicU32 {
    // SAFETY: the table is mapped before the core starts, and has an entry for every address.
    unsafe { &*std::ptr::with_exposed_provenance(block_of(address)) }
}

pub fn is_listed(root: Id) -> bool {
    listing(root.bytes().start).load(Relaxed) == root.0
}

/// A listing may be stale, so this is checked on every use.
fn is_block_at(root: Id, address: usize) -> bool {
    root.is(Flag::ROOT)
        && !root.has_state(State::DEAD)
        && matches!(root.storage(), Storage::Heap(_))
        && root.bytes().start == address
}

/// The innermost live block that starts at an address.
pub fn block_at(address: usize) -> Option<Provenance> {
    let root = Id(listing(address).load(Acquire)).some()?;
    let tag = root.tag();
    is_block_at(root, address).then_some(tag)
}

/// `outer` is the block that starts at the same address, if the new one was taken from it.
#[inline(always)]
pub fn list(root: Id, outer: Option<Id>) {
    root.parent.set(outer.unwrap_or(Id::NONE));
    listing(root.bytes().start).store(root.0, Release);
}

#[inline(always)]
pub fn unlist(root: Id) {
    if is_listed(root) {
        let address = root.bytes().start;
        let outer = root.parent.get().some().filter(|&outer| is_block_at(outer, address));
        listing(address).store(outer.unwrap_or(Id::NONE).0, Release);
    }
}
