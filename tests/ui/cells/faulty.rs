//! A cell makes only its own bytes writable.

include!("../../support/cases.rs");

use std::cell::Cell;
use std::sync::atomic::AtomicU32;

#[repr(C)]
struct Page<Counter> {
    number: u32,
    hits: Counter,
    checksum: u32,
}

/// Covers cell-3: a field before the cell.
fn plain_field_before() {
    let mut page = Page { number: 1, hits: Cell::new(0u32), checksum: 0 };
    let raw = (&page as *const Page<_>).cast_mut();
    unsafe { (*raw).number = 2 }; //~ ERROR: derived from a shared reference
}

/// Covers cell-3: a field after the cell.
fn plain_field_after() {
    let mut page = Page { number: 1, hits: Cell::new(0u32), checksum: 0 };
    let raw = (&page as *const Page<_>).cast_mut();
    unsafe { (*raw).checksum = 2 }; //~ ERROR: derived from a shared reference
}

/// Covers cell-3: a static, through a reference.
fn plain_field_of_static() {
    static HOME: Page<AtomicU32> = Page { number: 1, hits: AtomicU32::new(0), checksum: 0 };
    let raw = (&HOME as *const Page<_>).cast_mut();
    unsafe { (*raw).number = 2 }; //~ ERROR: derived from a shared reference
}

/// Covers cell-3: a static, with no reference in the source.
fn plain_field_of_static_raw() {
    static HOME: Page<AtomicU32> = Page { number: 1, hits: AtomicU32::new(0), checksum: 0 };
    let raw = (&raw const HOME).cast_mut();
    unsafe { (*raw).number = 2 }; //~ ERROR: derived from a shared reference
}

/// Once written through, a mutable reference to a cell is as exclusive as any other.
fn activated_cell_reference() {
    let mut hits = Cell::new(0u32);
    let raw = &raw mut hits;
    let exclusive = unsafe { &mut *raw };
    exclusive.set(1);
    hits.set(2);
    observe(exclusive.get()); //~ ERROR: invalidated
}

/// A cell does not lift the restriction of the shared reference that it was derived from.
fn cell_below_shared() {
    let mut plain = 1u32;
    let cell = unsafe { &*(&plain as *const u32).cast::<Cell<u32>>() };
    unsafe { *cell.as_ptr() = 2 }; //~ ERROR: derived from a shared reference
}

cases![
    plain_field_before,
    plain_field_after,
    plain_field_of_static,
    plain_field_of_static_raw,
    activated_cell_reference,
    cell_below_shared,
];
