// What random programs use.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::cell::Cell;
use std::convert::identity;
use std::hint::black_box;
use std::panic::catch_unwind;
use std::ptr::{copy, dangling_mut, from_mut, from_ref, null_mut};
use std::ptr::{slice_from_raw_parts_mut, write_bytes};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64};

#[repr(C)]
struct Pair<W>(W, W);
#[repr(C)]
struct Mixed<W>(W, Cell<W>);
struct Wrapped<R>(R, u64, u64);
#[repr(C)]
struct Small<W>(u64, *mut W);
#[repr(C)]
struct Large<W>(u64, *mut W, u64);

unsafe extern "C" {
    fn calloc(count: usize, size: usize) -> *mut u8;
    fn free(block: *mut u8);
}
