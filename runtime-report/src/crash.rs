//! Says where a test crashed, and starts its program again, since the crash would hide the violations
//! in the other tests.
//!
//! Tests may handle these signals themselves, and call the handler that they replaced. So the one
//! here acts only while it is installed, and only if the signal would have ended the process.

use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;

use crate::backtrace::Backtrace;
use crate::loaded::Objects;
use crate::options;
use crate::signals::{self, action};
use crate::test_program::{self, Reason};
use crate::turn::Turn;
use crate::{output, stack, symbols};

const SIGNALS: [c_int; 5] =
    [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const NAMES: [&str; SIGNALS.len()] = ["SIGABRT", "SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE"];

/// Reading debug information takes longer than this only if the crash has left a lock held.
const SECONDS_TO_DESCRIBE: u32 = 20;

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
        let is_own = !is_sent(about) || (*about).si_pid() as u32 == std::process::id();
        if is_own && test_program::is_own_process() {
            let _turn = Turn::take();
            let address = (!is_sent(about)).then(|| (*about).si_addr().addr());
            // After a stack overflow, two signals have nearly filled the signal stack.
            stack::run_on_large_stack(&mut || {
                in_a_copy(|| {
                    leave_wild_call(&mut *context.cast(), address);
                    describe(NAMES[index], address)
                });
                test_program::restart(Reason::Crash);
                if address.is_none() {
                    libc::signal(signal, libc::SIG_DFL);
                    libc::sigprocmask(libc::SIG_UNBLOCK, &signals::all(), std::ptr::null_mut());
                    libc::raise(signal);
                }
            });
        }
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Does work that needs locks and memory in a copy of the process, where hanging or crashing again
/// does no harm.
fn in_a_copy(work: impl FnOnce()) {
    // SAFETY: without flags it is `fork`, but runs no handlers and sends no signal at the child's end.
    // The child only changes its own signals, and leaves without running the program's code.
    signals::blocking(&signals::all(), || unsafe {
        match libc::syscall(libc::SYS_clone, 0, 0, 0, 0, 0) {
            0 => {
                bsan_abi::Thread::current().busy.set(true);
                libc::signal(libc::SIGALRM, libc::SIG_DFL);
                let alarm = signals::set_of(&[libc::SIGALRM]);
                libc::sigprocmask(libc::SIG_UNBLOCK, &alarm, std::ptr::null_mut());
                libc::alarm(SECONDS_TO_DESCRIBE);
                work();
                output::exit(0)
            }
            child @ 1.. => _ = libc::waitpid(child as i32, std::ptr::null_mut(), libc::__WCLONE),
            _ => {}
        }
    });
}

/// After a call to an address with no code, takes the context back to the caller, for the unwinder.
///
/// # Safety
/// The context is that of a fault, and its thread will not go on.
unsafe fn leave_wild_call(context: &mut libc::ucontext_t, address: Option<usize>) {
    let registers = &mut context.uc_mcontext.gregs;
    let [code, stack] = crate::arch::CODE_AND_STACK;
    if address == Some(registers[code] as usize) && !Objects::list().hold(registers[code] as usize)
    {
        // SAFETY: the call has just pushed its return address.
        registers[code] = unsafe { *(registers[stack] as *const i64) } - 1;
        registers[stack] += 8;
    }
}

/// Each part is written before the next is attempted.
fn describe(signal: &str, address: Option<usize>) {
    let mut line = std::io::Cursor::new([0; 100]);
    _ = match address {
        Some(address @ 1..) => {
            writeln!(line, "\nbsan: a test crashed with {signal} at address {address:#x}")
        }
        _ => writeln!(line, "\nbsan: a test crashed with {signal}"),
    };
    output::to_stderr(
        str::from_utf8(&line.get_ref()[..line.position() as usize]).unwrap_or_default(),
    );
    let frames = symbols::resolve(&Objects::list(), &stack::call_addresses());
    let backtrace = Backtrace::new(frames, None);
    let directory = std::env::current_dir().unwrap_or_default();
    let fault = backtrace.fault(None);
    let parts = [
        fault.location.map(|at| format!(" --> {}\n", at.shown(&directory))),
        fault
            .inside
            .filter(|it| !it.starts_with("0x"))
            .map(|it| format!("  = note: this happens inside `{it}`\n")),
        backtrace.render(options::get().backtrace, &directory).map(|frames| frames + "\n"),
    ];
    output::to_stderr(&parts.into_iter().flatten().collect::<String>());
}

/// Whether a process sent the signal, rather than a fault causing it.
///
/// # Safety
/// The pointer is the kernel's.
unsafe fn is_sent(about: *const libc::siginfo_t) -> bool {
    // SAFETY: the caller's promise.
    unsafe { (*about).si_code <= 0 }
}
