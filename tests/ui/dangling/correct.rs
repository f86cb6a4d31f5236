//! What may be done with a pointer that reaches no memory.

include!("../../support/cases.rs");

use std::ptr;

#[repr(C)]
struct Header {
    kind: u32,
    length: u32,
    end: (),
}

fn freed<T>(value: T) -> *mut T {
    let raw = Box::into_raw(Box::new(value));
    drop(unsafe { Box::from_raw(raw) });
    raw
}

/// A freed, an out-of-bounds and two provenance-free pointers.
fn unusable_pointers() -> [*mut u8; 4] {
    let live: *mut u8 = Box::into_raw(Box::new(0));
    [freed(0), live.wrapping_add(100), ptr::without_provenance_mut(0x5000), ptr::dangling_mut()]
}

/// Covers dangling-4: offset zero.
fn project_first_field() {
    let header = freed(Header { kind: 1, length: 2, end: () });
    assert_eq!(unsafe { &raw const (*header).kind }.addr(), header.addr());
}

/// Covers dangling-4: one past the end.
fn project_to_the_end() {
    let header = Box::into_raw(Box::new(Header { kind: 1, length: 2, end: () }));
    assert_eq!(unsafe { &raw const (*header).end }.addr(), unsafe { header.add(1) }.addr());
    let short = Box::into_raw(Box::new(0u32)).cast::<Header>();
    assert_eq!(unsafe { &raw const (*short).length }.addr(), short.addr() + 4);
}

/// Covers dangling-7.
fn empty_accesses_and_offsets() {
    for pointer in unusable_pointers() {
        unsafe {
            pointer.cast::<()>().write(());
            assert_eq!(pointer.cast::<[u8; 0]>().read(), []);
            pointer.write_bytes(1, 0);
            pointer.copy_from(freed(0), 0);
            assert_eq!(pointer.add(0), pointer);
            assert_eq!(pointer.cast::<()>().add(9), pointer.cast());
        }
    }
    assert!(unsafe { ptr::null::<u64>().add(0) }.is_null());
}

/// Covers dangling-8.
fn empty_reborrows() {
    fn measure(unit: &mut (), bytes: &[u8]) -> usize {
        size_of_val(unit) + bytes.iter().count()
    }
    for pointer in unusable_pointers() {
        let bytes = unsafe { std::slice::from_raw_parts(pointer, 0) };
        assert_eq!(measure(unsafe { &mut *pointer.cast() }, bytes), 0);
        drop(unsafe { Box::from_raw(pointer.cast::<()>()) });
    }
}

/// Wrapping arithmetic may leave an allocation and come back.
fn wrapping_excursion() {
    let row = [1u32, 2];
    let away = row.as_ptr().wrapping_add(1000);
    assert_eq!(unsafe { *away.wrapping_sub(999) }, 2);
}

/// Each round's variable is a new allocation at the old address.
fn slot_reused_by_each_round() {
    let mut total = 0;
    for round in 0..5u32 {
        let mut local = [round; 3];
        let raw = &raw mut local[2];
        unsafe { *raw += 1 };
        total += local[2];
    }
    assert_eq!(total, 15);
}

cases![
    project_first_field,
    project_to_the_end,
    empty_accesses_and_offsets,
    empty_reborrows,
    wrapping_excursion,
    slot_reused_by_each_round,
];
