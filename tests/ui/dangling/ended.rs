//! Memory that is used after its end.

include!("../../support/cases.rs");

#[repr(C)]
struct Header {
    kind: u32,
    length: u32,
}

fn freed<T>(value: T) -> *mut T {
    let raw = Box::into_raw(Box::new(value));
    drop(unsafe { Box::from_raw(raw) });
    raw
}

/// Covers dangling-1: reading the heap.
fn read_freed() {
    let stale = freed(1u32);
    observe(unsafe { *stale }); //~ ERROR: use after free
}

/// Covers dangling-1: writing the heap, whose address has been reused many times.
fn write_freed_and_reused() {
    let stale = freed(1u32);
    for value in 0..10_000u32 {
        freed(value);
    }
    let _tenant = Box::new(2u32);
    unsafe { *stale = 3 }; //~ ERROR: use after free
}

/// Covers dangling-1: a vector's old buffer.
fn element_after_growth() {
    let mut queue = vec![1u32];
    let first = queue.as_ptr();
    queue.extend(0..100);
    observe(unsafe { *first }); //~ ERROR: use after free
}

/// Covers dangling-1: a local whose block has ended.
fn local_after_scope() {
    let stale;
    {
        let mut inner = 1u32;
        stale = &raw mut inner;
    }
    unsafe { *stale = 2 }; //~ ERROR: use after scope
}

/// Covers dangling-1: a local whose function has returned.
fn local_after_return() {
    fn leak() -> *const u32 {
        let inner = [1u32; 4];
        inner.as_ptr()
    }
    let stale = leak();
    observe(unsafe { *stale }); //~ ERROR: use after scope
}

/// Covers dangling-1: a parameter whose function has returned.
fn parameter_after_return() {
    fn leak(parameter: u32) -> *const u32 {
        &raw const parameter
    }
    let stale = leak(1);
    observe(unsafe { *stale }); //~ ERROR: use after scope
}

/// Covers dangling-1: a local of the loop's previous round.
fn local_of_previous_round() {
    let mut previous: *const u32 = &0;
    for round in 0..2u32 {
        let current = round;
        observe(unsafe { *previous }); //~ ERROR: use after scope
        previous = &raw const current;
    }
}

/// Covers dangling-1: a temporary on the stack.
fn expired_temporary() {
    let stale = 7u32.pow(2).to_le_bytes().as_ptr();
    observe(unsafe { *stale }); //~ ERROR: use after scope
}

/// Covers dangling-1: a temporary that owns a heap block.
fn expired_string() {
    let stale = std::ffi::CString::new("name").unwrap().as_ptr();
    observe(unsafe { *stale }); //~ ERROR: use after free
}

/// Covers dangling-1: the heap, via an integer.
fn freed_via_integer() {
    let raw = Box::into_raw(Box::new(1u32));
    let address = raw as usize;
    drop(unsafe { Box::from_raw(raw) });
    observe(unsafe { *(address as *const u32) }); //~ ERROR: use after
}

/// Covers dangling-1: a local, via an integer.
fn local_via_integer() {
    let address;
    {
        let inner = 1u32;
        address = &raw const inner as usize;
    }
    observe(unsafe { *(address as *const u32) }); //~ ERROR: use after
}

/// Covers dangling-3: arithmetic on freed memory, with the result discarded.
fn offset_in_freed() {
    let stale = freed([1u32; 4]).cast::<u32>();
    let _ = unsafe { stale.add(1) }; //~ ERROR: use after free
}

/// Covers dangling-3: field projection on freed memory.
fn projection_in_freed() {
    let stale = freed(Header { kind: 1, length: 2 });
    let _ = unsafe { &raw const (*stale).length }; //~ ERROR: use after free
}

/// Covers dangling-5: creating a reference.
fn reference_to_freed() {
    let stale = freed(1u32);
    let _reference = unsafe { &*stale }; //~ ERROR: use after free
}

/// Covers dangling-5: creating a box.
fn box_of_freed() {
    let stale = freed(1u32);
    std::mem::forget(unsafe { Box::from_raw(stale) }); //~ ERROR: use after free
}

/// Covers dangling-5: dereferencing a reference.
fn reference_outlives_block() {
    let raw = Box::into_raw(Box::new(1u32));
    let reference = unsafe { &*raw };
    drop(unsafe { Box::from_raw(raw) });
    observe(*reference); //~ ERROR: use after free
}

/// Covers dangling-5: dereferencing a box.
fn box_outlives_block() {
    let raw = Box::into_raw(Box::new(1u32));
    let boxed = unsafe { Box::from_raw(raw) };
    drop(unsafe { Box::from_raw(raw) });
    observe(*boxed); //~ ERROR: use after free
}

cases![
    read_freed,
    write_freed_and_reused,
    element_after_growth,
    local_after_scope,
    local_after_return,
    parameter_after_return,
    local_of_previous_round,
    expired_temporary,
    expired_string,
    freed_via_integer,
    local_via_integer,
    offset_in_freed,
    projection_in_freed,
    reference_to_freed,
    box_of_freed,
    reference_outlives_block,
    box_outlives_block,
];
