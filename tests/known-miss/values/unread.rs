//@ cause: rustc moves a large struct as bytes, and gives an enum's tag one range whatever gaps it has.
//@ flags: -Zub-checks=no -Adead_code

include!("../../support/cases.rs");

use std::hint::black_box;
use std::mem::transmute;

#[repr(C)]
struct Flags([bool; 32]);

#[repr(u8)]
enum Sparse {
    Low = 1,
    High = 9,
}

fn field_of_a_moved_struct() {
    black_box(unsafe { transmute::<[u8; 32], Flags>(black_box([7; 32])) }); //~ ERROR: invalid value
}

fn tag_in_a_gap() {
    black_box(unsafe { transmute::<u8, Sparse>(black_box(5)) }); //~ ERROR: invalid value
}

cases![
    field_of_a_moved_struct,
    tag_in_a_gap,
];
