// Shown in docs/reports.md.
include!("../../support/cases.rs");

fn faulty() {
    let mut buffer = [1u8, 2, 3, 4];
    let first = buffer.as_mut_ptr();
    let second = buffer.as_mut_ptr();
    unsafe { *second = 5 };
    unsafe { *first += 1 }; //~ ERROR: read through an invalidated mutable reference
}

fn repaired() {
    let mut buffer = [1u8, 2, 3, 4];
    let first = buffer.as_mut_ptr();
    let second = first;
    unsafe { *second = 5 };
    unsafe { *first += 1 };
    assert_eq!(buffer[0], 6);
}

cases![faulty, repaired];
