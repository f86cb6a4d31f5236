//! The core's own use of the C library.

use std::alloc::{GlobalAlloc, Layout};
use std::ffi::c_void;

unsafe extern "C" {
    fn __libc_malloc(size: usize) -> *mut c_void;
    fn __libc_memalign(align: usize, size: usize) -> *mut c_void;
    fn __libc_free(block: *mut c_void);
}

/// Goes straight to glibc, since the program's `malloc` may be checked code.
struct Libc;

const MALLOC_ALIGN: usize = 16;

// SAFETY: these are glibc's allocator, asked for the right size and alignment.
unsafe impl GlobalAlloc for Libc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: any size and any power of two may be asked for.
        keeping_errno(|| unsafe {
            if layout.align() <= MALLOC_ALIGN {
                __libc_malloc(layout.size())
            } else {
                __libc_memalign(layout.align(), layout.size())
            }
        })
        .cast()
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: the block came from `alloc`.
        unsafe { __libc_free(block.cast()) }
    }
}

#[global_allocator]
static ALLOCATOR: Libc = Libc;

#[inline(always)]
pub fn keeping_errno<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: it points to this thread's `errno`.
    let (errno, saved) = unsafe { (libc::__errno_location(), *libc::__errno_location()) };
    let result = action();
    // SAFETY: as above.
    unsafe { *errno = saved };
    result
}
