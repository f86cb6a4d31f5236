//! Tells `cargo bsan` when a limit ends the checking of something.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// Takes a line of the run's journal.
pub static LISTENER: OnceLock<fn(&str) -> bool> = OnceLock::new();

#[derive(Clone, Copy)]
pub enum Limit {
    HugeAllocation,
    Layouts,
    ExposedPointers,
    Forsaken,
    InterruptedThread,
    CancellableThread,
}

/// Takes no lock and allocates nothing.
#[cold]
#[inline(never)]
pub fn note_limit(limit: Limit) {
    static TOLD: AtomicU32 = AtomicU32::new(0);
    macro_rules! line {
        ($($text:literal)*) => { concat!("{\"limit\":\"", $($text,)* "\"}\n") };
    }
    let bit = 1 << limit as u32;
    if TOLD.fetch_or(bit, Relaxed) & bit != 0 {
        return;
    }
    let Some(tell) = LISTENER.get() else { return };
    crate::unnoticed::unnoticed(|| {
        tell(match limit {
            Limit::HugeAllocation => line!("aliasing in an allocation of 4 GiB or more"),
            Limit::Layouts => line!("the cells of types past the first million"),
            Limit::ExposedPointers => line!(
                "casts from integers into an allocation that had too many exposed pointers to follow"
            ),
            Limit::Forsaken => line!(
                "aliasing in an allocation that was in use during a `fork` or a jump out of a "
                "signal handler"
            ),
            Limit::InterruptedThread => line!(
                "a thread whose signal handler did not go back, and from then on the arguments "
                "and integer casts of all threads"
            ),
            Limit::CancellableThread => line!(
                "a thread that allowed asynchronous cancellation, and from then on the arguments "
                "and integer casts of all threads"
            ),
        })
    });
}
