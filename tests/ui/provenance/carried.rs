//! Each way of moving a pointer keeps its tag: the copy works, until the original is invalidated.
#![feature(portable_simd)]

include!("../../support/cases.rs");

use std::mem::{MaybeUninit, transmute};
use std::simd::Simd;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// Returns the carried copy of a reference, which a write by its owner has since invalidated.
fn stale(carry: fn(*mut u32) -> *mut u32) -> *mut u32 {
    let owner = Box::into_raw(Box::new(1));
    let copy = carry(unsafe { &mut *owner });
    unsafe {
        *copy += 1;
        *owner += 1;
    }
    copy
}

fn as_word(pointer: *mut u32) -> *mut u32 {
    #[inline(never)]
    fn relay(word: MaybeUninit<u64>) -> MaybeUninit<u64> {
        word
    }
    unsafe { transmute(relay(transmute(pointer))) }
}

fn as_bytes(pointer: *mut u32) -> *mut u32 {
    let bytes: [MaybeUninit<u8>; 8] = unsafe { transmute(pointer) };
    let heap = bytes.to_vec();
    unsafe { heap.as_ptr().cast::<*mut u32>().read_unaligned() }
}

fn byte_by_byte(pointer: *mut u32) -> *mut u32 {
    let bytes: [MaybeUninit<u8>; 8] = unsafe { transmute(pointer) };
    let mut copy = [MaybeUninit::<u8>::uninit(); 8];
    for index in 0..8 {
        copy[index] = bytes[index];
    }
    unsafe { transmute(copy) }
}

fn in_vector(pointer: *mut u32) -> *mut u32 {
    let lanes = Simd::from_array([std::ptr::null_mut(), pointer]);
    lanes.reverse().to_array()[0]
}

fn in_packed_struct(pointer: *mut u32) -> *mut u32 {
    #[derive(Clone, Copy)]
    #[repr(C, packed)]
    struct Frame([u8; 3], *mut u32);
    let frames = vec![Frame([0; 3], pointer); 3];
    frames.clone()[2].1
}

/// Crosses the call as an `i64`.
fn in_array_of_one(pointer: *mut u32) -> *mut u32 {
    #[inline(never)]
    fn relay(array: [*mut u32; 1]) -> [*mut u32; 1] {
        array
    }
    relay([pointer])[0]
}

/// Crosses the call as `{i64, i64}`.
fn in_c_struct(pointer: *mut u32) -> *mut u32 {
    #[repr(C)]
    struct Span(u16, u32, *mut u32);
    #[inline(never)]
    extern "C" fn relay(span: Span) -> Span {
        span
    }
    relay(Span(1, 2, pointer)).2
}

/// Crosses the call as a copy on the stack.
fn in_large_c_struct(pointer: *mut u32) -> *mut u32 {
    #[repr(C)]
    struct Table([u64; 4], *mut u32);
    #[inline(never)]
    extern "C" fn relay(table: Table) -> Table {
        table
    }
    relay(Table([0; 4], pointer)).1
}

/// The variants overlap the pointer with two smaller integers.
fn in_enum(pointer: *mut u32) -> *mut u32 {
    #[derive(Clone, Copy)]
    enum Operand {
        Pair(u32, u32, u32),
        Memory(*mut u32),
    }
    let operands = [Operand::Pair(1, 2, 3), Operand::Memory(pointer)];
    let found = operands.into_iter().find_map(|operand| match operand {
        Operand::Memory(pointer) => Some(pointer),
        Operand::Pair(a, b, c) => (a + b != c).then(std::ptr::null_mut),
    });
    found.unwrap()
}

fn in_grown_vector(pointer: *mut u32) -> *mut u32 {
    let mut pointers = vec![pointer];
    pointers.resize(50_000, std::ptr::null_mut());
    pointers.rotate_right(3);
    pointers[3]
}

fn by_atomic_store(pointer: *mut u32) -> *mut u32 {
    let shared = AtomicPtr::default();
    shared.store(pointer, SeqCst);
    shared.load(SeqCst)
}

