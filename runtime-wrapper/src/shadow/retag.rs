//! Retags of pointers in memory.

use core::sync::atomic::Ordering::Relaxed;

use bsan_abi::{CellLayout, Provenance, RetagInfo, Site, Thread, entry};

use super::{note_stored, slot};

/// # Safety
/// A pointer must be stored at the address, and the rest be as for [`entry::__bsan_retag`].
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_retag_stored(
    address: usize,
    site: *const Site,
    info: RetagInfo,
    frame: usize,
    size: usize,
    cells: *const CellLayout,
) {
    // SAFETY: the caller's promise.
    let value = unsafe { (address as *const usize).read_unaligned() };
    let is_believed = slot(address).value.load(Relaxed) == value;
    let parent = if is_believed { slot(address).provenance() } else { Provenance::UNKNOWN };
    // SAFETY: the caller's promise.
    let word = unsafe { entry::__bsan_retag(value, size, parent, site, info, frame, cells) };
    if word != parent {
        slot(address).set(value, word);
        if !Thread::current().is_on_stack(address) {
            note_stored(address, word);
        }
    }
}
