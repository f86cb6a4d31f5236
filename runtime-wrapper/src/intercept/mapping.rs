//! Memory mappings. They are not allocations, so pointers into them have unknown provenance, but
//! the pointers stored in them keep theirs.

use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::{PAGE, USER_SPACE_END};

const FAILED: usize = usize::MAX;

/// Leaves alone a range that the kernel will refuse.
fn clear_pages(start: usize, size: usize) {
    if start.is_multiple_of(PAGE) && start.saturating_add(size) <= USER_SPACE_END {
        shadow::clear(start, size.next_multiple_of(PAGE));
    }
}

interceptors! { real;
    fn mmap | mmap64(
        hint: usize, size: usize, access: i32, flags: i32, file: i32, offset: isize,
    ) -> Pointer {
        let mapping = real();
        clear_pages(mapping.address, size);
        mapping
    }
    /// Clears first: afterwards the addresses may be another thread's.
    fn munmap(start: usize, size: usize) -> i32 {
        clear_pages(start, size);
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
            clear_pages(old, old_size);
        }
        new
    }
    fn madvise(start: usize, size: usize, advice: i32) -> i32 {
        if advice == libc::MADV_DONTNEED {
            clear_pages(start, size);
        }
        real()
    }
    /// Locks nothing: the reserved regions are far larger than any machine's memory.
    fn mlockall(flags: i32) -> i32 {
        0
    }
}
