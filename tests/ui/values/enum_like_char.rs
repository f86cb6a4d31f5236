//! In the IR, these tags have the range of a `char`. No function takes or returns one.

use std::hint::black_box;

#[repr(u32)]
enum Boundary {
    First = 0,
    Surrogate = 0xd800,
    Last = 0x10_ffff,
}

static BOUNDARIES: [Boundary; 3] = [Boundary::First, Boundary::Surrogate, Boundary::Last];

fn main() {
    let is_surrogate = |boundary: &&Boundary| matches!(boundary, Boundary::Surrogate);
    assert_eq!(black_box(&BOUNDARIES).iter().filter(is_surrogate).count(), 1);
}
