//! The allocator that the program would have had without bsan: glibc's, or a library's that it links
//! or preloads. Only its documented functions are used.

use core::ffi::{CStr, c_void};
use core::mem::{MaybeUninit, transmute};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bsan_abi::Thread;
use bsan_abi::entry::HOSTED_PADDING;

use crate::block::while_busy;
use crate::system::libc_function;

/// Every one of them can be called like this, because spare argument registers are ignored.
type Function = unsafe extern "C" fn(usize, usize, usize) -> usize;

#[derive(Clone, Copy)]
pub enum Next {
    Malloc,
    Calloc,
    Realloc,
    Free,
    Memalign,
    AlignedAlloc,
    PosixMemalign,
    Valloc,
    Pvalloc,
    /// Gives zero if the allocator has no such function.
    UsableSize,
}

const NAMES: [&CStr; 10] = [
    c"malloc",
    c"calloc",
    c"realloc",
    c"free",
    c"memalign",
    c"aligned_alloc",
    c"posix_memalign",
    c"valloc",
    c"pvalloc",
    c"malloc_usable_size",
];

static ADDRESSES: [AtomicUsize; NAMES.len()] = [const { AtomicUsize::new(0) }; _];

impl Next {
    /// Gives zero while the functions are being looked for.
    ///
    /// # Safety
    /// As for the function, with its arguments first.
    #[inline(always)]
    pub unsafe fn call(self, [first, second, third]: [usize; 3]) -> usize {
        // SAFETY: it is zero, or the address of that function.
        let function: Option<Function> =
            unsafe { transmute(ADDRESSES[self as usize].load(Relaxed)) };
        let Some(function) = function else { return 0 };
        if crate::hosted::is_on() {
            // SAFETY: the caller's promise.
            return unsafe { self.call_padded(function, [first, second, third]) };
        }
        // SAFETY: the caller's promise.
        while_busy(Thread::current(), || unsafe { function(first, second, third) })
    }

    /// Asks for padding after each block, and leaves it out of the usable size.
    ///
    /// # Safety
    /// As for [`Self::call`].
    #[inline(never)]
    unsafe fn call_padded(self, function: Function, [first, second, third]: [usize; 3]) -> usize {
        let padded = |size: usize| size.saturating_add(HOSTED_PADDING);
        let [first, second, third] = match self {
            Next::Malloc | Next::Valloc | Next::Pvalloc => [padded(first), 0, 0],
            Next::Calloc => [1, padded(first.saturating_mul(second)), 0],
            // No bytes at all would free the block.
            Next::Realloc if first != 0 && second == 0 => [first, 0, 0],
            Next::Realloc | Next::Memalign | Next::AlignedAlloc => [first, padded(second), 0],
            Next::PosixMemalign => [first, second, padded(third)],
            Next::Free | Next::UsableSize => [first, 0, 0],
        };
        // SAFETY: the caller's promise.
        let result = while_busy(Thread::current(), || unsafe { function(first, second, third) });
        if let Next::UsableSize = self { result.saturating_sub(HOSTED_PADDING) } else { result }
    }
}

pub fn find_allocator() {
    // SAFETY: the name is a C string.
    let found = NAMES.map(|name| unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) });
    let home = file_of(found[Next::Malloc as usize]);
    let is_preempted_runtime =
        home.is_some_and(|file| file.to_bytes().ends_with(b"/libbsan_rt.so"));
    for (index, function) in found.into_iter().enumerate() {
        if is_preempted_runtime {
            libc_function(
                if index == Next::AlignedAlloc as usize { c"memalign" } else { NAMES[index] },
                &ADDRESSES[index],
            );
        } else if index != Next::UsableSize as usize || file_of(function) == home {
            ADDRESSES[index].store(function.addr(), Relaxed);
        }
    }
}

/// The library that holds a function.
fn file_of(function: *mut c_void) -> Option<&'static CStr> {
    let mut place = MaybeUninit::uninit();
    // SAFETY: it fills in the struct if it succeeds, and no allocator is ever unloaded.
    unsafe {
        (libc::dladdr(function, place.as_mut_ptr()) != 0)
            .then(|| CStr::from_ptr(place.assume_init().dli_fname))
    }
}
