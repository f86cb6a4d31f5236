//! Lending each large field in turn skips what was read last time, and nothing that was written since.

include!("../../support/cases.rs");

use std::hint::black_box;

const LENGTH: usize = 4096;

#[repr(C)]
struct Tables([u32; LENGTH], [u32; LENGTH]);

#[inline(never)]
fn count(table: &mut [u32; LENGTH], index: usize) {
    black_box(table)[index * 7 % LENGTH] += 1;
}

#[inline(never)]
fn fill(tables: *mut Tables) {
    for index in 0..LENGTH {
        unsafe { count(&mut (*tables).0, index) };
        unsafe { count(&mut (*tables).1, index) }; //~[written_meanwhile] ERROR: invalidated
    }
}

fn run(meanwhile: fn(*mut Tables)) {
    let owner = Box::into_raw(Box::new(Tables([0; LENGTH], [0; LENGTH])));
    let tables = black_box(unsafe { &mut *owner });
    fill(tables);
    let tables = std::ptr::from_mut(tables);
    fill(tables);
    meanwhile(owner);
    fill(tables);
}

fn left_alone() {
    run(|_| {});
}

fn written_meanwhile() {
    run(|owner| unsafe { (*owner).1[LENGTH / 2] = 1 });
}

cases![left_alone, written_meanwhile];
