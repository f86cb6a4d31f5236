//! Pointers that never had provenance.

include!("../../support/cases.rs");

use std::ptr;

/// Covers provenance-4.
fn never_exposed() {
    let score = Box::new(5u32);
    let address = (&raw const *score).addr();
    observe(unsafe { *(address as *const u32) }); //~ ERROR: no exposed pointer
}

/// Covers provenance-5.
fn without_provenance_to_exposed() {
    let score = 5u32;
    let bare = ptr::without_provenance::<u32>((&raw const score).expose_provenance());
    observe(unsafe { *bare }); //~ ERROR: no provenance
}

/// Covers provenance-5: an address added to null.
fn null_plus_address() {
    let score = 5u32;
    let bare = ptr::null::<u32>().wrapping_byte_add((&raw const score).expose_provenance());
    observe(unsafe { *bare }); //~ ERROR: no provenance
}

cases![never_exposed, without_provenance_to_exposed, null_plus_address];
