//! What becomes of stored pointers when unchecked code or the kernel sees them.

use core::sync::atomic::Ordering::Relaxed;

use bsan_abi::{Provenance, Thread, entry};

use super::clear::any_provenance;
use super::{Slot, cards, clear, slots};
use crate::system::{PAGE, USER_SPACE_END, WORD};

/// How much unchecked code is taken to have written behind a pointer into an unknown allocation.
const UNKNOWN_EXTENT: usize = 128;
/// How many stored pointers in a row unchecked code is taken to have followed.
const REACH: u32 = 3;

#[unsafe(no_mangle)]
pub extern "C" fn __bsan_forget(address: usize, provenance: Provenance) {
    // SAFETY: the core accepts any address.
    unsafe { entry::__bsan_given_to(Thread::current().callee.get()) };
    if address >= PAGE && !forget_allocation(address, provenance, REACH) && !provenance.names_node()
    {
        clear(address, UNKNOWN_EXTENT);
    }
}

/// The runtime calls the program's allocator too, and keeps nothing of what that returns.
#[unsafe(no_mangle)]
extern "C" fn __bsan_forget_result(address: usize, provenance: Provenance) {
    if provenance.names_node() && !Thread::current().in_rust_allocator.get() {
        forget_allocation(address, provenance, REACH);
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_forget_copied(address: usize, size: usize) {
    for_each_pointer(address, size, |slot, stored| {
        forget_allocation(slot.value.load(Relaxed), stored, REACH);
    });
}

/// Returns whether the pointer leads to a known, writable allocation. A stored pointer is erased as
/// it is followed, so each store pays for at most one visit.
fn forget_allocation(address: usize, provenance: Provenance, reach: u32) -> bool {
    // SAFETY: the core accepts any address with any word.
    let extent = unsafe { entry::__bsan_escape(address, provenance) };
    if reach != 0 {
        for_each_pointer(extent.start, extent.size, |slot, stored| {
            slot.erase();
            forget_allocation(slot.value.load(Relaxed), stored, reach - 1);
        });
    } else {
        // The core could no longer find its way to these, when it asks what unchecked code can reach.
        for_each_pointer(extent.start, extent.size, |_, stored| {
            // SAFETY: the core accepts any address with any words.
            unsafe { entry::__bsan_publish(stored, extent.start, Provenance::UNKNOWN) }
        });
    }
    clear(extent.start, extent.size);
    extent.size != 0
}

/// Exposes the pointers stored in bytes that leave the program, and may come back as integers.
pub fn expose_stored(address: usize, size: usize) {
    for_each_pointer(address, size, |slot, stored| {
        // SAFETY: the core accepts any address with any word.
        unsafe { entry::__bsan_expose(slot.value.load(Relaxed), stored) }
    });
}

pub(super) fn for_each_pointer(address: usize, size: usize, visit: impl Fn(&Slot, Provenance)) {
    let end = address.checked_add(size).filter(|&end| size != 0 && end <= USER_SPACE_END);
    let Some(end) = end else { return };
    let start = address / WORD * WORD;
    for pages in cards::chunks(start / PAGE * PAGE..end.next_multiple_of(PAGE)) {
        cards::for_each_set(pages, |page, _| {
            let (start, end) = (start.max(page), end.min(page + PAGE));
            let groups = slots(start, (end - start).div_ceil(WORD)).chunks(8);
            for slot in groups.filter(|group| any_provenance(group)).flatten() {
                let stored = slot.provenance();
                if stored.names_node() {
                    visit(slot, stored);
                }
            }
        });
    }
}
