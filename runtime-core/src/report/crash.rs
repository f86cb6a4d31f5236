//! Starts a test program again after a crash, which would hide the violations in its other tests.
//!
//! Tests may handle these signals themselves, and call the handler that they replaced. So the one
//! here acts only while it is installed, and only if the signal would have ended the process.

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::signals::action;
use super::stack;
use super::test_program::{self, Cause};
use super::turn::Turn;

const SIGNALS: [c_int; 5] =
    [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];

type Handler = unsafe extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// What was there before: the default, or the handler with which Rust tells of a stack overflow.
static REPLACED: OnceLock<[usize; SIGNALS.len()]> = OnceLock::new();

pub fn watch() {
    REPLACED.get_or_init(|| SIGNALS.map(|signal| action(signal).sa_sigaction));
    for signal in SIGNALS {
        let mut action = action(signal);
        if action.sa_sigaction == libc::SIG_DFL || action.sa_flags & libc::SA_SIGINFO != 0 {
            action.sa_sigaction = handle as *const () as usize;
            action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
            // SAFETY: the handler has the signature that the flags call for.
            unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) };
        }
    }
}

/// # Safety
/// The arguments are the kernel's, unless a handler that has replaced this one is calling it.
unsafe extern "C" fn handle(signal: c_int, about: *mut libc::siginfo_t, context: *mut c_void) {
    let index = SIGNALS.iter().position(|known| *known == signal);
    let Some((replaced, index)) = REPLACED.get().zip(index) else { return };
    // SAFETY: the caller's promise. A handler was replaced only if it takes these three arguments.
    unsafe {
        if replaced[index] != libc::SIG_DFL {
            std::mem::transmute::<usize, Handler>(replaced[index])(signal, about, context);
            // It gives up by restoring the default, and leaving the fault to happen again.
            if action(signal).sa_sigaction != libc::SIG_DFL || is_sent(about) {
                return;
            }
        } else if action(signal).sa_sigaction != handle as *const () as usize {
            return;
        }
        if !is_sent(about) || (*about).si_pid() as u32 == std::process::id() {
            let _turn = Turn::take();
            // After a stack overflow, two signals have nearly filled the signal stack.
            stack::run_on_large_stack(&mut || test_program::restart(Cause::Crash));
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Whether a process sent the signal, rather than a fault causing it.
///
/// # Safety
/// The pointer is the kernel's.
unsafe fn is_sent(about: *const libc::siginfo_t) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (*about).si_code <= 0 }
}
