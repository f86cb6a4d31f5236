//! Stops the program for a debugger.

use std::time::Duration;

use crate::backtrace::Backtrace;
use crate::loaded::Objects;
use crate::{arch, output};

/// Tells the debugger that a trap is bsan's.
const STOP_MARK: u64 = u64::from_be_bytes(*b"bsanstop");

fn is_being_debugged() -> bool {
    let status = std::fs::read("/proc/thread-self/status").unwrap_or_default();
    let mut lines = status.split(|byte| *byte == b'\n');
    lines
        .find_map(|line| line.strip_prefix(b"TracerPid:"))
        .is_some_and(|id| id.trim_ascii() != b"0")
}

pub fn enter() {
    if !is_being_debugged() {
        // SAFETY: it only lets this user's other processes attach, which Yama may otherwise forbid.
        unsafe { libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY, 0, 0, 0) };
        let id = std::process::id();
        output::to_stderr(&format!(
            "bsan: waiting for a debugger, such as `cargo bsan gdb -p {id}`\n"
        ));
        while !is_being_debugged() {
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    let (mark, (frame, inlined)) = users_frame().map_or((0, (0, 0)), |it| (STOP_MARK, it));
    arch::trap(mark, frame, inlined);
}

/// The stack pointer of the user's innermost frame, and how many frames are inlined inside it.
fn users_frame() -> Option<(usize, usize)> {
    let objects = Objects::list();
    let mut calls = crate::stack::stack_pointers();
    calls.retain(|(code, _)| objects.hold(*code));
    let addresses: Vec<usize> = calls.iter().map(|(code, _)| *code).collect();
    let backtrace = Backtrace::new(crate::symbols::resolve(&objects, &addresses), None);
    backtrace.users_frame().map(|(call, inlined)| (calls[call].1, inlined))
}
