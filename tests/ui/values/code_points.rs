//! A code point has the range of a `char`, and may be a surrogate.
#![feature(pattern_types, pattern_type_macro)]
#![allow(internal_features, incomplete_features)]

use std::hint::black_box;
use std::mem::transmute;

#[derive(Clone, Copy)]
struct Point(std::pat::pattern_type!(u32 is 0..=0x10_ffff));

fn number(point: Point) -> u32 {
    unsafe { transmute(point.0) }
}

fn main() {
    let points: Vec<Point> = (0xd7ff..0xd802_u32).map(|it| unsafe { transmute(it) }).collect();
    assert_eq!(black_box(points).into_iter().map(number).sum::<u32>(), 3 * 0xd800);
}
