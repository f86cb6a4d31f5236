//! The `malloc` family, interposed over the process's allocator.

use core::ffi::c_void;
use core::hint::black_box;

use bsan_abi::entry::{self, Family, Request};
use bsan_abi::{Provenance, Thread};

use super::moving::carrying_shadow;
use super::{begin, begin_unwritten, check_end, end, retire};
use crate::allocator::Next;
use crate::call::{call_out, interceptors};
use crate::hosted;
use crate::interpose::interposers;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::{PAGE, WORD, keeping_errno, set_errno};

/// Whether the memory is the runtime's own, or is tracked by the allocator that asks for it.
#[inline(always)]
fn is_untracked(thread: &Thread) -> bool {
    thread.busy.get() | thread.in_rust_allocator.get()
}

#[inline(always)]
fn request(size: usize, is_checked: bool) -> Request {
    Request { size, align: 0, family: if is_checked { Family::Malloc } else { Family::Unchecked } }
}

/// # Safety
/// The block must be live.
#[inline(always)]
unsafe fn capacity(address: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe { Next::UsableSize.call([address, 0, 0]) }
}

#[inline(always)]
fn track(address: usize, size: usize, is_checked: bool) -> Pointer {
    match is_untracked(Thread::current()) {
        true => Pointer::unknown(address),
        false => begin(address, &request(size, is_checked)),
    }
}

/// [`track`], for a block that holds nothing yet. Unchecked code is taken to fill its own.
#[inline(always)]
fn track_unwritten(address: usize, size: usize, is_checked: bool) -> Pointer {
    match is_checked && !is_untracked(Thread::current()) {
        true => begin_unwritten(address, &request(size, true), 0),
        false => track(address, size, is_checked),
    }
}

/// # Safety
/// The block must be about to be given back.
#[inline(always)]
unsafe fn untrack(block: Pointer, is_checked: bool) {
    if !is_untracked(Thread::current()) {
        let size = match end(block, &request(0, is_checked)) {
            // SAFETY: the caller's promise, which the core has checked if it can.
            0 => unsafe { capacity(block.address) },
            size => size,
        };
        shadow::discard(block.address, size);
    }
}

/// # Safety
/// As for `free`, with a block that is not null.
#[inline(always)]
unsafe fn give_back(address: usize) {
    // SAFETY: the caller's promise, now or when the block went into quarantine.
    let free = |address| _ = unsafe { Next::Free.call([address, 0, 0]) };
    if hosted::is_on() {
        hosted::quarantine(address, free);
    } else {
        free(address);
    }
}

/// # Safety
/// As for `realloc`, with a block and a size that are not zero.
unsafe fn resize(old: Pointer, size: usize, is_checked: bool) -> Pointer {
    let block = check_end(old, &request(0, is_checked));
    // SAFETY: the caller's promise, which the core has checked if it can.
    let room = unsafe { capacity(old.address) }.max(block.size);
    // Unchecked code may store the result over a checked copy of the old pointer. If the address
    // stayed, a use of that copy could not be told from a use of the result.
    // A host's record of the block keeps its size unless the core hears of the change.
    let is_unheard = hosted::is_on() && block.size == 0;
    let should_move = is_unheard || !is_checked && size <= PAGE;
    let address = if (room / 2..=room).contains(&size) && !should_move {
        let kept = size.next_multiple_of(WORD).min(room);
        shadow::marks::erase(old.address + size, kept - size);
        shadow::clear(old.address + kept, room - kept);
        old.address
    } else {
        // Carrying the shadow takes time, and room to spare keeps growth in small steps linear.
        let generous = if size > room { size.max(room + room / 4) } else { size };
        // SAFETY: the caller's promise.
        let reallocate = |size| unsafe {
            match hosted::is_on() {
                true => copied(old.address, room, size),
                false => Next::Realloc.call([old.address, size, 0]),
            }
        };
        let reallocate = || match keeping_errno(|| reallocate(generous)) {
            0 => reallocate(size),
            // SAFETY: the allocator has just returned the block.
            same if same == old.address && should_move => unsafe { moved(same, size) },
            address => address,
        };
        // SAFETY: that is what `realloc` does.
        unsafe { carrying_shadow(old.address, room, size, reallocate) }
    };
    if address != 0 {
        retire(block);
        if hosted::is_on() && address != old.address {
            // SAFETY: the block has been copied, and not yet freed.
            unsafe { give_back(old.address) };
        }
    }
    if !is_checked && address != 0 {
        shadow::marks::erase(address, size.min(room));
    }
    let kept = if is_checked && block.size != 0 { block.size } else { size };
    begin_unwritten(address, &request(size, is_checked), kept)
}

