//@ cause: Only the plain loads of Rust code are checked, and a static starts with no marks.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

fn atomic_load() {
    let counter = Box::<AtomicU32>::new_uninit();
    observe(unsafe { &*counter.as_ptr() }.load(Relaxed)); //~ ERROR: uninitialised memory
}

fn in_a_static() {
    static mut NUMBER: MaybeUninit<u32> = MaybeUninit::uninit();
    black_box(unsafe { *(&raw const NUMBER).cast::<u32>() }); //~ ERROR: uninitialised memory
}

cases![atomic_load, in_a_static];
