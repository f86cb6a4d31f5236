//! A local whose address is only read as a number cannot be reached from that number.

include!("../../support/cases.rs");

/// Covers provenance-4: a local.
fn local_never_exposed() {
    let score = 5u32;
    let address = (&raw const score).addr();
    observe(unsafe { *(address as *const u32) }); //~ ERROR: no exposed pointer
}

cases![local_never_exposed];
