//! Calls of Rust's global allocator, which may be any code: checked, unchecked, or nested.

use core::mem::transmute;
use core::ptr;

use bsan_abi::Thread;
use bsan_abi::entry::{self, Family, Request};

use super::moving::carrying_shadow;
use super::{begin, begin_unwritten, check_end, end, retire};
use crate::call::checked_function;
use crate::pointer::Pointer;
use crate::shadow;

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
        begin_unwritten(in_allocator(|| transmute::<usize, Alloc>(original)(size, align)), &request, 0)
    }
}

checked_function! {
    #[unsafe(no_mangle)]
    fn __bsan_rust_alloc_zeroed(size: usize, align: usize, original: usize) -> Pointer,
    known as __bsan_rust_alloc_zeroed, |call| {
        let request = checked_request(size, align);
        begin(in_allocator(|| transmute::<usize, Alloc>(original)(size, align)), &request)
    }
}

checked_function! {
    #[unsafe(no_mangle)]
    fn __bsan_rust_dealloc(block: Pointer, size: usize, align: usize, original: usize) -> (),
    known as __bsan_rust_dealloc, |call| {
        end(block, &Request { size, align, family: Family::Rust });
        shadow::discard(block.address, size);
        in_allocator(|| transmute::<usize, Dealloc>(original)(block.address, size, align));
    }
}

checked_function! {
    #[unsafe(no_mangle)]
    fn __bsan_rust_realloc(
        old: Pointer, old_size: usize, align: usize, size: usize, original: usize
    ) -> Pointer,
    known as __bsan_rust_realloc, |call| {
        let block = check_end(old, &Request { size: old_size, align, family: Family::Rust });
        let request = checked_request(size, align);
        let original = transmute::<usize, Realloc>(original);
        let address = carrying_shadow(old.address, old_size, size, || {
            in_allocator(|| original(old.address, old_size, align, size))
        });
        if address != 0 {
            retire(block);
        }
        begin_unwritten(address, &request, old_size)
    }
}
