//! Pointers that are stored in memory which is no allocation, such as a mapping or a library's own.
//!
//! Unchecked code may find them there. And if the page is shared, with a file, another process or
//! another address, anything may change it behind the shadow, so it gets none.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use bsan_abi::{Provenance, entry};

use super::forget::for_each_pointer;
use super::{cards, clear, copy, holds_provenance, marks, note_stored, slot};
use crate::system::{PAGE, WORD, system_call};

#[unsafe(no_mangle)]
extern "C" fn __bsan_stored(address: usize, provenance: Provenance, place: Provenance) {
    if !place.names_node() {
        publish(provenance, address, place);
        if is_shared(address) {
            return slot(address).erase();
        }
    }
    note_stored(address, provenance);
}

/// [`super::store`], for an address whose provenance is `place`.
pub fn store_through(address: usize, value: usize, provenance: Provenance, place: Provenance) {
    marks::erase(address, WORD);
    if provenance == Provenance::UNKNOWN {
        return clear(address, 1);
    }
    slot(address).set(value, provenance);
    __bsan_stored(address, provenance, place);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_copy(to: usize, from: usize, size: usize, place: Provenance) {
    // SAFETY: checked code has just written these bytes.
    unsafe { copy_through(to, from, size, place) }
}

/// [`copy`], for a destination whose provenance is `place`.
///
/// # Safety
/// As for [`copy`].
#[inline(always)]
pub unsafe fn copy_through(to: usize, from: usize, size: usize, place: Provenance) {
    #[inline(never)]
    fn may_keep(to: usize, from: usize, size: usize, place: Provenance) -> bool {
        holds_provenance(from, size) && {
            for_each_pointer(from, size, |_, stored| publish(stored, to, place));
            !(to / PAGE * PAGE..to + size).step_by(PAGE).any(is_shared)
        }
    }
    if place.names_node() || (size != 0 && may_keep(to, from, size, place)) {
        // SAFETY: the caller's promise.
        unsafe { copy(to, from, size) }
    } else {
        clear(to, size);
    }
}

fn publish(provenance: Provenance, address: usize, place: Provenance) {
    if provenance.names_node() {
        // SAFETY: the core accepts any address with any words.
        unsafe { entry::__bsan_publish(provenance, address, place) };
    }
}

/// The kernel is asked, since the mapping may be anyone's doing. A page's card says that it is not.
#[inline(always)]
fn is_shared(address: usize) -> bool {
    !cards::is_set(address) && is_shared_page(address / PAGE * PAGE)
}

/// An entry that is out of date only costs provenance.
static SHARED_PAGES: [AtomicUsize; 1 << 16] = [const { AtomicUsize::new(0) }; _];
static HAS_SHARED_PAGES: AtomicBool = AtomicBool::new(false);

fn recent_entry(page: usize) -> &'static AtomicUsize {
    &SHARED_PAGES[page / PAGE % SHARED_PAGES.len()]
}

/// These pages are no longer what they were.
pub fn forget_shared(start: usize, size: usize) {
    if !HAS_SHARED_PAGES.load(Relaxed) {
        return;
    }
    for page in (start / PAGE * PAGE..start + size).step_by(PAGE).take(SHARED_PAGES.len()) {
        if recent_entry(page).load(Relaxed).wrapping_sub(start) < size {
            recent_entry(page).store(0, Relaxed);
        }
    }
}

/// `mremap` with an old size of zero maps a shared page once more, and refuses any other.
#[cold]
fn is_shared_page(page: usize) -> bool {
    if recent_entry(page).load(Relaxed) == page {
        return true;
    }
    // SAFETY: this leaves the page as it is, and only the new mapping is removed.
    unsafe {
        let arguments = [page, 0, PAGE, libc::MREMAP_MAYMOVE as usize, 0, 0];
        match system_call(libc::SYS_mremap, arguments) {
            failure if failure == -libc::EINVAL as isize => return false,
            ..0 => {}
            twin => _ = system_call(libc::SYS_munmap, [twin as usize, PAGE, 0, 0, 0, 0]),
        }
    }
    HAS_SHARED_PAGES.store(true, Relaxed);
    recent_entry(page).store(page, Relaxed);
    true
}
