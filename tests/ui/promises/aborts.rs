//@ flags: -Zub-checks=yes -Adead_code
// With these checks, a plain build aborts.

include!("../../support/cases.rs");

use std::hint::black_box;

fn precondition() {
    observe(unsafe { std::num::NonZeroU8::new_unchecked(black_box(0)) }); //~ ERROR: NonZero::new_unchecked requires
}

fn misaligned() {
    let words = [0_u32; 2];
    observe(unsafe { *words.as_ptr().byte_add(black_box(1)) }); //~ ERROR: misaligned pointer
}

fn null() {
    observe(unsafe { *black_box(std::ptr::null::<u32>()) }); //~ ERROR: null pointer
}

#[repr(u8)]
enum Pair {
    First = 1,
    Second = 5,
}

fn stray_tag() {
    observe(unsafe { std::mem::transmute::<u8, Pair>(black_box(3)) }); //~ ERROR: 3 is the tag of no variant
}

cases![
    precondition,
    misaligned,
    null,
    stray_tag,
];
