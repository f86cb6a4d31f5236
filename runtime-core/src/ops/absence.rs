//! Threads that run without the core, and so end no protector and expose nothing.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::sys::{lock, os};
use bsan_report::limits::{Limit, note_limit};
use bsan_report::violation::Problem;

static HAS_STRANDED: AtomicBool = AtomicBool::new(false);
static HAS_CANCELLABLE: AtomicBool = AtomicBool::new(false);

/// Whether such a thread may be the cause of a problem.
#[inline(always)]
pub(super) fn excuses(problem: &Problem) -> bool {
    let is_doubtful = matches!(
        problem,
        Problem::Protected { .. }
            | Problem::FreeProtected { .. }
            | Problem::WriteAfterConflict { .. }
            | Problem::NotExposed { .. }
    );
    is_doubtful && (HAS_CANCELLABLE.load(Relaxed) || warn_if_stranded())
}

/// Returns whether a signal handler has taken a thread out of the runtime.
pub(super) fn warn_if_stranded() -> bool {
    let is_stranded = lock::is_any_interrupted();
    if is_stranded {
        note_limit(Limit::InterruptedThread);
        warn_once(
            &HAS_STRANDED,
            "warning: a signal handler interrupted bsan and has not gone back. Its thread is not \
             checked, and the others get no reports about arguments or integer casts\n",
        );
    }
    is_stranded
}

pub(super) fn note_cancellable() {
    note_limit(Limit::CancellableThread);
    warn_once(
        &HAS_CANCELLABLE,
        "warning: bsan does not check a thread while it allows asynchronous cancellation. From here \
         on, no thread gets reports about arguments or integer casts\n",
    );
}

/// It allocates nothing, since its own thread may have been stopped halfway through that.
#[cold]
fn warn_once(has_warned: &AtomicBool, warning: &str) {
    if !has_warned.swap(true, Relaxed) {
        os::unnoticed(|| bsan_report::output::to_stderr(warning));
    }
}
