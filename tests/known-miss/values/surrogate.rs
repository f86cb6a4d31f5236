//@ cause: In the IR a `char` looks like any other type with its range, and this crate has such a type.
//@ flags: -Zub-checks=no -Adead_code -Aunnecessary_transmutes

use std::hint::black_box;
use std::mem::transmute;

#[repr(u32)]
enum Boundary {
    First = 0,
    Surrogate = 0xd800,
    Last = 0x10_ffff,
}

fn main() {
    black_box(Boundary::Last);
    let letter = unsafe { transmute::<u32, char>(black_box(0xd800)) }; //~ ERROR: invalid value
    black_box(letter as u32);
}
