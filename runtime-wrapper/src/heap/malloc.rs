//! The `malloc` family, interposed over glibc's allocator.

use core::ffi::c_void;
use core::hint::black_box;

use bsan_abi::entry::{self, Family, Request};
use bsan_abi::{Provenance, Thread};

use super::{begin, check_end, end};
use crate::call::{call_out, interceptors, interposers};
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::{PAGE, WORD, keeping_errno, set_errno};
use crate::thread::while_busy;

unsafe extern "C" {
    safe fn __libc_malloc(size: usize) -> usize;
    safe fn __libc_calloc(count: usize, size: usize) -> usize;
    safe fn __libc_memalign(align: usize, size: usize) -> usize;
    fn __libc_realloc(address: usize, size: usize) -> usize;
    fn __libc_free(address: usize);
}

/// Whether the memory is the runtime's own, or is tracked by the allocator that asks for it.
#[inline(always)]
fn is_untracked(thread: &Thread) -> bool {
    thread.busy.get() | thread.in_rust_allocator.get()
}

#[inline(always)]
fn request(size: usize, is_checked: bool) -> Request {
    Request { size, align: 0, family: if is_checked { Family::Malloc } else { Family::Unchecked } }
}

/// glibc's `malloc_usable_size`, which has no second name to call it by: the word before a block
/// holds the size of its chunk, and three flags.
///
/// # Safety
/// The block must be live, and glibc's.
#[inline(always)]
unsafe fn capacity(address: usize) -> usize {
    const IS_MAPPED: usize = 2;
    // SAFETY: the caller's promise.
    let header = unsafe { *((address - WORD) as *const usize) };
    (header & !7).saturating_sub(if header & IS_MAPPED == 0 { WORD } else { 2 * WORD })
}

#[inline(always)]
fn obtain(size: usize, is_checked: bool, from_libc: impl FnOnce() -> usize) -> Pointer {
    let thread = Thread::current();
    let address = while_busy(thread, from_libc);
    if is_untracked(thread) {
        return Pointer::unknown(address);
    }
    begin(address, &request(size, is_checked))
}

/// # Safety
/// As for `free`.
#[inline(always)]
unsafe fn release(block: Pointer, is_checked: bool) {
    let thread = Thread::current();
    // SAFETY: the caller's promise, which the core has checked if it can.
    unsafe {
        if !is_untracked(thread) {
            end(block, &request(0, is_checked));
            shadow::clear(block.address, capacity(block.address));
        }
        while_busy(thread, || __libc_free(block.address));
    }
}

/// Does without glibc's `realloc`, which would let another thread have the old address before the
/// old block had ended and its shadow had moved.
///
/// # Safety
/// As for `realloc`, with a block and a size that are not zero.
unsafe fn resize(old: Pointer, size: usize, is_checked: bool) -> Pointer {
    check_end(old, &request(0, is_checked));
    // SAFETY: the caller's promise, which the core has checked if it can.
    let room = unsafe { capacity(old.address) };
    // For unchecked code the block always moves: it may store the result over a checked copy of the
    // old pointer, whose dead provenance would be believed if the address were the same.
    if is_checked && (room / 2..=room).contains(&size) {
        end(old, &request(0, is_checked));
        let kept = size.next_multiple_of(WORD).min(room);
        shadow::clear(old.address + kept, room - kept);
        return begin(old.address, &request(size, is_checked));
    }
    // Room to spare keeps growth in small steps linear.
    let generous = if is_checked && size > room { size.max(room + room / 4) } else { size };
    let new = obtain(size, is_checked, || match keeping_errno(|| __libc_malloc(generous)) {
        0 => __libc_malloc(size),
        address => address,
    });
    if !new.is_null() {
        // SAFETY: both blocks are live and hold at least this many bytes.
        unsafe {
            new.raw::<u8>().copy_from_nonoverlapping(old.raw(), room.min(size));
            shadow::copy(new.address, old.address, room.min(size));
            release(old, is_checked);
        }
    }
    new
}

