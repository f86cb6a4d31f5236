//@ flags: -Zub-checks=no -Aunnecessary_transmutes -Ainvalid_null_arguments

include!("../../support/cases.rs");

use std::cmp::Ordering;
use std::hint::black_box;
use std::mem::{MaybeUninit, transmute};
use std::ptr::{NonNull, null, null_mut};

fn transmuted_bool() {
    observe(unsafe { transmute::<u8, bool>(black_box(3)) }); //~ ERROR: invalid value: 3
}

fn transmuted_signed_enum() {
    observe(unsafe { transmute::<i8, Ordering>(black_box(-2)) }); //~ ERROR: -2, where only -1 to 1
}

fn transmuted_function() {
    observe(unsafe { transmute::<usize, fn()>(black_box(0)) }); //~ ERROR: invalid value: null
}

fn unchecked_char() {
    observe(unsafe { char::from_u32_unchecked(black_box(0xdfff)) }); //~ ERROR: is no `char`
}

fn unchecked_non_null() {
    observe(unsafe { NonNull::<u8>::new_unchecked(black_box(null_mut())) }); //~ ERROR: invalid value: null
}

fn null_slice() {
    observe(unsafe { std::slice::from_raw_parts::<u8>(black_box(null()), 0) }); //~ ERROR: null
}

fn overwritten_bool() {
    let mut flag = true;
    unsafe { *(&raw mut flag).cast::<u8>() = 9 };
    observe(flag); //~ ERROR: invalid value: 9
}

union Either {
    byte: u8,
    flag: bool,
}

fn union_field() {
    let either = black_box(Either { byte: 4 });
    observe(unsafe { either.flag }); //~ ERROR: invalid value: 4
}

fn zeroed_reference() {
    let mut place = MaybeUninit::<&u32>::uninit();
    unsafe { place.as_mut_ptr().write_bytes(black_box(0), 1) };
    observe(unsafe { place.assume_init() }); //~ ERROR: invalid value: null
}

fn valid_values() {
    unsafe {
        assert!(transmute::<u8, bool>(black_box(1)));
        assert_eq!(transmute::<i8, Ordering>(black_box(-1)), Ordering::Less);
        assert_eq!(transmute::<u8, Option<bool>>(black_box(transmute(None::<bool>))), None);
        assert!(transmute::<usize, Option<fn()>>(black_box(0)).is_none());
        assert_eq!(char::from_u32_unchecked(black_box(0x10_ffff)), char::MAX);
        assert_eq!(black_box(Either { byte: 4 }).byte, 4);
        observe(transmute::<u8, MaybeUninit<bool>>(black_box(4)));
    }
}

cases![
    transmuted_bool,
    transmuted_signed_enum,
    transmuted_function,
    unchecked_char,
    unchecked_non_null,
    null_slice,
    overwritten_bool,
    union_field,
    zeroed_reference,
    valid_values,
];
