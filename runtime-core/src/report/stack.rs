//! The calling thread's stack: leaving it for a larger one, and walking it.

use std::ffi::{c_int, c_void};

/// Reading debug information recurses, and a signal stack may be a few kilobytes.
const LARGE_STACK_SIZE: usize = 16 << 20;
/// Bounds the time spent on a runaway recursion.
const MAX_CALLS: usize = 4096;

/// Runs `work`, which must end the process.
pub fn run_on_large_stack(mut work: &mut dyn FnMut()) -> ! {
    extern "C" fn start(work: &mut &mut dyn FnMut()) {
        work();
    }
    if let Ok(mut stack) = memmap2::MmapOptions::new().len(LARGE_STACK_SIZE).stack().map_anon() {
        // SAFETY: the mapping is page-aligned, and nothing else uses it during the call.
        unsafe { call_on_stack(&mut work, start, stack.as_mut_ptr_range().end) };
    } else {
        work();
    }
    unreachable!("a report ends the process")
}

/// The frame pointer links the two stacks, so that the unwinder walks from the new into the old.
#[unsafe(naked)]
unsafe extern "C" fn call_on_stack(
    argument: &mut &mut dyn FnMut(),
    function: extern "C" fn(&mut &mut dyn FnMut()),
    top: *mut u8,
) {
    std::arch::naked_asm!(
        ".cfi_startproc",
        "push rbp",
        ".cfi_def_cfa_offset 16",
        ".cfi_offset rbp, -16",
        "mov rbp, rsp",
        ".cfi_def_cfa_register rbp",
        "mov rsp, rdx",
        "call rsi",
        "leave",
        ".cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    )
}

const CONTINUE: c_int = 0;
const END_OF_STACK: c_int = 5;

// The system's unwinder, which the standard library links.
#[expect(improper_ctypes, reason = "the unwinder treats the vector as opaque")]
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(context: *mut c_void, addresses: &mut Vec<usize>) -> c_int,
        addresses: &mut Vec<usize>,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: &mut c_int) -> usize;
}

/// An address within each call instruction in progress, innermost first.
pub fn call_addresses() -> Vec<usize> {
    extern "C" fn visit(context: *mut c_void, addresses: &mut Vec<usize>) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the context is the one that the unwinder has just passed.
        let address = unsafe { _Unwind_GetIPInfo(context, &mut was_interrupted) };
        if address != 0 {
            // A return address is past its call, and may belong to the next line.
            addresses.push(address - usize::from(was_interrupted == 0));
        }
        if addresses.len() < MAX_CALLS { CONTINUE } else { END_OF_STACK }
    }
    let mut addresses = Vec::new();
    // SAFETY: the unwinder only passes the vector on to `visit`.
    unsafe { _Unwind_Backtrace(visit, &mut addresses) };
    addresses
}
