//! Writing a pointer's bytes as an integer takes its provenance away.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::ptr;

/// Covers provenance-1.
fn copied_as_integer() {
    let score = 5u32;
    let (original, mut copy) = (&raw const score, ptr::null::<u32>());
    unsafe { *(&raw mut copy).cast::<usize>() = *(&raw const original).cast::<usize>() };
    observe(unsafe { *copy }); //~ ERROR: no provenance
}

/// Covers provenance-1: on the heap, and then moved.
fn tagged_as_integer() {
    let mut slots = vec![Box::into_raw(Box::new([5u8; 2]))];
    unsafe { *slots.as_mut_ptr().cast::<usize>() |= black_box(1) };
    let moved = black_box(slots.clone());
    observe(unsafe { &*moved[0].cast::<u8>() }); //~ ERROR: no provenance
}

/// Covers provenance-2: the byte is given the value that it had.
fn partly_overwritten() {
    let score = 5u32;
    let mut pointer = &raw const score;
    unsafe { *(&raw mut pointer).cast::<u8>().add(7) = 0 };
    observe(unsafe { *pointer }); //~ ERROR: no provenance
}

/// Covers provenance-2.
fn low_byte_changed() {
    let mut pointer = Box::into_raw(Box::new([0u8; 16]));
    unsafe { *black_box(&raw mut pointer).cast::<u8>() |= 4 };
    unsafe { *pointer.cast::<u8>() = 1 }; //~ ERROR: no provenance
}

fn overwritten_and_then_assigned() {
    let score = 5u32;
    let mut pointer = &raw const score;
    let place = black_box(&raw mut pointer);
    unsafe {
        *place.cast::<u8>().add(7) = 0;
        *place = &raw const score;
        assert_eq!(*pointer, 5);
    }
}

fn overwritten_and_then_copied_bytewise() {
    let score = 5u32;
    let (original, mut copy) = (&raw const score, &raw const score);
    let (from, to) = black_box((&raw const original, &raw mut copy));
    unsafe {
        *to.cast::<u8>().add(7) = 0;
        for index in 0..8 {
            *to.cast::<MaybeUninit<u8>>().add(index) = *from.cast::<MaybeUninit<u8>>().add(index);
        }
        assert_eq!(*copy, 5);
    }
}

fn integer_beside_a_packed_pointer() {
    #[repr(C, packed(4))]
    struct Record(u32, *const u32);
    let score = 5u32;
    let record = Box::into_raw(Box::new(Record(0, &raw const score)));
    unsafe {
        (*record).0 = 1;
        assert_eq!(*(*record).1, 5);
    }
}

fn address_of_a_stripped_pointer() {
    let score = 5u32;
    let (original, mut copy) = (&raw const score, ptr::null::<u32>());
    unsafe { *(&raw mut copy).cast::<usize>() = *(&raw const original).cast::<usize>() };
    assert_eq!(unsafe { *original.with_addr(copy.addr()) }, 5);
}

cases![
    copied_as_integer,
    tagged_as_integer,
    partly_overwritten,
    low_byte_changed,
    overwritten_and_then_assigned,
    overwritten_and_then_copied_bytewise,
    integer_beside_a_packed_pointer,
    address_of_a_stripped_pointer,
];
