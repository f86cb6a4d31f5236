//! A shared reference is read-only beyond its own bytes too.

include!("../../support/cases.rs");

/// Covers raw-7.
fn write_beside_shared() {
    let mut heights = [1u32, 2, 3];
    let first = &heights[0] as *const u32;
    unsafe { *first.cast_mut().add(2) = 0 }; //~ ERROR: derived from a shared reference
}

/// Covers raw-7: zero-sized.
fn write_through_opaque_handle() {
    struct Opaque;
    let state = Box::into_raw(Box::new(0u64));
    let handle = unsafe { &*state.cast::<Opaque>() };
    unsafe { *(handle as *const Opaque as *mut u64) = 1 }; //~ ERROR: derived from a shared reference
}

cases![write_beside_shared, write_through_opaque_handle];
