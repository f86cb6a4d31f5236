//! Copies that keep a pointer usable.

include!("../../support/cases.rs");

use std::mem::{MaybeUninit, transmute};

/// Copies a pointer in pieces over a stale one with the same address, and writes through the copy.
fn copy_in_pieces<Piece: Copy>() {
    let mut score = 1u32;
    let mut copy = &mut score as *mut u32;
    score = 2;
    let original = &raw mut score;
    let from = (&raw const original).cast::<MaybeUninit<Piece>>();
    let to = (&raw mut copy).cast::<MaybeUninit<Piece>>();
    for index in (0..8 / size_of::<Piece>()).rev() {
        unsafe { *to.add(index) = *from.add(index) };
    }
    unsafe { *copy += 1 };
    assert_eq!(score, 3);
}

/// Covers provenance-6: bytewise.
fn bytewise() {
    copy_in_pieces::<u8>();
}

/// Covers provenance-6: in chunks.
fn chunked() {
    copy_in_pieces::<u16>();
    copy_in_pieces::<u32>();
    copy_in_pieces::<[u8; 4]>();
    copy_in_pieces::<usize>();
}

/// Covers provenance-6: at every misalignment.
fn misaligned() {
    let mut score = 0u32;
    for shift in 0..8 {
        let mut buffer = [MaybeUninit::<u8>::uninit(); 32];
        let start = buffer.as_mut_ptr();
        unsafe {
            start.add(shift).cast::<*mut u32>().write_unaligned(&mut score);
            start.add(19).copy_from(start.add(shift), 8);
            *start.add(19).cast::<*mut u32>().read_unaligned() += 1;
        }
    }
    assert_eq!(score, 8);
}

/// Covers provenance-7: reading a pointer's bytes leaves it intact.
fn bytes_read_as_integers() {
    let score = 5u32;
    let pointer = &raw const score;
    let word = unsafe { *(&raw const pointer).cast::<usize>() };
    let bytes = unsafe { *(&raw const pointer).cast::<[u8; 8]>() };
    assert_eq!((word, usize::from_ne_bytes(bytes)), (pointer.addr(), pointer.addr()));
    assert_eq!(unsafe { *pointer }, 5);
}

/// Covers provenance-7: reattaching an address.
fn address_reattached() {
    let scores = [5u32, 6];
    let start = scores.as_ptr();
    let address: usize = unsafe { transmute(start) };
    assert_eq!(unsafe { *start.with_addr(address + 4) }, 6);
    let tagged = start.map_addr(|address| address | 1 << 60 | 1);
    assert_eq!(unsafe { *tagged.map_addr(|address| address & !(1 << 60 | 1)) }, 5);
}

/// Swapping goes through memory in chunks of its own choosing.
fn swapped_structs() {
    let (mut left, mut right) = (1u32, 2u32);
    let mut one = (&mut left, [0u8; 37], String::from("one"));
    let mut two = (&mut right, [1u8; 37], String::from("two"));
    std::mem::swap(&mut one, &mut two);
    *one.0 += 10;
    two.2.push('!');
    assert_eq!((*one.0, *two.0, &*one.2, &*two.2), (12, 1, "two", "one!"));
}

cases![bytewise, chunked, misaligned, bytes_read_as_integers, address_reattached, swapped_structs];
