//! The library's own code point has the range of a `char`, and may be a surrogate.
#![feature(wtf8_internals)]
#![allow(internal_features)]

use core::wtf8::CodePoint;
use std::hint::black_box;

fn main() {
    let points = [unsafe { CodePoint::from_u32_unchecked(black_box(0xd83d)) }];
    assert_eq!(black_box(&points)[0].to_u32(), 0xd83d);
    assert_eq!(CodePoint::from_u32(black_box(0xd83d)), Some(points[0]));
    assert_eq!(format!("{:?}", points[0]), "U+D83D");
}
