//! Calls that do little, next to much memory that they leave alone.

use std::hint::black_box;
use std::mem::MaybeUninit;

/// Each call has a large local, and uses one byte of it.
pub fn big_frame(n: usize) -> u64 {
    #[inline(never)]
    fn step(turn: usize) -> u8 {
        let mut buffer = MaybeUninit::<[u8; 1 << 20]>::uninit();
        let start = black_box(buffer.as_mut_ptr().cast::<u8>());
        // SAFETY: the byte is in the buffer, and is written before it is read.
        unsafe {
            start.write(turn as u8);
            start.read()
        }
    }
    (0..n).map(|turn| u64::from(step(turn))).sum()
}

/// Unchecked code is given each element in turn of a vector that holds pointers.
pub fn unchecked(n: usize) -> u64 {
    /// The size and alignment of `struct tm`.
    type Time = [i64; 7];
    #[derive(Clone)]
    #[repr(C)]
    struct Row {
        time: Time,
        name: &'static str,
    }
    unsafe extern "C" {
        fn timegm(time: *mut Time) -> i64;
    }
    let mut rows = vec![Row { time: [0; 7], name: "" }; n];
    let mut sum = 0;
    for row in &mut rows {
        row.name = "x";
        // SAFETY: all zeros is a valid `struct tm`.
        sum += unsafe { timegm(&mut row.time) }.unsigned_abs();
    }
    sum
}
