//! The optimiser must neither remove a violation nor move it to another line.

include!("../../support/cases.rs");

use std::hint::black_box;

fn identical_branches() {
    let raw = Box::into_raw(Box::new(1u32));
    drop(unsafe { Box::from_raw(raw) });
    if black_box(false) {
        observe(unsafe { &*raw });
    } else {
        observe(unsafe { &*raw }); //~ ERROR: use after free
    }
}

fn identical_functions() {
    #[inline(never)]
    fn clear_one(target: *mut u32) {
        unsafe { *target = 0 };
    }
    #[inline(never)]
    fn clear_two(target: *mut u32) {
        unsafe { *target = 0 }; //~ ERROR: derived from a shared reference
    }
    let mut value = 1;
    clear_one(&mut value);
    clear_two(&value as *const u32 as *mut u32);
}

/// With `readonly` on the parameter, LLVM would delete the store.
fn store_through_readonly_parameter() {
    #[inline(never)]
    fn clear(target: &u32) {
        unsafe { *(target as *const u32).cast_mut() = 0 }; //~ ERROR: derived from a shared reference
    }
    clear(&Box::new(1));
}

fn dead_store_to_unused_block() {
    let block = Box::into_raw(Box::new([0u8; 4]));
    unsafe { *block.cast::<u8>().add(4) = 1 }; //~ ERROR: out-of-bounds
    drop(unsafe { Box::from_raw(block) });
}

fn load_that_could_be_hoisted() {
    let raw = Box::into_raw(Box::new(1u32));
    let view = unsafe { &*raw };
    for round in 0..black_box(5) {
        observe(*view); //~ ERROR: invalidated
        if round == 3 {
            unsafe { *raw = 1 };
        }
    }
}

/// A speculated load would be a false report.
fn load_that_must_not_be_hoisted() {
    #[inline(never)]
    fn total(source: *const u32, valid: bool) -> u32 {
        (0..black_box(4)).map(|_| if valid { unsafe { *source } } else { 1 }).sum()
    }
    let raw = Box::into_raw(Box::new(2u32));
    assert_eq!(total(raw, black_box(true)), 8);
    drop(unsafe { Box::from_raw(raw) });
    assert_eq!(total(raw, black_box(false)), 4);
}

fn pointer_chosen_at_run_time() {
    let (mut writable, readable) = (1u32, 2u32);
    for choice in [true, false] {
        let target = if black_box(choice) { &raw mut writable } else { &readable as *const u32 as _ };
        unsafe { *target = 0 }; //~ ERROR: derived from a shared reference
    }
}

/// Neither comparing a pointer nor testing its niche exposes it.
fn comparisons_expose_nothing() {
    let value = Box::new(1u32);
    let maybe = Some(&*value);
    let raw: *const u32 = maybe.unwrap();
    assert!(!raw.is_null() && raw.is_aligned() && raw < raw.wrapping_add(1));
    observe(unsafe { *(raw.addr() as *const u32) }); //~ ERROR: no exposed pointer
}

cases![
    identical_branches,
    identical_functions,
    store_through_readonly_parameter,
    dead_store_to_unused_block,
    load_that_could_be_hoisted,
    load_that_must_not_be_hoisted,
    pointer_chosen_at_run_time,
    comparisons_expose_nothing,
];
