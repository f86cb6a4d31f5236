//! Statics and constants are allocations.

include!("../../support/cases.rs");

use std::sync::Mutex;

static mut TOTAL: u32 = 0;
static PRIMES: [u16; 4] = [2, 3, 5, 7];

fn static_mut_through_many_pointers() {
    static mut ALIAS: *mut u32 = &raw mut TOTAL;
    unsafe {
        for _ in 0..3 {
            *&mut *(&raw mut TOTAL) += 1;
            *ALIAS *= 2;
            TOTAL += 1;
        }
        assert_eq!(*ALIAS, 21);
    }
}

fn statics_that_refer_to_each_other() {
    struct Station(&'static str, &'static Station, Mutex<u32>);
    static NORTH: Station = Station("north", &SOUTH, Mutex::new(0));
    static SOUTH: Station = Station("south", &NORTH, Mutex::new(0));
    let mut station = &NORTH;
    for _ in 0..5 {
        *station.2.lock().unwrap() += 1;
        station = station.1;
    }
    assert_eq!((station.0, *NORTH.2.lock().unwrap()), ("south", 3));
}

/// The linker may overlap these.
fn constants_with_common_bytes() {
    let (long, short) = (c"read the manual", c"manual");
    assert!(long.to_bytes().ends_with(short.to_bytes()));
    let (words, bytes): (&[u32; 2], &[u8; 8]) = (&[1, 0], &[1, 0, 0, 0, 0, 0, 0, 0]);
    assert_eq!(words[0] + u32::from(bytes[7]), 1);
}

/// The references that are retagged here lie in read-only memory.
fn references_in_a_constant() {
    const NAMES: [&str; 3] = ["ash", "birch", "cedar"];
    static TREES: (u8, [Option<&[u16]>; 3]) = (1, [Some(&PRIMES), None, Some(&[11])]);
    #[inline(never)]
    fn letters(names: [&str; 3]) -> usize {
        names.iter().map(|name| name.bytes().filter(u8::is_ascii).count()).sum()
    }
    #[inline(never)]
    fn total(trees: (u8, [Option<&[u16]>; 3])) -> u16 {
        trees.1.into_iter().flatten().flatten().sum()
    }
    for _ in 0..3 {
        assert_eq!((letters(NAMES), total(TREES)), (13, 28));
    }
}

fn static_mut_reference_invalidated() {
    let total = unsafe { &mut *(&raw mut TOTAL) };
    unsafe { TOTAL = 1 };
    *total = 2; //~ ERROR: invalidated
}

fn static_written_under_argument() {
    fn add(amount: &u32) {
        unsafe { TOTAL += *amount }; //~ ERROR: running call
    }
    add(unsafe { &*(&raw const TOTAL) });
}

fn read_past_static() {
    observe(unsafe { *PRIMES.as_ptr().add(4) }); //~ ERROR: out-of-bounds
}

fn write_to_immutable_static() {
    unsafe { *(&raw const PRIMES[1]).cast_mut() = 4 }; //~ ERROR: read-only memory
}

fn write_to_literal() {
    unsafe { *"literal".as_ptr().cast_mut() = b'L' }; //~ ERROR: write
}

fn read_past_constant() {
    const ROW: &[u8; 3] = &[9, 8, 7];
    observe(unsafe { *ROW.as_ptr().add(3) }); //~ ERROR: out-of-bounds
}

fn read_past_pointer_in_static() {
    static TABLES: [&[u16]; 2] = [&PRIMES, &[11]];
    observe(unsafe { *TABLES[0].as_ptr().add(4) }); //~ ERROR: out-of-bounds
}

cases![
    static_mut_through_many_pointers,
    statics_that_refer_to_each_other,
    constants_with_common_bytes,
    references_in_a_constant,
    static_mut_reference_invalidated,
    static_written_under_argument,
    read_past_static,
    write_to_immutable_static,
    write_to_literal,
    read_past_constant,
    read_past_pointer_in_static,
];
