//! Stands between libFuzzer, which is unchecked, and its target. `cargo bsan fuzz` has the linker
//! put it there; in any other program nothing calls it.

use core::ffi::c_char;
use core::ptr::null;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bsan_abi::Provenance;
use bsan_abi::entry::{self, Family, Request};

use crate::call::call_out;
use crate::system::fatal;

type Target = unsafe extern "C" fn(*const u8, usize) -> i32;

core::arch::global_asm!(".weak LLVMFuzzerRunDriver", ".weak LLVMFuzzerTestOneInput");

unsafe extern "C" {
    fn LLVMFuzzerRunDriver(count: &mut i32, words: &mut *mut *mut c_char, target: Target) -> i32;
    fn LLVMFuzzerTestOneInput(input: *const u8, size: usize) -> i32;
}

/// Takes the place of libFuzzer's `main`.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code))]
unsafe extern "C" fn __bsan_fuzz_main(mut count: i32, mut words: *mut *mut c_char) -> i32 {
    let weak = [LLVMFuzzerRunDriver as *const (), LLVMFuzzerTestOneInput as *const ()];
    if core::hint::black_box(weak).contains(&null()) {
        fatal(format_args!("fuzzes only a `fuzz_target!` of libfuzzer-sys 0.4 or later"));
    }
    // SAFETY: these are the arguments of `main`, and both functions are there.
    unsafe { LLVMFuzzerRunDriver(&mut count, &mut words, __bsan_fuzz_input) }
}

/// Gives the input provenance, without which overruns of it and writes to it would go unreported.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn __bsan_fuzz_input(input: *const u8, size: usize) -> i32 {
    let target: Target = LLVMFuzzerTestOneInput;
    let (address, request) = (input as usize, Request { size, align: 0, family: Family::Malloc });
    // SAFETY: libFuzzer passes a heap block of its own, within which this one nests for the call.
    unsafe {
        let word = entry::__bsan_heap_begin(address, &request, null());
        let arguments = [word, Provenance::UNKNOWN];
        let (result, _) = call_out(target as usize, arguments, || target(input, size));
        entry::__bsan_heap_end(address, word, &request, null());
        result
    }
}

/// Only the first crash, of any thread, is libFuzzer's to report.
#[unsafe(no_mangle)]
extern "C" fn __bsan_claim_crash() -> i32 {
    static IS_CLAIMED: AtomicBool = AtomicBool::new(false);
    (!IS_CLAIMED.swap(true, Relaxed)).into()
}

/// Stands in for libFuzzer's coverage callbacks, in a program that has none.
#[unsafe(no_mangle)]
extern "C" fn __bsan_ignore() {}
