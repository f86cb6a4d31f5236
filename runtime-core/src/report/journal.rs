//! The file in which `cargo bsan` gathers what every process of a run has found: a JSON object on
//! each line. Its reader is `rustc-flags/src/run/journal.rs`.

use std::ffi::CString;
use std::os::unix::process::parent_id;
use std::sync::OnceLock;

struct Journal {
    path: CString,
    /// Set if `cargo bsan` prints the reports itself, to whether it does so on a terminal.
    deferred: Option<bool>,
    /// The id of the process of `cargo bsan`.
    reader: Vec<u8>,
}

static JOURNAL: OnceLock<Journal> = OnceLock::new();

/// The variables are read at start-up, because a program may clear its environment.
pub fn start<'a>(variable: impl Fn(&str) -> Option<&'a [u8]>) {
    if let Some(Ok(path)) = variable("BSAN_JOURNAL").map(CString::new) {
        let deferred = variable("BSAN_JOURNAL_SHOWN_ON").map(|stream| stream == b"terminal");
        let reader = variable("BSAN_JOURNAL_READER").unwrap_or_default().into();
        _ = JOURNAL.set(Journal { path, deferred, reader });
    }
}

/// Whether reports are shown on a terminal, if `cargo bsan` shows them at the end of the run.
pub fn deferred() -> Option<bool> {
    JOURNAL.get()?.deferred
}

/// Whether this process's parent is the cargo that `cargo bsan` started.
pub fn is_started_by_cargo() -> bool {
    JOURNAL.get().is_some_and(|journal| {
        let status = std::fs::read(format!("/proc/{}/status", parent_id())).unwrap_or_default();
        let mut lines = status.split(|byte| *byte == b'\n');
        lines.any(|line| line.strip_prefix(b"PPid:\t") == Some(&journal.reader))
    })
}

pub fn append(entry: &serde_json::Value) -> bool {
    JOURNAL.get().is_some() && append_line(&format!("{entry}\n"))
}

/// Allocates nothing. One write keeps the lines of several processes apart.
pub fn append_line(line: &str) -> bool {
    let Some(journal) = JOURNAL.get() else { return false };
    // SAFETY: the path is a C string, the line is readable, and the descriptor is closed once.
    unsafe {
        let file =
            libc::open(journal.path.as_ptr(), libc::O_WRONLY | libc::O_APPEND | libc::O_CLOEXEC);
        if file < 0 {
            return false;
        }
        let written = libc::write(file, line.as_ptr().cast(), line.len());
        libc::close(file);
        written == line.len() as isize
    }
}
