//! Calls of Rust's global allocator, which may be any code: checked, unchecked, or nested.

use core::mem::{MaybeUninit, transmute};
use core::ptr;

use bsan_abi::Thread;
use bsan_abi::entry::{self, Family, Request};

use super::{Scratch, begin, check_end, end};
use crate::call::checked_function;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::{WORD, is_single_threaded};

type Alloc = unsafe extern "C" fn(usize, usize) -> usize;
type Dealloc = unsafe extern "C" fn(usize, usize, usize);
type Realloc = unsafe extern "C" fn(usize, usize, usize, usize) -> usize;

/// The allocator finds no call in the slots, so its pointer is unknown: it may reach beyond the
/// block. Unwinding out of it is undefined behaviour, so the flag needs no guard.
#[inline(always)]
fn in_allocator<T>(action: impl FnOnce() -> T) -> T {
    let thread = Thread::current();
    let (site, was_inside) = (thread.site.get(), thread.in_rust_allocator.replace(true));
    let result = action();
    thread.in_rust_allocator.set(was_inside);
    thread.site.set(site);
    result
}

#[inline(always)]
fn checked_request(size: usize, align: usize) -> Request {
    let request = Request { size, align, family: Family::Rust };
    if !align.is_power_of_two() || size == 0 || size > isize::MAX as usize - (align - 1) {
        // SAFETY: the core accepts any request.
        unsafe { entry::__bsan_heap_request(&request, ptr::null()) };
    }
    request
}

checked_function! {
    #[unsafe(no_mangle)]
    fn __bsan_rust_alloc(size: usize, align: usize, original: usize) -> Pointer,
    known as __bsan_rust_alloc, |call| {
        let request = checked_request(size, align);
        begin(in_allocator(|| transmute::<usize, Alloc>(original)(size, align)), &request)
    }
}

checked_function! {
    #[unsafe(no_mangle)]
    fn __bsan_rust_dealloc(block: Pointer, size: usize, align: usize, original: usize) -> (),
    known as __bsan_rust_dealloc, |call| {
        end(block, &Request { size, align, family: Family::Rust });
        shadow::clear(block.address, size);
        in_allocator(|| transmute::<usize, Dealloc>(original)(block.address, size, align));
    }
}

checked_function! {
    #[unsafe(no_mangle)]
    fn __bsan_rust_realloc(
        old: Pointer, old_size: usize, align: usize, size: usize, original: usize
    ) -> Pointer,
    known as __bsan_rust_realloc, |call| {
        let old_request = Request { size: old_size, align, family: Family::Rust };
        check_end(old, &old_request);
        let request = checked_request(size, align);
        let original = transmute::<usize, Realloc>(original);
        let address = carrying_shadow(old.address, old_size, size, || {
            in_allocator(|| original(old.address, old_size, align, size))
        });
        // Without provenance, the address might by now name another thread's block.
        let is_identified = old.provenance.names_node()
            || address == old.address
            || is_single_threaded();
        if address != 0 && is_identified {
            end(old, &old_request);
        }
        begin(address, &request)
    }
}

/// Keeps a block's shadow elsewhere while `reallocate` runs. Afterwards would be too late: the
/// allocator may have overwritten it, or given the old address to another thread.
///
/// # Safety
/// `reallocate` must return a block of `size` bytes with the old contents, or zero if it fails.
unsafe fn carrying_shadow(
    old: usize,
    old_size: usize,
    size: usize,
    reallocate: impl FnOnce() -> usize,
) -> usize {
    if !shadow::holds_provenance(old, old_size) {
        return reallocate();
    }
    // Only the shadow of the spare memory is used.
    let small = MaybeUninit::<[usize; 64]>::uninit();
    let offset = old % WORD;
    let span = (offset + old_size).next_multiple_of(WORD);
    let large = if span > size_of_val(&small) { Some(Scratch::new(span)) } else { None };
    let spare = match &large {
        None => small.as_ptr().expose_provenance(),
        Some(Some(scratch)) => scratch.address,
        Some(None) => {
            shadow::clear(old, old_size);
            return reallocate();
        }
    };
    shadow::copy_words(spare, old - offset, span);
    shadow::clear(old, old_size);
    let new = reallocate();
    let (home, kept) = if new == 0 { (old, old_size) } else { (new, old_size.min(size)) };
    // SAFETY: the caller's promise.
    unsafe { shadow::copy(home, spare + offset, kept) };
    match large.flatten() {
        Some(scratch) => scratch.free(),
        None => shadow::clear(spare, span),
    }
    new
}
