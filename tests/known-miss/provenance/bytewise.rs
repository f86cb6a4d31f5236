//! A pointer that is copied one byte at a time keeps its tag.
//@ cause: Provenance is kept for whole words. A copy in smaller loads and stores has unknown
//@ cause: provenance.

use std::mem::{MaybeUninit, transmute};

fn main() {
    let owner = Box::into_raw(Box::new(1u32));
    let bytes: [MaybeUninit<u8>; 8] = unsafe { transmute(&mut *owner) };
    let mut copy = [MaybeUninit::<u8>::uninit(); 8];
    for index in 0..8 {
        copy[index] = bytes[index];
    }
    let stale: *mut u32 = unsafe { transmute(copy) };
    unsafe { *owner = 2 };
    unsafe { *stale = 3 }; //~ ERROR: invalidated
}
