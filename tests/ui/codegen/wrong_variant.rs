//! rustc takes the discriminant of an enum in registers for its variant's index, so it retags these
//! raw pointers as another variant's reference.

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

fn variants_counted_from_one() {
    #[repr(u32)]
    enum Target<'a> {
        Out(*mut u16) = 1,
        In(&'a u16) = 2,
    }
    #[inline(never)]
    fn touch(target: Target) -> u16 {
        match target {
            Target::Out(place) => unsafe { place.replace(3) },
            Target::In(value) => *value,
        }
    }
    let mut value = 2;
    assert_eq!(touch(Target::Out(&raw mut value)) + touch(Target::In(&value)), 5);
}

fn references_of_other_sizes_are_still_checked() {
    let mut limit = 70u64;
    let raw = &raw mut limit;
    let view = unsafe { &*raw };
    unsafe { *raw = 80 };
    observe(*view); //~ ERROR: invalidated
}

cases![
    raw_pointer_beside_a_reference,
    variants_counted_from_one,
    references_of_other_sizes_are_still_checked,
];
