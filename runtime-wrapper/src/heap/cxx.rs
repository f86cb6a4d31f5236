//! Calls of C++'s `operator new` and `operator delete`, which the program may have replaced.
//!
//! The forms differ only in what follows the first argument, so there is one interceptor for each
//! number of arguments. Sizes given to `delete` are not checked: allocating a class with extra bytes
//! behind it is common, and harmless with every allocator that ignores the size.

use core::mem::transmute;

use bsan_abi::entry::{Family, Request};
use bsan_abi::{SIGNATURE, Thread};

use super::{begin_unwritten, end};
use crate::arch::guarded_call;
use crate::call::checked_function;
use crate::pointer::Pointer;
use crate::shadow;

/// Every form can be called like this, because spare argument registers are ignored.
type Operator = unsafe extern "C" fn(usize, usize, usize) -> usize;

guarded_call!(call_guarded, Operator, leave_allocator_on_unwind);

extern "C" fn leave_allocator_on_unwind(_version: i32, actions: i32) -> i32 {
    const CLEANUP_PHASE: i32 = 2;
    const CONTINUE_UNWIND: i32 = 8;
    if actions & CLEANUP_PHASE != 0 {
        Thread::current().in_rust_allocator.set(false);
    }
    CONTINUE_UNWIND
}

/// # Safety
/// `original` must be a form of `operator new` that takes these arguments.
#[inline(always)]
unsafe fn new(family: Family, size: usize, rest: [usize; 2], original: usize) -> Pointer {
    let thread = Thread::current();
    // SAFETY: the caller's promise.
    unsafe {
        let operator = transmute::<usize, Operator>(original);
        // One form often calls another, and only the outer call makes a block.
        if thread.in_rust_allocator.replace(true) {
            return Pointer::unknown(operator(size, rest[0], rest[1]));
        }
        let site = thread.site.get();
        let address = call_guarded(size, rest[0], rest[1], operator);
        thread.in_rust_allocator.set(false);
        thread.site.set(site);
        // A program's own operator may promise more than the standard's, such as zeros.
        let is_own = ((original & !7) as *const u64).read() == SIGNATURE;
        begin_unwritten(address, &Request { size, align: 0, family }, if is_own { size } else { 0 })
    }
}

/// The operator's own call of `free` finds no block left to end.
///
/// # Safety
/// `original` must be a form of `operator delete` that takes these arguments.
#[inline(always)]
unsafe fn delete(family: Family, block: Pointer, rest: [usize; 2], original: usize) {
    if !block.is_null() {
        shadow::discard(block.address, end(block, &Request { size: 0, align: 0, family }));
    }
    // SAFETY: the caller's promise.
    unsafe { transmute::<usize, Operator>(original)(block.address, rest[0], rest[1]) };
}

macro_rules! operators {
    ($($new:ident $delete:ident $family:ident ($($extra:ident),*) $rest:expr;)*) => {$(
        checked_function! {
            #[unsafe(no_mangle)]
            fn $new(size: usize, $($extra: usize,)* original: usize) -> Pointer,
            known as $new, |call| { new(Family::$family, size, $rest, original) }
        }
        checked_function! {
            #[unsafe(no_mangle)]
            fn $delete(block: Pointer, $($extra: usize,)* original: usize) -> (),
            known as $delete, |call| { delete(Family::$family, block, $rest, original) }
        }
    )*};
}

operators! {
    __bsan_new_1 __bsan_delete_1 New () [0, 0];
    __bsan_new_2 __bsan_delete_2 New (second) [second, 0];
    __bsan_new_3 __bsan_delete_3 New (second, third) [second, third];
    __bsan_new_array_1 __bsan_delete_array_1 NewArray () [0, 0];
    __bsan_new_array_2 __bsan_delete_array_2 NewArray (second) [second, 0];
    __bsan_new_array_3 __bsan_delete_array_3 NewArray (second, third) [second, third];
}
