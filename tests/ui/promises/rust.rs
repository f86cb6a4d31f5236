//@ flags: -Zub-checks=no

include!("../../support/cases.rs");

use std::hint::{assert_unchecked, black_box, unreachable_unchecked};

fn unreachable() {
    if black_box(true) {
        unsafe { unreachable_unchecked() } //~ ERROR: unreachable code was reached
    }
}

fn assumption() {
    unsafe { assert_unchecked(black_box(3) > 4) }; //~ ERROR: promised to hold is false
}

fn index_within_capacity() {
    let numbers = [1, 2, 3];
    observe(unsafe { numbers[..2].get_unchecked(black_box(2)) }); //~ ERROR: promised to hold is false
}

fn addition() {
    observe(unsafe { black_box(200_u8).unchecked_add(56) }); //~ ERROR: addition overflows
}

fn subtraction() {
    observe(unsafe { black_box(i32::MIN).unchecked_sub(1) }); //~ ERROR: subtraction overflows
}

fn multiplication() {
    observe(unsafe { black_box(1_u128 << 64).unchecked_mul(1 << 64) }); //~ ERROR: multiplication overflows
}

fn shift() {
    observe(unsafe { black_box(1_u8).unchecked_shl(black_box(256)) }); //~ ERROR: unchecked shift
}

fn conversion() {
    observe(unsafe { black_box(256.0_f32).to_int_unchecked::<u8>() }); //~ ERROR: does not fit
}

fn overlap() {
    let mut numbers = [0_u16; 8];
    let start = numbers.as_mut_ptr();
    unsafe { std::ptr::copy_nonoverlapping(start, start.add(3), 4) }; //~ ERROR: overlap by 2 bytes
}

fn copy_onto_itself() {
    let start = Box::into_raw(Box::new(5));
    unsafe { start.copy_from_nonoverlapping(start, 1) }; //~ ERROR: overlap by 4 bytes
}

fn distance_across_allocations() {
    let (first, second) = (vec![0_u32; 4], vec![0_u32; 4]);
    observe(unsafe { second.as_ptr().offset_from(first.as_ptr()) }); //~ ERROR: not into one live allocation
}

fn ragged_distance() {
    let numbers = [0_u32; 4];
    let start = numbers.as_ptr();
    observe(unsafe { start.byte_add(6).offset_from(start) }); //~ ERROR: whole number of elements
}

fn negative_distance() {
    let numbers = [0_u32; 4];
    let start = numbers.as_ptr();
    observe(unsafe { start.offset_from_unsigned(start.add(1)) }); //~ ERROR: is negative
}

fn promises_that_are_just_kept() {
    let mut numbers = [1_u16, 2, 3, 4];
    let start = numbers.as_mut_ptr();
    let dangling = std::ptr::dangling::<u32>();
    unsafe {
        assert_unchecked(black_box(5) > 4);
        assert_eq!(black_box(200_u8).unchecked_add(55), 255);
        assert_eq!(black_box(-1_i32).unchecked_sub(i32::MAX), i32::MIN);
        assert_eq!(black_box(1_u8).unchecked_shl(black_box(7)), 128);
        assert_eq!(black_box(255.9_f32).to_int_unchecked::<u8>(), 255);
        assert_eq!(black_box(-0.9_f64).to_int_unchecked::<u8>(), 0);
        assert_eq!(black_box(i64::MIN as f32).to_int_unchecked::<i64>(), i64::MIN);
        std::ptr::copy_nonoverlapping(start, start.add(2), 2);
        std::ptr::copy_nonoverlapping(start, start, black_box(0));
        std::ptr::copy(start, start.add(1), 3);
        assert_eq!(start.offset_from(start.add(4)), -4);
        assert_eq!(black_box(dangling).offset_from(dangling), 0);
    }
    assert_eq!(numbers, [1, 1, 2, 1]);
}

cases![
    unreachable,
    assumption,
    index_within_capacity,
    addition,
    subtraction,
    multiplication,
    shift,
    conversion,
    overlap,
    copy_onto_itself,
    distance_across_allocations,
    ragged_distance,
    negative_distance,
    promises_that_are_just_kept,
];
