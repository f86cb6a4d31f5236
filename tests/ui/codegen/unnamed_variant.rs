//! rustc retags these raw pointers as the other variant's reference, and no variable has the enum's type.
//@ checked: auxiliary/operand.c

include!("../../support/cases.rs");

use std::hint::black_box;
use std::ptr::null;

#[repr(u8)]
#[allow(dead_code)]
enum Operand<'a> {
    Byte(&'a u8) = 1,
    Raw(*const u8) = 0,
}

unsafe extern "C" {
    safe fn is_null(operand: Operand) -> i32;
}

fn handed_to_c() {
    assert_eq!(is_null(Operand::Raw(null())), 1);
}

/// Its size differs, so that the cases say nothing of each other's types.
#[repr(u8)]
#[allow(dead_code)]
enum Wide<'a> {
    Words(&'a [u64; 3]) = 1,
    Raw(*const u8) = 0,
}

fn inside_a_struct() {
    let holder = (1_u64, Wide::Raw(black_box(null())), 2_u64);
    black_box(&holder);
}

cases![handed_to_c, inside_a_struct];
