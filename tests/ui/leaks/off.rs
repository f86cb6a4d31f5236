include!("../../support/cases.rs");

fn a_leak_is_legal() {
    assert_eq!(*Box::leak(Box::new(5)), 5);
}

cases![
    a_leak_is_legal,
];
