//! A place that is named but not used must still be valid.
//@ cause: rustc emits no instruction for a place that is bound to `_`.

include!("../../support/cases.rs");

/// Covers dangling-3.
fn discarded_projection() {
    let pair = Box::into_raw(Box::new([1u32, 2]));
    drop(unsafe { Box::from_raw(pair) });
    unsafe {
        let _ = (*pair)[1]; //~ ERROR: use after free
    }
}

/// Covers dangling-5.
fn discarded_dereference() {
    let raw = Box::into_raw(Box::new(1u32));
    let reference = unsafe { &*raw };
    drop(unsafe { Box::from_raw(raw) });
    let _ = *reference; //~ ERROR: use after free
}

cases![discarded_projection, discarded_dereference];
