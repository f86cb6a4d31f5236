// Shown in docs/reports.md.
include!("../../support/cases.rs");

fn faulty() {
    let mut state = Box::new(0u32);
    let registered: *mut u32 = &mut *state;
    *state = 1;
    unsafe { *registered += 1 }; //~ ERROR: read through an invalidated mutable reference
}

fn repaired() {
    let state = Box::into_raw(Box::new(0u32));
    let registered = state;
    unsafe { *state = 1 };
    unsafe { *registered += 1 };
    assert_eq!(*unsafe { Box::from_raw(state) }, 2);
}

cases![faulty, repaired];
