//! Violations that show only if a retag has its pointee's true size.
#![feature(freeze)]

include!("../../support/cases.rs");

use std::fmt::Debug;
use std::marker::Freeze;

fn write_under_slice_argument() {
    fn scan(_words: &[u32], last: *mut u8) {
        unsafe { *last = 1 }; //~ ERROR: running call
    }
    let words: *mut [u32; 5] = &mut [0; 5];
    unsafe { scan(&*words, words.cast::<u8>().add(19)) };
}

fn write_under_mutable_slice_argument() {
    fn scan(_rows: &mut [(u64, String)], last: *mut u64) {
        unsafe { *last = 1 }; //~ ERROR: running call
    }
    let rows: *mut [(u64, String); 3] = &mut Default::default();
    unsafe { scan(&mut *rows, &raw mut (*rows)[2].0) };
}

fn write_under_str_argument() {
    fn scan(_text: &str, last: *mut u8) {
        unsafe { *last = b'!' }; //~ ERROR: running call
    }
    let text = Box::into_raw(Box::<str>::from("notice"));
    unsafe { scan(&*text, text.cast::<u8>().add(5)) };
}

fn write_under_dyn_argument() {
    fn scan(_object: &(dyn Debug + Freeze), last: *mut u16) {
        unsafe { *last = 1 }; //~ ERROR: running call
    }
    let object: *mut [u16; 3] = &mut [0; 3];
    unsafe { scan(&*object, &raw mut (*object)[2]) };
}

fn write_under_boxed_slice_argument() {
    fn scan(_words: Box<[u32]>, last: *mut u32) {
        unsafe { *last = 1 }; //~ ERROR: running call
    }
    let words = Box::into_raw(vec![0u32; 5].into_boxed_slice());
    unsafe { scan(Box::from_raw(words), &raw mut (*words)[4]) };
}

fn write_under_unsized_tail() {
    struct Packet<Body: ?Sized> {
        kind: u64,
        body: Body,
    }
    fn scan(_packet: &Packet<[u16]>, last: *mut u16) {
        unsafe { *last = 1 }; //~ ERROR: running call
    }
    let packet: *mut Packet<[u16; 7]> = &mut Packet { kind: 0, body: [0; 7] };
    unsafe { scan(&*packet, &raw mut (*packet).body[6]) };
}

fn free_under_str_in_struct() {
    struct Token<'a> {
        text: &'a str,
        line: usize,
    }
    fn finish(_token: Token, source: *mut str) {
        drop(unsafe { Box::from_raw(source) }); //~ ERROR: running call
    }
    let source = Box::into_raw(Box::<str>::from("notice"));
    finish(Token { text: unsafe { &*source }, line: 1 }, source);
}

fn slice_reborrow_freezes() {
    let words: *mut [u32] = &mut [0; 5];
    let last = unsafe { &mut (*words)[4] };
    *last = 1;
    let _all = unsafe { &*words };
    *last = 2; //~ ERROR: become read-only
}

fn invalidated_slice_reborrowed() {
    let words: *mut [u32] = &mut [0; 5];
    let all = unsafe { &*words };
    unsafe { (*words)[4] = 1 };
    let _again = &*all; //~ ERROR: invalidated
}

fn dyn_larger_than_its_block() {
    let object = Box::into_raw(Box::new(0u32)).cast::<[u32; 2]>() as *const dyn Debug;
    let _reference = unsafe { &*object }; //~ ERROR: out-of-bounds
}

cases![
    write_under_slice_argument,
    write_under_mutable_slice_argument,
    write_under_str_argument,
    write_under_dyn_argument,
    write_under_boxed_slice_argument,
    write_under_unsized_tail,
    free_under_str_in_struct,
    slice_reborrow_freezes,
    invalidated_slice_reborrowed,
    dyn_larger_than_its_block,
];
