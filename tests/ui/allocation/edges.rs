//! An allocator that works with addresses alone, and faults that one check alone can find.

include!("../../support/cases.rs");

use std::alloc::{GlobalAlloc, Layout, dealloc};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

unsafe extern "C" {
    fn syscall(number: i64, ...) -> usize;
}

struct Pages;

#[global_allocator]
static PAGES: Pages = Pages;

unsafe impl GlobalAlloc for Pages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        const MMAP: i64 = 9;
        unsafe { syscall(MMAP, 0i64, layout.size(), 3i64, 0x22i64, -1i64, 0i64) as *mut u8 }
    }

    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        unsafe { *(block.addr() as *mut u8) = 0xff };
    }
}

static mut KEPT: *const u8 = std::ptr::null();

#[inline(never)]
fn keep(value: &u8) {
    unsafe { KEPT = value };
}

fn allocator_writes_to_an_exposed_block() {
    let block = Box::new(0u8);
    keep(&block);
    assert_ne!(unsafe { KEPT }.expose_provenance(), 0);
}

fn freed_without_provenance() {
    let bare = std::ptr::without_provenance_mut(Box::into_raw(Box::new(0u8)).addr());
    unsafe { dealloc(bare, Layout::new::<u8>()) }; //~ ERROR: no provenance
}

fn invalidated_reference_is_only_reborrowed() {
    #[inline(never)]
    fn reborrow() -> &'static u8 {
        unsafe { &*KEPT } //~[invalidated_reference_is_only_reborrowed] ERROR: invalidated
    }
    let owner = Box::into_raw(Box::new(0));
    keep(unsafe { &*owner });
    unsafe { *owner = 1 };
    unsafe { KEPT = reborrow() };
}

fn byte_after_a_cell_is_written() {
    #[repr(C)]
    struct Mixed(Cell<u8>, u8);
    let mixed = Mixed(Cell::new(0), 0);
    let view = &mixed;
    unsafe { *(view as *const Mixed).cast::<u8>().cast_mut().add(1) = 1 }; //~ ERROR: shared reference
}

fn step_one_byte_beyond_the_end() {
    keep(Box::leak(Box::new(0)));
    unsafe { KEPT = KEPT.add(std::hint::black_box(2)) }; //~ ERROR: out-of-bounds
}

fn local_ends_while_another_thread_holds_it() {
    static IS_HELD: AtomicBool = AtomicBool::new(false);
    #[inline(never)]
    fn hold(_value: &u8) {
        IS_HELD.store(true, SeqCst);
        loop {
            std::thread::park();
        }
    }
    {
        let local = 0;
        keep(&local);
        std::thread::spawn(|| hold(unsafe { &*KEPT }));
        while !IS_HELD.load(SeqCst) {
            std::thread::yield_now();
        }
    } //~ ERROR: a running call holds
    keep(&0);
}

cases![
    allocator_writes_to_an_exposed_block,
    freed_without_provenance,
    invalidated_reference_is_only_reborrowed,
    byte_after_a_cell_is_written,
    step_one_byte_beyond_the_end,
    local_ends_while_another_thread_holds_it,
];
