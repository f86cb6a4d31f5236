//! Breaking the allocator's contract.
#![feature(rustc_attrs)]

include!("../../support/cases.rs");

use std::alloc::{GlobalAlloc, Layout, System, alloc, dealloc, realloc};

// No `Layout` can hold an invalid request.
unsafe extern "Rust" {
    #[rustc_std_internal_symbol]
    fn __rust_alloc(size: usize, align: usize) -> *mut u8;
}

fn layout(size: usize, align: usize) -> Layout {
    Layout::from_size_align(size, align).unwrap()
}

/// Covers alloc-1: a double free.
fn freed_twice() {
    unsafe {
        let block = alloc(layout(24, 8));
        dealloc(block, layout(24, 8));
        dealloc(block, layout(24, 8)); //~ ERROR: double free
    }
}

/// Covers alloc-1: two owners of one buffer.
fn dropped_twice() {
    let name = String::from("twice");
    let twin = unsafe { std::ptr::read(&name) };
    drop(name);
    drop(twin); //~ ERROR: double free
}

/// Covers alloc-1: reallocating freed memory.
fn reallocated_after_free() {
    unsafe {
        let block = alloc(layout(24, 8));
        dealloc(block, layout(24, 8));
        realloc(block, layout(24, 8), 48); //~ ERROR: double free
    }
}

/// Covers alloc-2: the wrong size.
fn freed_with_wrong_size() {
    let block = unsafe { alloc(layout(24, 8)) };
    unsafe { dealloc(block, layout(16, 8)) }; //~ ERROR: is freed
}

/// Covers alloc-2: the wrong alignment.
fn freed_with_wrong_alignment() {
    let block = unsafe { alloc(layout(24, 8)) };
    unsafe { dealloc(block, layout(24, 1)) }; //~ ERROR: is freed
}

/// Covers alloc-2: reallocating with the wrong size.
fn reallocated_with_wrong_size() {
    let block = unsafe { alloc(layout(24, 8)) };
    unsafe { realloc(block, layout(32, 8), 64) }; //~ ERROR: is freed
}

/// Covers alloc-3.
fn old_pointer_after_shrinking() {
    unsafe {
        let block = alloc(layout(64, 8));
        let _smaller = realloc(block, layout(64, 8), 60);
        *block = 1; //~ ERROR: use after free
    }
}

/// Covers alloc-3: at unchanged size.
fn old_pointer_at_unchanged_size() {
    unsafe {
        let block = alloc(layout(64, 8));
        let _same = realloc(block, layout(64, 8), 64);
        *block = 1; //~ ERROR: use after free
    }
}

/// Covers alloc-4: stack memory.
fn local_freed() {
    let mut local = 1u64;
    drop(unsafe { Box::from_raw(&raw mut local) }); //~ ERROR: deallocation of a
}

/// Covers alloc-4: the global allocator's block, given to the system's.
fn global_block_to_system() {
    let block = unsafe { alloc(layout(24, 8)) };
    unsafe { System.dealloc(block, layout(24, 8)) }; //~ ERROR: is freed with
}

/// Covers alloc-4: the system's block, given to the global allocator.
fn system_block_to_global() {
    let block = unsafe { System.alloc(layout(24, 8)) };
    unsafe { dealloc(block, layout(24, 8)) }; //~ ERROR: is freed with
}

fn static_freed() {
    static mut COUNTER: u64 = 0;
    unsafe { dealloc((&raw mut COUNTER).cast(), layout(8, 8)) }; //~ ERROR: deallocation of a
}

fn interior_pointer_freed() {
    let block = unsafe { alloc(layout(32, 8)) };
    unsafe { dealloc(block.add(16), layout(16, 8)) }; //~ ERROR: deallocation of a
}

fn freed_through_shared_reference() {
    let block = &*Box::leak(Box::new(1u64)) as *const u64;
    unsafe { dealloc(block as *mut u8, layout(8, 8)) }; //~ ERROR: derived from a shared reference
}

/// Covers alloc-5: oversized.
fn oversized_request() {
    unsafe { __rust_alloc(1 << 63, 1) }; //~ ERROR: allocation
}

/// Covers alloc-5: an alignment that is not a power of two.
fn odd_alignment() {
    unsafe { __rust_alloc(24, 12) }; //~ ERROR: allocation
}

cases![
    freed_twice,
    dropped_twice,
    reallocated_after_free,
    freed_with_wrong_size,
    freed_with_wrong_alignment,
    reallocated_with_wrong_size,
    old_pointer_after_shrinking,
    old_pointer_at_unchanged_size,
    local_freed,
    global_block_to_system,
    system_block_to_global,
    static_freed,
    interior_pointer_freed,
    freed_through_shared_reference,
    oversized_request,
    odd_alignment,
];
