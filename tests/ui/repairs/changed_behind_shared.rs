// Shown in docs/reports.md.
include!("../../support/cases.rs");

use std::cell::UnsafeCell;

unsafe extern "C" {
    fn time(result: *mut i64) -> i64;
}

fn faulty() {
    struct Clock(i64);
    fn refresh(clock: &Clock) {
        unsafe { time((&raw const clock.0).cast_mut()) }; //~[faulty] ERROR: write through a pointer derived from a shared reference
    }
    refresh(&Clock(std::hint::black_box(0)));
}

fn repaired() {
    struct Clock(UnsafeCell<i64>);
    fn refresh(clock: &Clock) {
        unsafe { time(clock.0.get()) };
    }
    refresh(&Clock(UnsafeCell::new(0)));
}

cases![faulty, repaired];
