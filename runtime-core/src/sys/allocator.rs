//! The core's own heap.
//!
//! Small blocks come from pages of their own. Among the program's blocks they would spread those over
//! more pages, each of which needs two of shadow. Large ones go straight to glibc, since the program's
//! `malloc` may be checked code.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null_mut;

use super::lock::Lock;
use super::os::{keeping_errno, populate};

unsafe extern "C" {
    fn __libc_memalign(align: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

/// Small blocks are multiples of this in size, and aligned to it.
const GRAIN: usize = 8;
const CLASSES: usize = 49;
/// Threads take and give back this many blocks at a time.
const BATCH: usize = 48;
const CHUNK: usize = 256 << 10;

struct Free {
    next: *mut Free,
    /// For the first block of a shared batch.
    next_batch: *mut Free,
}

/// The free blocks of one size that a thread holds.
struct List {
    head: Cell<*mut Free>,
    /// At least its length.
    count: Cell<usize>,
}

pub struct Shared {
    batches: [*mut Free; CLASSES],
    /// What is left of the newest chunk.
    fresh: *mut u8,
    fresh_size: usize,
}

// SAFETY: the blocks that it points to belong to no thread.
unsafe impl Send for Shared {}

pub static SHARED: Lock<Shared> =
    Lock::new(Shared { batches: [null_mut(); CLASSES], fresh: null_mut(), fresh_size: 0 });

thread_local! {
    static LISTS: [List; CLASSES] =
        const { [const { List { head: Cell::new(null_mut()), count: Cell::new(0) } }; CLASSES] };
}

struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

#[inline(always)]
fn class_of(layout: Layout) -> Option<usize> {
    Some(layout.size().max(size_of::<Free>()).div_ceil(GRAIN))
        .filter(|&class| class < CLASSES && layout.align() <= GRAIN)
}

// SAFETY: a block is on one list or with one owner, and its class follows from its layout. The core is
// never entered twice on one thread, so nothing interrupts a change to a list.
unsafe impl GlobalAlloc for Allocator {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(class) = class_of(layout) else {
            // SAFETY: any size and any power of two may be asked for.
            return keeping_errno(|| unsafe { __libc_memalign(layout.align(), layout.size()) })
                .cast();
        };
        LISTS.with(|lists| {
            let list = &lists[class];
            let block =
                if list.head.get().is_null() { list.refill(class) } else { list.head.get() };
            // SAFETY: it is free, or null if there is no memory.
            if let Some(free) = unsafe { block.as_ref() } {
                list.head.set(free.next);
                list.count.set(list.count.get() - 1);
            }
            block.cast()
        })
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block came from `alloc` with this layout, and is now free.
        unsafe {
            let Some(class) = class_of(layout) else { return __libc_free(block.cast()) };
            LISTS.with(|lists| {
                let list = &lists[class];
                (*block.cast::<Free>()).next = list.head.replace(block.cast());
                list.count.set(list.count.get() + 1);
                if list.count.get() > 4 * BATCH {
                    list.give_batch(class);
                }
            });
        }
    }
}

impl List {
    #[cold]
    fn refill(&self, class: usize) -> *mut Free {
        self.count.set(BATCH);
        let mut shared = SHARED.lock();
        // SAFETY: it is null or the first block of a batch.
        if let Some(first) = unsafe { shared.batches[class].as_ref() } {
            return std::mem::replace(&mut shared.batches[class], first.next_batch);
        }
        let size = class * GRAIN;
        if shared.fresh_size < BATCH * size {
            let (access, flags) =
                (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
            // SAFETY: the kernel chooses the address.
            let chunk =
                keeping_errno(|| unsafe { libc::mmap(null_mut(), CHUNK, access, flags, -1, 0) });
            if chunk == libc::MAP_FAILED {
                return null_mut();
            }
            // A small program never fills its first.
            if !shared.fresh.is_null() {
                populate(chunk.addr()..chunk.addr() + CHUNK);
            }
            (shared.fresh, shared.fresh_size) = (chunk.cast(), CHUNK);
        }
        let start = shared.fresh;
        (shared.fresh, shared.fresh_size) =
            (start.wrapping_add(BATCH * size), shared.fresh_size - BATCH * size);
        drop(shared);
        (0..BATCH).rev().fold(null_mut(), |next, index| {
            let block = start.wrapping_add(index * size).cast::<Free>();
            // SAFETY: the block lies in the part of the chunk that was just taken.
            unsafe { (*block).next = next };
            block
        })
    }

    #[cold]
    fn give_batch(&self, class: usize) {
        let first = self.head.get();
        // SAFETY: the blocks on the list are free, and it is not empty.
        unsafe {
            let next = |block: &*mut Free| Some((**block).next).filter(|next| !next.is_null());
            let last = std::iter::successors(Some(first), next).take(BATCH).last().unwrap_or(first);
            self.head.set(std::mem::replace(&mut (*last).next, null_mut()));
            self.count.set(self.count.get().saturating_sub(BATCH));
            let mut shared = SHARED.lock();
            (*first).next_batch = std::mem::replace(&mut shared.batches[class], first);
        }
    }
}

/// For a thread that is ending.
pub fn give_back_all() {
    LISTS.with(|lists| {
        for (class, list) in lists.iter().enumerate() {
            while !list.head.get().is_null() {
                list.give_batch(class);
            }
        }
    });
}
