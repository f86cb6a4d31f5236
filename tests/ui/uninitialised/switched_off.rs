//@ env: BSAN_OPTIONS=detect_uninitialised_reads=0:detect_misalignment=0:detect_invalid_values=0:detect_broken_promises=0:detect_mismatched_bindings=0
//@ checked: auxiliary/fillers.c
//@ flags: -Zub-checks=no

include!("../../support/cases.rs");

use std::hint::black_box;

unsafe extern "C" {
    fn new_status(unwanted: i32) -> *mut [u32; 2];
}

fn each_kind_goes_unreported() {
    unsafe {
        let status = new_status(0).cast::<u32>();
        assert_eq!(*status, 1);
        black_box(*status.add(1));
        black_box(*status.byte_add(1));
        black_box(char::from_u32_unchecked(black_box(0xd800)));
        black_box(black_box(u8::MAX).unchecked_add(1));
    }
}

fn other_kinds_are_still_reported() {
    observe(unsafe { *new_status(0).cast::<u32>().wrapping_add(2) }); //~ ERROR: out-of-bounds
}

cases![
    each_kind_goes_unreported,
    other_kinds_are_still_reported,
];
