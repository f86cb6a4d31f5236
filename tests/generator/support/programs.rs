// What random programs use.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::Cell;
use std::convert::identity;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::ptr::{copy, from_mut, from_ref, slice_from_raw_parts_mut};

#[repr(C)]
struct Pair<W>(W, W);
#[repr(C)]
struct Mixed<W>(W, Cell<W>);
struct Wrapped<R>(R, u64, u64);

unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> *mut u8;
    fn free(block: *mut u8);
}
