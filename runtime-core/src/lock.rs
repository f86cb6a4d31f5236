//! Spin locks. They are held briefly, need no thread identity, and can be taken across `fork`.

use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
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
    pub fn lock(&self) -> Taken {
        if is_single_threaded() || self.try_lock() { Taken::Cleanly } else { self.wait() }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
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
                crate::system::sleep(NAP);
            }
        }
        unreachable!("the loop has no end")
    }

    #[inline(always)]
    pub fn unlock(&self) {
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
pub struct Lock<T> {
    pub raw: RawLock,
    value: UnsafeCell<T>,
}

// SAFETY: the value is reached only through a guard, and there is one of those at a time.
unsafe impl<T: Send> Sync for Lock<T> {}

pub struct Guard<'a, T>(&'a Lock<T>);

impl<T> Lock<T> {
    pub const fn new(value: T) -> Self {
        Self { raw: RawLock(AtomicU8::new(0)), value: UnsafeCell::new(value) }
    }

    pub fn lock(&self) -> Guard<'_, T> {
        self.raw.lock();
        Guard(self)
    }

    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.raw.try_lock().then(|| Guard(self))
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: this guard holds the lock.
        unsafe { &*self.0.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this guard holds the lock.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    fn drop(&mut self) {
        self.0.raw.unlock();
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
