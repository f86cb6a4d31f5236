//! Raw pointers share the tag of whatever they were made from, and may leave its range.

include!("../../support/cases.rs");

/// Covers raw-1: a local.
fn interleaved_with_local() {
    let mut steps = 0u32;
    let (one, two) = (&raw mut steps, &raw mut steps);
    for _ in 0..3 {
        unsafe { *one += 1 };
        steps *= 2;
        unsafe { *two += 1 };
    }
    assert_eq!(steps, 21);
}

/// Covers raw-1: a reference.
fn interleaved_with_reference() {
    fn walk(steps: &mut u32) {
        let raw = steps as *mut u32;
        for _ in 0..3 {
            unsafe { *raw += 1 };
            *steps *= 2;
        }
    }
    let mut steps = 0;
    walk(&mut steps);
    assert_eq!(steps, 14);
}

/// Covers raw-2.
fn const_pointer_from_mutable() {
    let mut steps = 0u32;
    let raw: *const u32 = &mut steps;
    unsafe { *raw.cast_mut() = 4 };
    assert_eq!(steps, 4);
}

/// Covers raw-3.
fn raw_pointers_spare_shared() {
    let mut steps = 6u32;
    let view = unsafe { &*(&raw const steps) };
    let (_writable, _readable) = (&raw mut steps, &raw const steps);
    assert_eq!(*view, 6);
}

/// Covers raw-4.
fn buffer_pointers_in_either_order() {
    let mut text = *b"abcdef";
    let from = text.as_ptr();
    let to = text.as_mut_ptr();
    unsafe { to.add(3).copy_from_nonoverlapping(from, 2) };
    assert_eq!(&text, b"abcabf");

    let to = text.as_mut_ptr();
    let from = text.as_ptr();
    unsafe { to.copy_from_nonoverlapping(from.add(4), 2) };
    assert_eq!(&text, b"bfcabf");
}

/// Covers raw-5.
fn write_after_length_query() {
    fn terminate(text: &mut [u8]) {
        let start = text.as_mut_ptr();
        let length = text.len();
        unsafe { *start.add(length - 1) = 0 };
    }
    let mut text = *b"abc";
    terminate(&mut text);
    assert_eq!(&text, b"ab\0");
}

/// Covers raw-6: neighbouring elements.
fn neighbouring_elements() {
    let mut heights = [1u32, 2, 3];
    let middle = &mut heights[1] as *mut u32;
    unsafe { *middle.add(1) = *middle.sub(1) + 10 };
    let first = &heights[0] as *const u32;
    assert_eq!(unsafe { *first.add(2) }, 11);
}

/// Covers raw-6: the enclosing struct.
fn enclosing_struct() {
    struct Job {
        priority: u64,
        link: u32,
    }
    fn promote(link: &mut u32) {
        let job = unsafe { (link as *mut u32).byte_sub(std::mem::offset_of!(Job, link)) };
        unsafe { (*job.cast::<Job>()).priority += 1 };
    }
    let mut job = Job { priority: 1, link: 0 };
    promote(&mut job.link);
    assert_eq!(job.priority, 2);
}

/// Covers raw-6: spare capacity.
fn spare_capacity() {
    let mut queue = Vec::with_capacity(4);
    queue.push(1u16);
    let used = queue.as_mut_slice().as_mut_ptr();
    unsafe {
        used.add(1).write(2);
        queue.set_len(2);
    }
    assert_eq!(queue, [1, 2]);
}

/// Covers raw-8.
fn wide_pointers_in_tuples() {
    let mut heights = [1u32, 2, 3];
    let wide: *mut [u32] = &raw mut heights;
    let original = (wide, 7u8, wide as *const [u32]);
    let copy = original;
    unsafe {
        (*copy.0)[0] = 5;
        (*original.0)[0] += 1;
        (*copy.0)[0] += 1;
        assert_eq!((*original.2)[0], 7);
    }
}

/// Covers raw-9.
fn nested_dereferences() {
    let mut boxed = Box::new(Box::new(1u32));
    let outer = &mut boxed;
    let inner = &raw mut ***outer;
    for _ in 0..2 {
        unsafe { *inner += 1 };
        ***outer *= 2;
    }
    assert_eq!(unsafe { *inner }, 10);
}

cases![
    interleaved_with_local,
    interleaved_with_reference,
    const_pointer_from_mutable,
    raw_pointers_spare_shared,
    buffer_pointers_in_either_order,
    write_after_length_query,
    neighbouring_elements,
    enclosing_struct,
    spare_capacity,
    wide_pointers_in_tuples,
    nested_dereferences,
];
