//! Every cast in the source exposes, whatever becomes of the integer. The compilers' own do not.
//@ checked: auxiliary/integers.c

include!("../../support/cases.rs");

use std::hint::black_box;
use std::sync::Mutex;

unsafe extern "C" {
    safe fn distance(target: *mut u32, base: *mut u32) -> isize;
    safe fn elements_between(start: *mut u32, end: *mut u32) -> isize;
    safe fn is_aligned(pointer: *mut u32) -> i32;
    safe fn through_a_union(pointer: *mut u32) -> usize;
    safe fn through_a_copy(place: &*mut u32) -> usize;
}

fn write_after(cast: fn(*mut u32)) {
    let number = Box::into_raw(Box::new(0));
    cast(number);
    unsafe { *(number.addr() as *mut u32) = 1 }; //~[pointer_subtraction_in_c, checks_that_rustc_adds] ERROR: no exposed pointer
}

fn integer_is_only_tested() {
    write_after(|number| assert!(number as usize & 3 == 0));
    write_after(|number| assert!(number as usize != 0));
    write_after(|number| _ = black_box(number as usize == 0));
    write_after(|number| _ = is_aligned(number));
}

fn casts_are_subtracted_in_c() {
    write_after(|number| _ = distance(number, std::ptr::null_mut()));
}

fn c_reads_the_bytes() {
    write_after(|number| _ = through_a_union(number));
    write_after(|number| _ = through_a_copy(&number));
}

fn pointer_subtraction_in_c() {
    write_after(|number| _ = elements_between(number, number));
}

fn checks_that_rustc_adds() {
    write_after(|number| {
        if let Some(pointer) = black_box(std::ptr::NonNull::new(number)) {
            unsafe { *pointer.as_ptr() = 2 };
        }
    });
}

fn handles_to_objects_with_cells_are_reused() {
    #[inline(never)]
    fn object<'a>(handle: usize) -> &'a (u8, Mutex<Vec<u8>>) {
        unsafe { &*(handle as *const _) }
    }
    for id in 0..200_u8 {
        let handle = Box::into_raw(Box::new((id, Mutex::new(vec![id])))) as usize;
        (0..4).for_each(|_| object(handle).1.lock().unwrap().push(object(handle).0));
        drop(unsafe { Box::from_raw(handle as *mut (u8, Mutex<Vec<u8>>)) });
    }
}

cases![
    integer_is_only_tested,
    casts_are_subtracted_in_c,
    c_reads_the_bytes,
    pointer_subtraction_in_c,
    checks_that_rustc_adds,
    handles_to_objects_with_cells_are_reused,
];
