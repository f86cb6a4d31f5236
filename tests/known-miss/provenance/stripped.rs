//! Copies that strip a pointer of its provenance.
//@ cause: The IR copies real pointers as integers and in pieces too, and spells a transmute as it
//@ cause: does a cast. Such a copy has unknown provenance, or is a wildcard.

include!("../../support/cases.rs");

use std::mem::{MaybeUninit, transmute};

/// Covers provenance-1: transmutes.
fn transmuted_to_integer() {
    let score = 5u32;
    let address: usize = unsafe { transmute(&raw const score) };
    let copy: *const u32 = unsafe { transmute(address) };
    observe(unsafe { *copy }); //~ ERROR: no provenance
}

/// Covers provenance-1: as a slice's length.
fn carried_as_length() {
    let score = 5u32;
    let wide: *const [()] = unsafe { transmute([&raw const score; 2]) };
    let [_, copy]: [*const u32; 2] = unsafe { transmute(wide) };
    observe(unsafe { *copy }); //~ ERROR: no provenance
}

/// Covers provenance-1: as a discriminant.
fn carried_as_discriminant() {
    #[repr(usize)]
    enum Signal {
        Stop = 1,
        Go = 2,
    }
    let score = 5u32;
    let original = &raw const score;
    let signal: Signal = unsafe { transmute(original.with_addr(2)) };
    let copy: *const u32 = unsafe { transmute(signal) };
    observe(unsafe { *copy.with_addr(original.addr()) }); //~ ERROR: no provenance
}

/// Covers provenance-2: reversing the bytes gives the right address.
fn bytes_reordered() {
    let score = 5u32;
    let backwards = (&raw const score).map_addr(usize::swap_bytes);
    let mut bytes: [MaybeUninit<u8>; 8] = unsafe { transmute(backwards) };
    bytes.reverse();
    let pointer: *const u32 = unsafe { transmute(bytes) };
    observe(unsafe { *pointer }); //~ ERROR: no provenance
}

/// Covers provenance-3.
fn split_by_pointer_copies() {
    let score = 5u32;
    let mut buffer = [0u32; 4];
    let halves = buffer.as_mut_ptr().cast::<*const u32>();
    unsafe {
        halves.byte_add(4).write_unaligned(&raw const score);
        halves.write_unaligned(halves.read_unaligned());
        halves.add(1).write_unaligned(halves.add(1).read_unaligned());
        observe(*halves.byte_add(4).read_unaligned()); //~ ERROR: no provenance
    }
}

cases![
    transmuted_to_integer,
    carried_as_length,
    carried_as_discriminant,
    bytes_reordered,
    split_by_pointer_copies,
];
