//! What the options ask of the wrapper. Linked without the core, it is asked for nothing.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicUsize};

use bsan_abi::entry;

static WANTED_BYTES: AtomicUsize = AtomicUsize::new(0);
static MARKED_BYTES: AtomicUsize = AtomicUsize::new(0);
static FINDS_LEAKS: AtomicBool = AtomicBool::new(false);
static IS_STRICT_ABOUT_C: AtomicBool = AtomicBool::new(false);

/// Follows the start of the core, and each constructor that may have brought settings with it.
pub fn read() {
    let switches = entry::__bsan_switches();
    WANTED_BYTES.store(switches.marked_bytes, Relaxed);
    MARKED_BYTES.store(if marked_bytes() == 0 { 0 } else { switches.marked_bytes }, Relaxed);
    FINDS_LEAKS.store(switches.finds_leaks, Relaxed);
    IS_STRICT_ABOUT_C.store(switches.is_strict_about_c, Relaxed);
}

/// Only Rust's reads are checked, so a program that has none pays nothing.
#[unsafe(no_mangle)]
extern "C" fn __bsan_rust_loaded() {
    MARKED_BYTES.store(WANTED_BYTES.load(Relaxed), Relaxed);
}

#[inline(always)]
pub fn marked_bytes() -> usize {
    MARKED_BYTES.load(Relaxed)
}

#[inline(always)]
pub fn finds_leaks() -> bool {
    FINDS_LEAKS.load(Relaxed)
}

#[inline(always)]
pub fn is_strict_about_c() -> bool {
    IS_STRICT_ABOUT_C.load(Relaxed)
}
