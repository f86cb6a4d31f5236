//! Memory mappings. They are not allocations, so pointers into them have unknown provenance, but
//! the pointers stored in a private one keep theirs.

use bsan_abi::entry;

use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::{PAGE, USER_SPACE_END};

const FAILED: usize = usize::MAX;

/// The kernel refuses any other range.
fn are_pages(start: usize, size: usize) -> bool {
    start.is_multiple_of(PAGE) && start.saturating_add(size) <= USER_SPACE_END
}

fn clear_pages(start: usize, size: usize) {
    if are_pages(start, size) {
        shadow::discard(start, size.next_multiple_of(PAGE));
        shadow::forget_shared(start, size);
    }
}

fn unmap_pages(start: usize, size: usize) {
    clear_pages(start, size);
    // SAFETY: the core accepts any range.
    unsafe { entry::__bsan_unmapped(start, size, false) };
}

/// A caller reads the first word of a function, which some processors could otherwise forbid.
fn readable_if_code(access: i32) -> i32 {
    if access == libc::PROT_EXEC { access | libc::PROT_READ } else { access }
}

interceptors! { real;
    fn mmap | mmap64(
        hint: usize, size: usize, access: i32, flags: i32, file: i32, offset: isize,
    ) -> Pointer {
        let access = readable_if_code(access);
        let start = libc::mmap(hint as *mut _, size, access, flags, file, offset as i64) as usize;
        clear_pages(start, size);
        Pointer::unknown(start)
    }
    fn mprotect(start: usize, size: usize, access: i32) -> i32 {
        libc::mprotect(start as *mut _, size, readable_if_code(access))
    }
    /// Clears first: afterwards the addresses may be another thread's.
    fn munmap(start: usize, size: usize) -> i32 {
        unmap_pages(start, size);
        real()
    }
    fn mremap(old: usize, old_size: usize, size: usize, flags: i32, wanted: usize) -> Pointer {
        let new = real();
        if new.address == old {
            let kept = old_size.min(size).next_multiple_of(PAGE);
            clear_pages(old + kept, old_size.max(size).saturating_sub(kept));
        } else if new.address != FAILED {
            clear_pages(new.address, size);
            // Otherwise the old shadow may by now describe another thread's mapping.
            if crate::system::is_single_threaded() {
                shadow::copy_words(new.address, old, old_size.min(size).next_multiple_of(PAGE));
            }
            unmap_pages(old, old_size);
        }
        new
    }
    fn madvise(start: usize, size: usize, advice: i32) -> i32 {
        if advice == libc::MADV_DONTNEED && are_pages(start, size) {
            shadow::clear(start, size.next_multiple_of(PAGE));
        }
        real()
    }
    /// Locks nothing: the reserved regions are far larger than any machine's memory.
    fn mlockall(flags: i32) -> i32 {
        0
    }
}