/// A new block with the contents of an old one, or zero.
///
/// # Safety
/// The old block must be live, and hold `old_size` bytes.
unsafe fn copied(old: usize, old_size: usize, size: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let new = Next::Malloc.call([size, 0, 0]);
        if new != 0 {
            (new as *mut u8).copy_from_nonoverlapping(old as *const u8, size.min(old_size));
        }
        new
    }
}

/// Gives a block's contents another address, if there is memory for that.
///
/// # Safety
/// The block must be live, hold `size` bytes, and have no other user.
unsafe fn moved(old: usize, size: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let new @ 1.. = keeping_errno(|| copied(old, size, size)) else { return old };
        Next::Free.call([old, 0, 0]);
        new
    }
}

interposers! { call;
    fn malloc(size: usize) -> Pointer {
        track_unwritten(Next::Malloc.call([size, 0, 0]), size, call.is_checked)
    }
    fn calloc(count: usize, size: usize) -> Pointer {
        track(Next::Calloc.call([count, size, 0]), count.wrapping_mul(size), call.is_checked)
    }
    fn memalign(align: usize, size: usize) -> Pointer {
        track_unwritten(Next::Memalign.call([align, size, 0]), size, call.is_checked)
    }
    fn aligned_alloc(align: usize, size: usize) -> Pointer {
        track_unwritten(Next::AlignedAlloc.call([align, size, 0]), size, call.is_checked)
    }
    fn valloc(size: usize) -> Pointer {
        track_unwritten(Next::Valloc.call([size, 0, 0]), size, call.is_checked)
    }
    fn pvalloc(size: usize) -> Pointer {
        let rounded = size.checked_next_multiple_of(PAGE).unwrap_or(usize::MAX);
        track_unwritten(Next::Pvalloc.call([size, 0, 0]), rounded, call.is_checked)
    }
    fn posix_memalign(result: Pointer, align: usize, size: usize) -> i32 {
        let mut address = 0;
        let error = Next::PosixMemalign.call([&raw mut address as usize, align, size]) as i32;
        if error == 0 {
            result.store(track_unwritten(address, size, call.is_checked));
        }
        error
    }
    fn free(block: Pointer) -> () {
        if !block.is_null() {
            untrack(block, call.is_checked);
            give_back(block.address);
        }
    }
    fn realloc(old: Pointer, size: usize) -> Pointer {
        if !old.is_null() && size != 0 && !is_untracked(Thread::current()) {
            return resize(old, size, call.is_checked);
        }
        if !old.is_null() {
            untrack(old, call.is_checked);
            if hosted::is_on() && !is_untracked(Thread::current()) {
                give_back(old.address);
                return Pointer::NULL;
            }
        }
        track_unwritten(Next::Realloc.call([old.address, size, 0]), size, call.is_checked)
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

/// Calls the process's `malloc`, which may be the program's own, as checked code would. The block counts
/// as written.
pub fn allocate(size: usize) -> Pointer {
    // The optimiser takes `malloc` to leave the thread's block alone.
    let malloc: unsafe extern "C" fn(usize) -> *mut c_void = black_box(libc::malloc);
    // SAFETY: `malloc` accepts any size.
    let call = || unsafe { malloc(size) as usize };
    let (address, provenance) = call_out(malloc as usize, [Provenance::UNKNOWN], call);
    if address != 0 {
        shadow::clear(address, size);
    }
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