fn by_atomic_swap(pointer: *mut u32) -> *mut u32 {
    let shared = AtomicPtr::default();
    shared.swap(pointer, SeqCst);
    shared.swap(std::ptr::null_mut(), SeqCst)
}

fn by_compare_exchange(pointer: *mut u32) -> *mut u32 {
    let (shared, null) = (AtomicPtr::default(), std::ptr::null_mut());
    shared.compare_exchange(null, pointer, SeqCst, SeqCst).unwrap();
    shared.compare_exchange(null, null, SeqCst, SeqCst).unwrap_err()
}

fn by_atomic_tagging(pointer: *mut u32) -> *mut u32 {
    let shared = AtomicPtr::new(pointer);
    shared.fetch_or(1, SeqCst);
    shared.fetch_and(!1, SeqCst);
    shared.fetch_byte_add(0, SeqCst)
}

fn by_another_thread(pointer: *mut u32) -> *mut u32 {
    let parcel = AtomicPtr::new(pointer);
    std::thread::spawn(move || parcel).join().unwrap().into_inner()
}

fn every_copy_works() {
    let carriers = [
        as_word,
        as_bytes,
        byte_by_byte,
        in_vector,
        in_packed_struct,
        in_array_of_one,
        in_c_struct,
        in_large_c_struct,
        in_enum,
        in_grown_vector,
        by_atomic_store,
        by_atomic_swap,
        by_compare_exchange,
        by_atomic_tagging,
        by_another_thread,
    ];
    // Every round has the same address, under a tag that replaces the last round's.
    let mut rounds = 0;
    for carry in carriers.repeat(2) {
        unsafe { *carry(&mut rounds) += 1 };
    }
    assert_eq!(rounds, 30);
}

fn stale_word() {
    observe(unsafe { *stale(as_word) }); //~ ERROR: read through
}

fn stale_bytes() {
    observe(unsafe { *stale(as_bytes) }); //~ ERROR: invalidated
}

fn stale_vector_lane() {
    observe(unsafe { *stale(in_vector) }); //~ ERROR: invalidated
}

fn stale_misaligned() {
    observe(unsafe { *stale(in_packed_struct) }); //~ ERROR: invalidated
}

fn stale_array_of_one() {
    observe(unsafe { *stale(in_array_of_one) }); //~ ERROR: invalidated
}

fn stale_c_struct() {
    observe(unsafe { *stale(in_c_struct) }); //~ ERROR: invalidated
}

fn stale_large_c_struct() {
    observe(unsafe { *stale(in_large_c_struct) }); //~ ERROR: invalidated
}

fn stale_enum() {
    observe(unsafe { *stale(in_enum) }); //~ ERROR: invalidated
}

fn stale_after_growth() {
    observe(unsafe { *stale(in_grown_vector) }); //~ ERROR: invalidated
}

fn stale_atomic_store() {
    observe(unsafe { *stale(by_atomic_store) }); //~ ERROR: invalidated
}

fn stale_atomic_swap() {
    observe(unsafe { *stale(by_atomic_swap) }); //~ ERROR: invalidated
}

fn stale_compare_exchange() {
    observe(unsafe { *stale(by_compare_exchange) }); //~ ERROR: invalidated
}

fn stale_atomic_tagging() {
    observe(unsafe { *stale(by_atomic_tagging) }); //~ ERROR: invalidated
}

fn stale_from_another_thread() {
    observe(unsafe { *stale(by_another_thread) }); //~ ERROR: invalidated
}

cases![
    every_copy_works,
    stale_word,
    stale_bytes,
    stale_vector_lane,
    stale_misaligned,
    stale_array_of_one,
    stale_c_struct,
    stale_large_c_struct,
    stale_enum,
    stale_after_growth,
    stale_atomic_store,
    stale_atomic_swap,
    stale_compare_exchange,
    stale_atomic_tagging,
    stale_from_another_thread,
];
