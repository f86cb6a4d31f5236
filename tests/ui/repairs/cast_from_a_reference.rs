// Shown in docs/reports.md.
include!("../../support/cases.rs");

fn faulty() {
    let mut count = 0;
    let pointer = &mut count as *mut i32;
    count += 1;
    unsafe { *pointer = 2 }; //~ ERROR: write through an invalidated mutable reference
}

fn repaired() {
    let mut count = 0;
    let pointer = &raw mut count;
    count += 1;
    unsafe { *pointer = 2 };
    assert_eq!(count, 2);
}

cases![faulty, repaired];
