//! Pointers that leave their allocation, or never had one.
// In a debug build, rustc's own check for null would panic first.
//@ flags: -Zub-checks=no

include!("../../support/cases.rs");

use std::ptr;

#[repr(C)]
struct Header {
    kind: u32,
    flags: u32,
    length: u32,
}

/// Covers dangling-2: reading null.
fn read_null() {
    observe(unsafe { *ptr::null::<u32>() }); //~ ERROR: null
}

/// Covers dangling-2: writing null.
fn write_null() {
    unsafe { *ptr::null_mut::<u32>() = 1 }; //~ ERROR: null
}

/// Covers dangling-2: an arbitrary address with no provenance.
fn read_arbitrary_address() {
    let made_up = ptr::without_provenance::<u32>(0x7654_3210);
    observe(unsafe { *made_up }); //~ ERROR: no provenance
}

/// Covers dangling-2: the placeholder of an empty vector.
fn read_empty_vector() {
    let empty = Vec::<u32>::new();
    observe(unsafe { *empty.as_ptr() }); //~ ERROR: null
}

/// Covers dangling-2: past the end of a heap block.
fn write_past_heap_block() {
    let mut row = vec![0u8; 13];
    unsafe { *row.as_mut_ptr().add(13) = 1 }; //~ ERROR: out-of-bounds
}

/// Covers dangling-2: before the start of a heap block.
fn read_before_heap_block() {
    let row = vec![0u8; 13];
    observe(unsafe { *row.as_ptr().wrapping_sub(1) }); //~ ERROR: out-of-bounds
}

/// Covers dangling-2: past the end of a local, at an offset that the compiler can see.
fn write_past_local() {
    let mut row = [0u32; 3];
    unsafe { *(&raw mut row).cast::<u32>().add(3) = 1 }; //~ ERROR: out-of-bounds
}

/// Covers dangling-2: before the start of a local.
fn read_before_local() {
    let row = [0u32; 3];
    observe(unsafe { *row.as_ptr().wrapping_sub(1) }); //~ ERROR: out-of-bounds
}

/// Covers dangling-2: an access that starts inside and ends outside.
fn read_across_the_end() {
    let row = vec![0u8; 13];
    observe(unsafe { row.as_ptr().add(6).cast::<u64>().read_unaligned() }); //~ ERROR: out-of-bounds
}

/// Covers dangling-2: the address is that of another live block.
fn jump_into_neighbour() {
    let (own, other) = (Box::into_raw(Box::new(1u32)), Box::into_raw(Box::new(2u32)));
    observe(unsafe { *own.with_addr(other.addr()) }); //~ ERROR: out-of-bounds
}

/// Covers dangling-2: a copy that is one byte too long.
fn copy_too_long() {
    let (source, mut target) = ([1u8; 40], [0u8; 32]);
    unsafe { target.as_mut_ptr().copy_from(source.as_ptr(), 33) }; //~ ERROR: out-of-bounds
}

/// Covers dangling-2: the last round of a loop.
fn loop_one_too_far() {
    let mut row = vec![0u32; 64];
    let start = row.as_mut_ptr();
    for index in 0..=64 {
        unsafe { *start.add(index) = 1 }; //~ ERROR: out-of-bounds
    }
}

/// Covers dangling-3: arithmetic with no provenance.
fn offset_without_provenance() {
    let made_up = ptr::without_provenance::<u32>(0x7654_3210);
    let _ = unsafe { made_up.add(1) }; //~ ERROR: no provenance
}

/// Covers dangling-3: arithmetic past the end.
fn offset_too_far() {
    let row = [0u32; 3];
    let _ = unsafe { row.as_ptr().add(4) }; //~ ERROR: out-of-bounds
}

/// Covers dangling-3: arithmetic before the start.
fn offset_before_start() {
    let row = vec![0u32; 3];
    let _ = unsafe { row.as_ptr().sub(1) }; //~ ERROR: out-of-bounds
}

/// Covers dangling-3: field projection on too little memory.
fn projection_too_far() {
    let header = Box::into_raw(Box::new(0u32)).cast::<Header>();
    let _ = unsafe { &raw const (*header).length }; //~ ERROR: out-of-bounds
}

/// Covers dangling-5: a reference to more than there is.
fn reference_too_large() {
    let header = Box::into_raw(Box::new(0u32)).cast::<Header>();
    let _reference = unsafe { &*header }; //~ ERROR: out-of-bounds
}

/// Covers dangling-5: a reference with no provenance.
fn reference_without_provenance() {
    let made_up = ptr::without_provenance::<u32>(0x7654_3210);
    let _reference = unsafe { &*made_up }; //~ ERROR: no provenance
}

/// Covers dangling-5: an overlong slice.
fn slice_too_long() {
    let row = [0u32; 3];
    let _slice = unsafe { std::slice::from_raw_parts(row.as_ptr(), 4) }; //~ ERROR: out-of-bounds
}

/// Covers dangling-5: an overlong unsized tail.
fn tail_too_long() {
    #[repr(C)]
    struct Packet {
        length: u32,
        words: [u32],
    }
    let row = [0u32; 3];
    let packet = ptr::slice_from_raw_parts(row.as_ptr(), 3) as *const Packet;
    let _reference = unsafe { &*packet }; //~ ERROR: out-of-bounds
}

/// Covers dangling-6.
fn match_on_uninhabited() {
    let byte = 0u8;
    let impossible = (&raw const byte).cast::<std::convert::Infallible>();
    unsafe { match *impossible {} } //~ ERROR: unreachable
}

cases![
    read_null,
    write_null,
    read_arbitrary_address,
    read_empty_vector,
    write_past_heap_block,
    read_before_heap_block,
    write_past_local,
    read_before_local,
    read_across_the_end,
    jump_into_neighbour,
    copy_too_long,
    loop_one_too_far,
    offset_without_provenance,
    offset_too_far,
    offset_before_start,
    projection_too_far,
    reference_too_large,
    reference_without_provenance,
    slice_too_long,
    tail_too_long,
    match_on_uninhabited,
];
