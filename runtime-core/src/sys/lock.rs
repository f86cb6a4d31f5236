//! A spin lock of one byte.
//!
//! parking_lot's own would not do. It parks threads in a process-wide table, which a `fork` copies in
//! any state and a signal handler may enter again, and it cannot tell that a holder is gone.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicIsize, AtomicU8, AtomicUsize};
use std::time::{Duration, Instant};

unsafe extern "C" {
    /// glibc clears this before a second thread starts.
    safe static __libc_single_threaded: AtomicU8;
}

/// What a taken lock holds. A forked child changes it, and so can tell an abandoned lock.
static HELD: AtomicU8 = AtomicU8::new(1);

/// How many threads a signal handler has taken out of the runtime, perhaps for good.
static INTERRUPTED: AtomicIsize = AtomicIsize::new(0);
/// While there is one, a lock that stays taken for this long is thought to be its.
const PATIENCE: Duration = Duration::from_millis(500);
/// Counts the locks taken that way, so that only one of the threads that wait for a lock takes it.
static SEIZURES: AtomicUsize = AtomicUsize::new(0);

#[repr(transparent)]
pub struct RawLock(AtomicU8);

#[derive(PartialEq, Eq)]
pub enum Taken {
    Cleanly,
    /// The holder was another thread of the parent process, or was interrupted. It may have been
    /// halfway through.
    Abandoned,
}

#[inline(always)]
pub fn is_single_threaded() -> bool {
    __libc_single_threaded.load(Relaxed) != 0
}

impl RawLock {
    #[inline(always)]
    pub fn take(&self) -> Taken {
        if is_single_threaded() || self.try_take() { Taken::Cleanly } else { self.wait() }
    }

    #[inline(always)]
    pub fn wait_until_free(&self) {
        if self.0.load(Acquire) != 0 {
            self.wait();
            self.release();
        }
    }

    #[inline(always)]
    fn try_take(&self) -> bool {
        self.0.compare_exchange(0, HELD.load(Relaxed), Acquire, Relaxed).is_ok()
    }

    #[cold]
    fn wait(&self) -> Taken {
        const SPINS: u64 = 64;
        const YIELDS: u64 = 8;
        const NAP: Duration = Duration::from_micros(20);
        let mut since = None;
        for attempt in 0_u64.. {
            let (seen, held) = (self.0.load(Relaxed), HELD.load(Relaxed));
            if seen != held && self.0.compare_exchange(seen, held, Acquire, Relaxed).is_ok() {
                return if seen == 0 { Taken::Cleanly } else { Taken::Abandoned };
            }
            if attempt < SPINS {
                std::hint::spin_loop();
            } else if is_any_interrupted() && may_seize(&mut since) {
                return Taken::Abandoned;
            } else if attempt < SPINS + YIELDS {
                std::thread::yield_now();
            } else {
                // The holder then has a long turn, with the allocation's nodes in its own cache.
                super::arch::sleep(NAP);
            }
        }
        unreachable!("the loop has no end")
    }

    #[inline(always)]
    pub fn release(&self) {
        self.0.store(0, Release);
    }
}

/// `wait` holds the start of this wait, and the count of seizures then. It starts again after another's.
fn may_seize(wait: &mut Option<(Instant, usize)>) -> bool {
    wait.get_or_insert_with(|| (Instant::now(), SEIZURES.load(Relaxed)));
    wait.take_if(|(start, _)| start.elapsed() > PATIENCE).is_some_and(|(_, count)| {
        SEIZURES.compare_exchange(count, count + 1, Acquire, Relaxed).is_ok()
    })
}

pub fn note_interruption(has_begun: bool) {
    INTERRUPTED.fetch_add(if has_begun { 1 } else { -1 }, Relaxed);
}

pub fn is_any_interrupted() -> bool {
    INTERRUPTED.load(Relaxed) > 0
}

pub fn note_forked_child() {
    HELD.store(HELD.load(Relaxed).checked_add(1).unwrap_or(1), Relaxed);
}

/// For the process-wide tables, all of which are locked while the process forks.
pub type Lock<T> = lock_api::Mutex<RawLock, T>;

// SAFETY: one thread holds it at a time, unless a signal handler has kept the holder away for half a
// second. Then the tables may be halfway through a change, but the alternative is to hang.
unsafe impl lock_api::RawMutex for RawLock {
    const INIT: Self = Self(AtomicU8::new(0));
    type GuardMarker = lock_api::GuardSend;

    fn lock(&self) {
        self.take();
    }

    fn try_lock(&self) -> bool {
        self.try_take()
    }

    unsafe fn unlock(&self) {
        self.release();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_of_two_waiting_threads_seizes_a_lock() {
        let overdue = Some((Instant::now() - 2 * PATIENCE, SEIZURES.load(Relaxed)));
        let (mut first, mut second) = (overdue, overdue);
        assert!(may_seize(&mut first));
        assert!(!may_seize(&mut second));
        assert_eq!(second, None);
    }
}
