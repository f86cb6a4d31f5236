//! A correct program that is reported.
//@ cause: rustc takes the discriminant of an enum in registers for its variant's index, so it retags
//@ cause: this raw pointer as the other variant's reference. The IR is that of a real reborrow.

include!("../../support/cases.rs");

fn raw_pointer_beside_a_reference() {
    #[repr(u8)]
    enum Operand<'a> {
        Byte(&'a u8) = 1,
        Raw(*const u8) = 0,
    }
    observe(Operand::Byte(&1));
    observe(Operand::Raw(std::ptr::null()));
}

cases![raw_pointer_beside_a_reference];
