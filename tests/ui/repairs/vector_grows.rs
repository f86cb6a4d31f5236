// Shown in docs/reports.md.
include!("../../support/cases.rs");

fn faulty() {
    let mut items = vec![1];
    let first = items.as_mut_ptr();
    items.push(2);
    unsafe { *first = 3 }; //~ ERROR: use after free
}

fn repaired() {
    let mut items = Vec::with_capacity(2);
    items.push(1);
    let first = items.as_mut_ptr();
    items.push(2);
    unsafe { *first = 3 };
    assert_eq!(items, [3, 2]);
}

cases![faulty, repaired];
