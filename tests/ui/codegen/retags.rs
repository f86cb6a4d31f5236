//! Shapes for which rustc emits too many retags, too few, or the wrong ones.

include!("../../support/cases.rs");

fn two_thousand_references() {
    #[inline(never)]
    fn total(references: [&u32; 2000]) -> u32 {
        references.iter().copied().sum()
    }
    assert_eq!(total([&*Box::new(3); 2000]), 6000);
}

/// rustc takes the variants in order of declaration, whatever their discriminants.
fn discriminants_out_of_order() {
    #[repr(u8)]
    enum Access<'a> {
        Read(&'a u8) = 1,
        Write(&'a mut u8) = 0,
    }
    #[inline(never)]
    fn perform(access: Access) -> u8 {
        match access {
            Access::Read(byte) => *byte,
            Access::Write(byte) => std::mem::replace(byte, 9),
        }
    }
    let mut byte = 4;
    assert_eq!(perform(Access::Write(&mut byte)), 4);
    assert_eq!(perform(Access::Read(&byte)), 9);
}

/// The other variant's retag would reach past the pointee.
fn discriminants_with_other_sizes() {
    #[repr(u8)]
    enum Operand<'a> {
        Wide(&'a [u64; 4]) = 2,
        Narrow(&'a u8) = 0,
        Absent = 1,
    }
    #[inline(never)]
    fn value(operand: Operand) -> u64 {
        match operand {
            Operand::Wide(words) => words[3],
            Operand::Narrow(byte) => u64::from(*byte),
            Operand::Absent => 0,
        }
    }
    let narrow = value(Operand::Narrow(&Box::new(1)));
    assert_eq!(narrow + value(Operand::Wide(&[2; 4])) + value(Operand::Absent), 3);
}

fn references_returned_in_memory() {
    #[inline(never)]
    fn split(row: &mut [u32; 3]) -> [&mut u32; 3] {
        row.each_mut()
    }
    let mut row = [1, 2, 3];
    let [first, second, third] = split(&mut row);
    *first += *third;
    *second += *first;
    assert_eq!(row, [4, 6, 3]);
}

fn invalidated_reference_returned_in_memory() {
    fn raise<'a>(raw: *mut u32) -> ([u64; 3], &'a u32) {
        let entry = ([0; 3], unsafe { &*raw });
        unsafe { *raw = 80 };
        entry //~ ERROR: invalidated
    }
    raise(&mut 70);
}

fn last_of_many_references_protected() {
    fn total(_references: [&u32; 40], last: *mut u32) {
        unsafe { *last = 0 }; //~ ERROR: running call
    }
    let row: *mut [u32; 40] = &mut [1; 40];
    total(std::array::from_fn(|index| unsafe { &(*row)[index] }), unsafe { &raw mut (*row)[39] });
}

cases![
    two_thousand_references,
    discriminants_out_of_order,
    discriminants_with_other_sizes,
    references_returned_in_memory,
    invalidated_reference_returned_in_memory,
    last_of_many_references_protected,
];
