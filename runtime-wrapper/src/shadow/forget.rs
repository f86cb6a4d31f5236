//! Forgetting the provenance that unchecked code may have overwritten.

use core::sync::atomic::Ordering::Relaxed;

use bsan_abi::{Provenance, entry};

use super::{cards, clear, slots};
use crate::system::{PAGE, WORD};

/// How much unchecked code is taken to have written behind a pointer into an unknown allocation.
const UNKNOWN_EXTENT: usize = 128;
/// How many stored pointers in a row unchecked code is taken to have followed.
const REACH: u32 = 3;

#[unsafe(no_mangle)]
pub extern "C" fn __bsan_forget(address: usize, provenance: Provenance) {
    if address < PAGE {
        return;
    }
    if Provenance::RESERVED.contains(&provenance) {
        clear(address, UNKNOWN_EXTENT);
    }
    forget_allocation(address, provenance, REACH);
}

/// A pointer is erased as it is followed, so each store pays for at most one visit.
fn forget_allocation(address: usize, provenance: Provenance, reach: u32) {
    // SAFETY: the core accepts any address with any word.
    let extent = unsafe { entry::__bsan_escape(address, provenance) };
    let (start, end) = (extent.start / WORD * WORD, extent.start + extent.size);
    if reach != 0 && extent.size != 0 {
        for pages in cards::chunks(start / PAGE * PAGE..end.next_multiple_of(PAGE)) {
            cards::for_each_set(pages, |page, _| {
                let (start, end) = (start.max(page), end.min(page + PAGE));
                for slot in slots(start, (end - start).div_ceil(WORD)) {
                    let stored = slot.provenance();
                    if !Provenance::RESERVED.contains(&stored) {
                        slot.erase();
                        forget_allocation(slot.value.load(Relaxed), stored, reach - 1);
                    }
                }
            });
        }
    }
    clear(extent.start, extent.size);
}
