//! In the IR, the tag of an optional boundary has the range of a `char`. No function takes or returns one.

use std::hint::black_box;

#[repr(u32)]
enum Boundary {
    First = 1,
    Surrogate = 0xd800,
    Last = 0x10_ffff,
}

static BOUNDARIES: [Option<Boundary>; 4] =
    [None, Some(Boundary::First), Some(Boundary::Surrogate), Some(Boundary::Last)];

fn main() {
    let is_surrogate = |boundary: &&Option<Boundary>| matches!(boundary, Some(Boundary::Surrogate));
    assert_eq!(black_box(&BOUNDARIES).iter().filter(is_surrogate).count(), 1);
}
