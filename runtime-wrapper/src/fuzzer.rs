//! Stands between libFuzzer, which is unchecked, and its target. `cargo bsan fuzz` has the linker
//! put it there; in any other program nothing calls it.

use core::ptr::null;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bsan_abi::Provenance;
use bsan_abi::entry::{self, Family, Request};

use crate::call::call_out;

core::arch::global_asm!(".weak __real_LLVMFuzzerTestOneInput");

unsafe extern "C" {
    fn __real_LLVMFuzzerTestOneInput(input: *const u8, size: usize) -> i32;
}

/// Gives the input provenance, without which overruns of it and writes to it would go unreported.
#[cfg_attr(not(test), unsafe(no_mangle))]
#[cfg_attr(test, allow(dead_code, non_snake_case))]
unsafe extern "C" fn __wrap_LLVMFuzzerTestOneInput(input: *const u8, size: usize) -> i32 {
    let target = __real_LLVMFuzzerTestOneInput;
    let (address, request) = (input as usize, Request { size, align: 0, family: Family::Malloc });
    // SAFETY: libFuzzer passes a heap block of its own, within which this one nests for the call.
    unsafe {
        let word = entry::__bsan_heap_begin(address, &request, null());
        let arguments = [word, Provenance::UNKNOWN];
        let (result, _) = call_out(target as *const () as usize, arguments, || target(input, size));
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
