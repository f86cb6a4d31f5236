//! The collector keeps what wildcards need to know.
//@ env: BSAN_OPTIONS=collect_interval=1

include!("../../support/cases.rs");

#[inline(never)]
fn churn(owner: *mut u32) {
    for _ in 0..200 {
        let reader = Box::new(unsafe { &*owner });
        observe(**reader);
    }
}

#[inline(never)]
fn expose_child(owner: *mut u32) -> usize {
    (unsafe { &mut *owner }) as *mut u32 as usize
}

/// Covers wild-1: no pointer carries the exposed tag any more.
fn exposed_tag_survives() {
    let owner = Box::into_raw(Box::new(1));
    let address = expose_child(owner);
    churn(owner);
    unsafe { *(address as *mut u32) = 2 };
    assert_eq!(unsafe { *owner }, 2);
}

/// Covers wild-5: after garbage collection.
fn disabled_tag_stays_disabled() {
    let owner = Box::into_raw(Box::new(1));
    let address = expose_child(owner);
    unsafe { *owner = 2 };
    churn(owner);
    observe(unsafe { *(address as *const u32) }); //~ ERROR: no exposed pointer
}

cases![exposed_tag_survives, disabled_tag_stays_disabled];
