//! A correct program that is reported.
//@ checked: auxiliary/operand.c
//@ cause: rustc retags this raw pointer as the other variant's reference. No variable has the enum's
//@ cause: type, so the debug information does not warn of it.

#[repr(u8)]
#[allow(dead_code)]
enum Operand<'a> {
    Byte(&'a u8) = 1,
    Raw(*const u8) = 0,
}

unsafe extern "C" {
    safe fn is_null(operand: Operand) -> i32;
}

fn main() {
    assert_eq!(is_null(Operand::Raw(std::ptr::null())), 1);
}
