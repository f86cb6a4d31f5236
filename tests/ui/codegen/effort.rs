//! Functions on which the pass spends little: very long ones, and those for the quick code generator.

include!("../../support/cases.rs");

use std::hint::black_box;

macro_rules! sixteen_times {
    ($statement:stmt) => { sixteen_times!($statement, 0 1 2 3 4 5 6 7 8 9 a b c d e f) };
    ($statement:stmt, $($_:tt)*) => { $({ stringify!($_); $statement })* };
}

#[inline(never)]
fn long(is_faulty: bool) {
    let mut list = Vec::new();
    sixteen_times!(sixteen_times!(assert_eq!(list.push(black_box(7u32).to_string()), ())));
    let first = &raw const list[0];
    if is_faulty {
        list.shrink_to(0);
        list.reserve(1000);
    }
    assert_eq!(unsafe { (*first).len() }, 1); //~[fault_in_a_long_function] ERROR: use after free
}

fn long_function() {
    long(black_box(false));
}

fn fault_in_a_long_function() {
    long(black_box(true));
}

#[inline]
fn with_buffer<const KIND: u8>() -> u8 {
    let buffer = [KIND; 16 << 10];
    black_box(&buffer)[100]
}

#[inline(never)]
fn descend(depth: u32) -> u32 {
    macro_rules! each {
        ($($kind:literal)*) => { 0 $(+ u32::from(with_buffer::<$kind>()))* };
    }
    let here = each!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16);
    if depth == 0 { here } else { here + descend(depth - 1) }
}

/// The sixteen buffers of a frame take 256 KiB unless they share a place.
fn inlined_variables_share_the_frame() {
    let thread = std::thread::Builder::new().stack_size(1 << 20).spawn(|| descend(99));
    assert_eq!(thread.unwrap().join().unwrap(), 13_600);
}

cases![long_function, fault_in_a_long_function, inlined_variables_share_the_frame];
