//! The calling thread's stack: leaving it for a larger one, and walking it.

use std::ffi::{c_int, c_void};

use crate::arch::call_on_stack;

/// Reading debug information recurses, and a signal stack may be a few kilobytes.
const LARGE_STACK_SIZE: usize = 16 << 20;
/// Bounds the time spent on a runaway recursion.
const MAX_CALLS: usize = 4096;

pub fn run_on_large_stack(mut work: &mut dyn FnMut()) {
    extern "C" fn start(work: &mut &mut dyn FnMut()) {
        work();
    }
    if let Ok(mut stack) = memmap2::MmapOptions::new().len(LARGE_STACK_SIZE).stack().map_anon() {
        // SAFETY: the mapping is page-aligned, and nothing else uses it during the call.
        unsafe { call_on_stack(&mut work, start, stack.as_mut_ptr_range().end) };
    } else {
        work();
    }
}

const CONTINUE: c_int = 0;
const END_OF_STACK: c_int = 5;

/// A function that is running.
struct Call {
    /// Within its call instruction.
    code: usize,
    stack_pointer: usize,
}

// The system's unwinder, which the standard library links.
#[expect(improper_ctypes, reason = "the unwinder treats the vector as opaque")]
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: extern "C" fn(context: *mut c_void, calls: &mut Vec<Call>) -> c_int,
        calls: &mut Vec<Call>,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: &mut c_int) -> usize;
    /// During a backtrace this is the callee's frame address, which is the function's stack pointer.
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// Innermost first.
fn calls() -> Vec<Call> {
    extern "C" fn visit(context: *mut c_void, calls: &mut Vec<Call>) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the context is the one that the unwinder has just passed.
        let (address, stack_pointer) =
            unsafe { (_Unwind_GetIPInfo(context, &mut was_interrupted), _Unwind_GetCFA(context)) };
        if address != 0 {
            // A return address is past its call, and may belong to the next line.
            calls.push(Call { code: address - usize::from(was_interrupted == 0), stack_pointer });
        }
        if calls.len() < MAX_CALLS { CONTINUE } else { END_OF_STACK }
    }
    let mut calls = Vec::new();
    // SAFETY: the unwinder only passes the vector on to `visit`.
    unsafe { _Unwind_Backtrace(visit, &mut calls) };
    calls
}

/// An address within each call instruction in progress, innermost first.
pub fn call_addresses() -> Vec<usize> {
    calls().iter().map(|call| call.code).collect()
}

/// The stack pointer of each of those calls' functions, by the same address.
pub fn stack_pointers() -> Vec<(usize, usize)> {
    calls().iter().map(|call| (call.code, call.stack_pointer)).collect()
}

/// The code of the function whose frame holds a stack address. None if it lies below them all, and
/// zero, which is no function's, if the unwinder does not get that far.
pub fn frame_holding(address: usize) -> Option<usize> {
    let calls = calls();
    match calls.iter().position(|call| call.stack_pointer > address) {
        Some(caller) => Some(calls[caller.checked_sub(1)?].code),
        None => Some(0),
    }
}
