include!("../../support/cases.rs");

struct Node {
    next: usize,
}

fn field_taken_first() {
    let mut node = Box::new(Node { next: 0 });
    let next = &raw mut node.next;
    let raw = Box::into_raw(node);
    unsafe { next.write(1) };
    drop(unsafe { Box::from_raw(raw) }); //~ ERROR: invalidated
}

fn field_taken_from_the_raw_pointer() {
    let raw = Box::into_raw(Box::new(Node { next: 0 }));
    unsafe { (&raw mut (*raw).next).write(1) };
    assert_eq!(unsafe { Box::from_raw(raw) }.next, 1);
}

cases![
    field_taken_first,
    field_taken_from_the_raw_pointer,
];
