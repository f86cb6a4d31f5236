//@ flags: -Zub-checks=no

include!("../../support/cases.rs");

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

#[repr(C, align(64))]
struct Page([u8; 128]);

fn page_at(offset: usize) -> *mut u8 {
    unsafe { Box::into_raw(Box::new(Page([1; 128]))).cast::<u8>().add(black_box(offset)) }
}

fn read() {
    observe(unsafe { *page_at(1).cast::<u32>() }); //~ ERROR: misaligned read
}

fn read_of_a_local() {
    let words = [0_u32; 2];
    let _value = unsafe { *(&raw const words).byte_add(2).cast::<u32>() }; //~ ERROR: misaligned read
}

fn write() {
    unsafe { *page_at(4).cast::<u64>() = 3 }; //~ ERROR: misaligned write
}

fn library_read() {
    observe(unsafe { page_at(1).cast::<u16>().read() }); //~ ERROR: misaligned read
}

fn copy() {
    let mut to = [0_u32; 8];
    unsafe { page_at(2).cast::<u32>().copy_to(to.as_mut_ptr(), 8) }; //~ ERROR: misaligned read
}

fn unused_reference() {
    let _view: &u64 = unsafe { &*page_at(4).cast() }; //~ ERROR: misaligned reference
}

fn reference_as_argument() {
    let counter = page_at(2).cast::<AtomicU32>();
    unsafe { (*counter).fetch_add(1, Ordering::Relaxed) }; //~ ERROR: misaligned reference
}

fn optional_reference() {
    black_box(unsafe { page_at(2).cast::<u32>().as_ref() }.copied()); //~ ERROR: misaligned reference
}

fn atomic_from_a_pointer() {
    unsafe { AtomicU32::from_ptr(page_at(2).cast()) }.load(Ordering::Relaxed); //~ ERROR: misaligned reference
}

fn over_aligned_reference() {
    let _page: &Page = unsafe { &*page_at(0).cast::<Page>() };
    let _line: &Line = unsafe { &*page_at(16).cast::<Line>() }; //~ ERROR: multiple of 32
}

#[repr(align(32))]
struct Line(#[allow(dead_code)] u8);

fn slice() {
    let length = unsafe { std::slice::from_raw_parts(page_at(1).cast::<u16>(), 4) }.len(); //~ ERROR: misaligned reference
    observe(length);
}

fn field_of_packed_struct() {
    let packed = page_at(0).cast::<Packed>();
    observe(unsafe { (&raw const (*packed).length).read() }); //~ ERROR: misaligned read
}

fn vector() {
    observe(unsafe { std::arch::x86_64::_mm_load_si128(page_at(8).cast()) }); //~ ERROR: multiple of 16
}

#[repr(C, packed)]
#[derive(Clone, Copy)]
struct Packed {
    kind: u8,
    length: u32,
}

fn what_needs_no_alignment() {
    unsafe {
        let odd = page_at(1);
        odd.cast::<u64>().write_unaligned(7);
        assert_eq!(odd.cast::<u64>().read_unaligned(), 7);
        let packed = &mut *odd.cast::<Packed>();
        packed.length += 2;
        assert_eq!(({ packed.kind }, { packed.length }), (7, 2));
        observe(&raw const *odd.cast::<u64>());
        observe(std::arch::x86_64::_mm_loadu_si128(odd.cast()));
    }
}

fn aligned_by_arithmetic() {
    unsafe {
        let bytes = std::slice::from_raw_parts(page_at(1), 100);
        assert_eq!(bytes.align_to::<u32>().1[0], 0x0101_0101);
        let byte: &u8 = &*page_at(8);
        assert_eq!(*(byte as *const u8).cast::<u8>(), 1);
        assert_eq!(*page_at(3).add(5).cast::<u16>(), 0x0101);
    }
}

cases![
    read,
    read_of_a_local,
    write,
    library_read,
    copy,
    unused_reference,
    reference_as_argument,
    optional_reference,
    atomic_from_a_pointer,
    over_aligned_reference,
    slice,
    field_of_packed_struct,
    vector,
    what_needs_no_alignment,
    aligned_by_arithmetic,
];
