//! A conservative garbage collector reads every word of its stack by address.

include!("../../support/cases.rs");

use std::hint::black_box;

#[inline(never)]
fn depth() -> usize {
    let marker = 0_usize;
    black_box(&raw const marker as usize)
}

#[inline(never)]
fn peek(address: usize) -> usize {
    unsafe { *(address as *const usize) }
}

#[inline(never)]
fn among_locals(count: fn(usize, usize, usize) -> usize, top: usize) {
    let (mut hidden, mut small) = ([0x5eed_usize; 3], 1_u8);
    black_box(&raw const small as usize);
    let (hidden, small) = (black_box(&mut hidden), black_box(&mut small));
    (hidden[0], *small) = (0x5eed, 2);
    assert!(count(depth(), top, 0x5eed) >= 3);
    (hidden[0], *small) = (0, 3);
}

fn walk(count: fn(usize, usize, usize) -> usize) {
    let top = 0_usize;
    among_locals(count, &raw const top as usize);
}

fn word_by_word() {
    walk(|low, high, wanted| (low..high).step_by(8).filter(|&at| peek(at) == wanted).count());
}

fn as_one_slice() {
    walk(|low, high, wanted| {
        let words = unsafe { std::slice::from_raw_parts(low as *const usize, (high - low) / 8) };
        words.iter().filter(|&&word| word == wanted).count()
    });
}

fn single_word_is_still_checked() {
    observe(unsafe { *(depth() as *const usize) }); //~ ERROR: use after scope
}

fn write_is_still_checked() {
    word_by_word();
    unsafe { *(depth() as *mut usize) = 1 }; //~ ERROR: use after scope
}

cases![word_by_word, as_one_slice, single_word_is_still_checked, write_is_still_checked];
