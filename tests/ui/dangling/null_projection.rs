//! A field of a null pointer may not be named.

include!("../../support/cases.rs");

use std::ptr;

#[repr(C)]
struct Header {
    kind: u32,
    length: u32,
}

/// Covers dangling-3: field projection with no provenance.
fn projection_of_null() {
    let header = ptr::null::<Header>();
    let _ = unsafe { &raw const (*header).length }; //~ ERROR: null
}

cases![projection_of_null];