interposers! { call;
    fn malloc(size: usize) -> Pointer {
        obtain(size, call.is_checked, || __libc_malloc(size))
    }
    fn calloc(count: usize, size: usize) -> Pointer {
        obtain(count.wrapping_mul(size), call.is_checked, || __libc_calloc(count, size))
    }
    fn memalign(align: usize, size: usize) -> Pointer {
        obtain(size, call.is_checked, || __libc_memalign(align, size))
    }
    fn aligned_alloc(align: usize, size: usize) -> Pointer {
        obtain(size, call.is_checked, || __libc_memalign(align, size))
    }
    fn valloc(size: usize) -> Pointer {
        obtain(size, call.is_checked, || __libc_memalign(PAGE, size))
    }
    fn pvalloc(size: usize) -> Pointer {
        let size = size.checked_next_multiple_of(PAGE).unwrap_or(usize::MAX);
        obtain(size, call.is_checked, || __libc_memalign(PAGE, size))
    }
    fn posix_memalign(result: Pointer, align: usize, size: usize) -> i32 {
        if !align.is_power_of_two() || align < WORD {
            return libc::EINVAL;
        }
        let block = obtain(size, call.is_checked, || __libc_memalign(align, size));
        if block.is_null() {
            return libc::ENOMEM;
        }
        result.store(block);
        0
    }
    fn free(block: Pointer) -> () {
        if !block.is_null() {
            release(block, call.is_checked);
        }
    }
    fn realloc(old: Pointer, size: usize) -> Pointer {
        let thread = Thread::current();
        if is_untracked(thread) {
            Pointer::unknown(while_busy(thread, || __libc_realloc(old.address, size)))
        } else if old.is_null() {
            obtain(size, call.is_checked, || __libc_malloc(size))
        } else if size == 0 {
            release(old, call.is_checked);
            Pointer::NULL
        } else {
            resize(old, size, call.is_checked)
        }
    }
    /// A program may use all that this returns, so it must not exceed the block that is tracked.
    fn malloc_usable_size(block: Pointer) -> usize {
        if block.is_null() {
            return 0;
        }
        let extent = entry::__bsan_escape(block.address, block.provenance);
        if extent.start == block.address { extent.size } else { capacity(block.address) }
    }
}

interceptors! { real;
    fn reallocarray(old: Pointer, count: usize, size: usize) -> Pointer {
        let Some(size) = count.checked_mul(size) else {
            set_errno(libc::ENOMEM);
            return Pointer::NULL;
        };
        reallocate(old, size)
    }
}

/// Calls the process's `malloc`, which may be the program's own, as checked code would.
pub fn allocate(size: usize) -> Pointer {
    // The optimiser takes `malloc` to leave the thread's block alone.
    let malloc: unsafe extern "C" fn(usize) -> *mut c_void = black_box(libc::malloc);
    // SAFETY: `malloc` accepts any size.
    let call = || unsafe { malloc(size) as usize };
    let (address, provenance) = call_out(malloc as usize, [Provenance::UNKNOWN], call);
    Pointer { address, provenance }
}

/// As [`allocate`], for `realloc`.
///
/// # Safety
/// As for `realloc`.
unsafe fn reallocate(old: Pointer, size: usize) -> Pointer {
    let realloc: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void = black_box(libc::realloc);
    // SAFETY: the caller's promise.
    let call = || unsafe { realloc(old.raw(), size) as usize };
    let arguments = [old.provenance, Provenance::UNKNOWN];
    let (address, provenance) = call_out(realloc as usize, arguments, call);
    Pointer { address, provenance }
}

/// Gives provenance to a block that libc has allocated for the program. The block may move.
///
/// # Safety
/// The block must come from `malloc`, nothing else may point to it, and `size` must not be zero.
pub unsafe fn adopt(block: Pointer, size: usize) -> Pointer {
    // SAFETY: the caller's promise.
    let adopted = keeping_errno(|| unsafe { reallocate(block, size) });
    if adopted.is_null() { block } else { adopted }
}

/// Untracked memory for the wrapper's own use. It has no destructor, so unwinding leaks it.
pub struct Scratch {
    pub address: usize,
    size: usize,
}

impl Scratch {
    pub fn new(size: usize) -> Option<Self> {
        let address = keeping_errno(|| while_busy(Thread::current(), || __libc_malloc(size)));
        (address != 0).then_some(Self { address, size })
    }

    pub fn free(self) {
        shadow::clear(self.address, self.size);
        // SAFETY: the block came from `__libc_malloc`, and `self` was its only owner.
        while_busy(Thread::current(), || unsafe { __libc_free(self.address) });
    }
}
