//! A pointer keeps its tag when it is copied a byte at a time, and beside the fields of a packed struct.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::mem::{MaybeUninit, transmute};

type Byte = MaybeUninit<u8>;

fn copied_by_index() {
    let owner = Box::into_raw(Box::new(1u32));
    let bytes: [Byte; 8] = unsafe { transmute(&mut *owner) };
    let mut copy = [Byte::uninit(); 8];
    for index in 0..8 {
        copy[index] = bytes[index];
    }
    let stale: *mut u32 = unsafe { transmute(copy) };
    unsafe { *owner = 2 };
    unsafe { *stale = 3 }; //~ ERROR: invalidated
}

#[inline(never)]
unsafe fn copy_backwards(to: *mut Byte, from: *const Byte, count: usize) {
    for index in (0..count).rev() {
        unsafe { *to.add(index) = *from.add(index) };
    }
}

fn copied_through_an_odd_place() {
    let owner = Box::into_raw(Box::new(1u32));
    let (mut staging, mut stale) = (vec![Byte::uninit(); 16], std::ptr::null_mut::<u32>());
    unsafe {
        let pointer: *mut u32 = &mut *owner;
        copy_backwards(staging.as_mut_ptr().add(3), (&raw const pointer).cast(), 8);
        copy_backwards((&raw mut stale).cast(), staging.as_ptr().add(3), 8);
        *owner = 2;
        *stale = 3; //~ ERROR: invalidated
    }
}

fn copied_over_a_stale_twin() {
    let owner = Box::into_raw(Box::new(1u32));
    unsafe {
        let mut pointers: [*mut u32; 2] = [&mut *owner, owner];
        *owner = 2;
        let start = pointers.as_mut_ptr().cast::<Byte>();
        copy_backwards(start, start.add(8), 8);
        *pointers[0] = 3;
    }
}

fn swapped_with_a_stale_twin() {
    let owner = Box::into_raw(Box::new(1u32));
    unsafe {
        let mut pointers: [*mut u32; 2] = [owner, &mut *owner];
        *owner = 2;
        let start = pointers.as_mut_ptr().cast::<Byte>();
        for index in 0..black_box(8) {
            let (first, second) = (*start.add(index), *start.add(8 + index));
            *start.add(index) = second;
            *start.add(8 + index) = first;
        }
        *pointers[1] = 3;
    }
}

#[repr(C, packed)]
#[derive(Clone, Copy)]
struct Packed {
    count: u8,
    target: *mut u32,
}

fn packed_and_passed_by_value() {
    #[inline(never)]
    fn counted(mut packed: Packed) -> Packed {
        packed.count += 1;
        packed
    }
    let owner = Box::into_raw(Box::new(1u32));
    let mut packed = Packed { count: 0, target: unsafe { &mut *owner } };
    black_box(&mut packed).count = 5;
    let target = counted(packed).target;
    unsafe { *owner = 2 };
    unsafe { *target = 3 }; //~ ERROR: invalidated
}

cases![
    copied_by_index,
    copied_through_an_odd_place,
    copied_over_a_stale_twin,
    swapped_with_a_stale_twin,
    packed_and_passed_by_value,
];
