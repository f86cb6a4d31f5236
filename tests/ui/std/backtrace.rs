//! std's symboliser goes unchecked, but not the program's code that it calls, or that runs afterwards.
//@ unblessed

include!("../../support/cases.rs");

use std::alloc::{GlobalAlloc, Layout, System};
use std::backtrace::Backtrace;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

/// The allocator reads through this, unless it is null.
static WATCHED: AtomicPtr<u32> = AtomicPtr::new(std::ptr::null_mut());
/// Only the symboliser asks for this much here.
const LARGE: usize = 8 << 10;

struct Watching;

unsafe impl GlobalAlloc for Watching {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let watched = WATCHED.load(Relaxed);
        if layout.size() >= LARGE && !watched.is_null() {
            observe(unsafe { *watched }); //~[allocator_is_checked_under_the_symboliser] ERROR: use after free
        }
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watching = Watching;

#[inline(never)]
fn named_frames() {
    for _ in 0..3 {
        assert!(Backtrace::force_capture().to_string().contains("named_frames"));
    }
}

fn allocator_is_checked_under_the_symboliser() {
    let block = Box::into_raw(Box::new(1));
    drop(unsafe { Box::from_raw(block) });
    WATCHED.store(block, Relaxed);
    named_frames();
}

fn later_code_is_checked() {
    let mut value = 1;
    let view = &value as *const i32;
    named_frames();
    value = 2;
    observe((value, unsafe { *view })); //~ ERROR: invalidated
}

cases![named_frames, allocator_is_checked_under_the_symboliser, later_code_is_checked];
