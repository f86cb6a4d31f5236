//! A code point has the range of a `char`, and may be a surrogate.
#![feature(pattern_types, pattern_type_macro)]
#![allow(internal_features, incomplete_features)]

use std::hint::black_box;
use std::mem::transmute;

#[derive(Clone, Copy)]
struct Point(std::pat::pattern_type!(u32 is 0..=0x10_ffff));

fn add(sum: u32, point: Point) -> u32 {
    sum + unsafe { transmute::<Point, u32>(point) }
}

fn main() {
    let points: [Point; 3] = unsafe { transmute([0xd7ff, 0xd800, 0xd801]) };
    assert_eq!(add(1, black_box(&points)[1]), 0xd801);
}
