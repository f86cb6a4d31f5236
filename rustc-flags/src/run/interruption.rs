//! Outlives the signals that end a run, so that what has been found is still told.

use std::ffi::{c_int, c_void};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

use anyhow::{Context, Result};

/// Those that are sent to a process, and end it by default.
const SIGNALS: [c_int; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGALRM,
    libc::SIGUSR1,
    libc::SIGUSR2,
];

/// Its id while it runs.
static CARGO: AtomicI32 = AtomicI32::new(0);

/// Waits for cargo, and passes the signals on to it. The handlers stay afterwards, because a signal
/// often comes twice: a hang-up from the shell and then from the kernel, say.
pub fn outlast(cargo: &mut Command) -> Result<ExitStatus> {
    let mut child = cargo
        .spawn()
        .with_context(|| format!("cannot start `{}`", cargo.get_program().display()))?;
    CARGO.store(child.id() as i32, SeqCst);
    for signal in SIGNALS {
        // SAFETY: zeros are a valid action, and the handler has the signature that its flags name.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // As under `nohup`.
            if action.sa_sigaction != libc::SIG_IGN {
                action.sa_sigaction = pass_on as *const () as usize;
                action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                libc::sigaction(signal, &action, std::ptr::null_mut());
            }
        }
    }
    let status = child.wait();
    CARGO.store(0, SeqCst);
    Ok(status?)
}

extern "C" fn pass_on(signal: c_int, about: *mut libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the kernel's description is valid.
    let is_from_kernel = unsafe { (*about).si_code } == libc::SI_KERNEL;
    // A key signals cargo too, but a hang-up may reach only the leader of the session.
    let has_reached_cargo = is_from_kernel && matches!(signal, libc::SIGINT | libc::SIGQUIT);
    let cargo = CARGO.load(SeqCst);
    if cargo != 0 && !has_reached_cargo {
        // SAFETY: it may be called in a handler.
        unsafe { libc::kill(cargo, signal) };
    }
}
