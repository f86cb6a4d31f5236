// Shown in docs/reports.md.
include!("../../support/cases.rs");

unsafe extern "C" {
    fn pipe(ends: *mut i32) -> i32;
}

fn faulty() {
    let ends = [0; 2];
    unsafe { pipe(ends.as_ptr().cast_mut()) }; //~ ERROR: write through a pointer derived from a shared reference
}

fn repaired() {
    let mut ends = [0; 2];
    unsafe { pipe(ends.as_mut_ptr()) };
    assert_ne!(ends[0], ends[1]);
}

cases![faulty, repaired];
