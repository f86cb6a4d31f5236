//! The locks that make an atomic operation and its shadow update one step.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicBool, compiler_fence};

use crate::system::{WORD, is_single_threaded};
use crate::thread::Block;

const STRIPES: usize = 256;
const SPINS_BEFORE_YIELD: u32 = 64;
const YIELDS_BEFORE_SLEEP: u32 = 64;

#[repr(align(64))]
struct Stripe(AtomicBool);

static LOCKS: [Stripe; STRIPES] = [const { Stripe(AtomicBool::new(false)) }; STRIPES];

fn lock_of(token: usize) -> &'static AtomicBool {
    &LOCKS[token % STRIPES].0
}

#[unsafe(no_mangle)]
pub extern "C" fn __bsan_atomic_lock(address: usize) -> usize {
    let own = &Block::current().atomic_lock;
    // A signal handler that interrupts a holder takes no lock: any lock at all could deadlock.
    if is_single_threaded() || own.get() != 0 {
        return 0;
    }
    let hash = (address / WORD).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    let token = STRIPES + hash;
    own.set(token);
    compiler_fence(SeqCst);
    if lock_of(token).swap(true, Acquire) {
        wait_for(lock_of(token));
    }
    token
}

#[cold]
fn wait_for(lock: &AtomicBool) {
    let mut tries = 0u32;
    while lock.load(Relaxed) || lock.swap(true, Acquire) {
        tries = tries.saturating_add(1);
        if tries < SPINS_BEFORE_YIELD {
            core::hint::spin_loop();
        } else if tries < SPINS_BEFORE_YIELD + YIELDS_BEFORE_SLEEP {
            std::thread::yield_now();
        } else {
            // Yielding never lets a holder of lower real-time priority run.
            let pause = libc::timespec { tv_sec: 0, tv_nsec: 50_000 };
            // SAFETY: `pause` is readable. Unlike `nanosleep`, this is no cancellation point.
            crate::system::keeping_errno(|| unsafe {
                libc::syscall(libc::SYS_nanosleep, &raw const pause, 0usize)
            });
        }
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn __bsan_atomic_unlock(token: usize) {
    if token != 0 {
        release_own();
    }
}

#[inline]
pub fn release_own() {
    let own = &Block::current().atomic_lock;
    if own.get() != 0 {
        lock_of(own.get()).store(false, Release);
        compiler_fence(SeqCst);
        own.set(0);
    }
}

/// After `fork`, the threads that held locks are gone.
pub fn release_all() {
    for stripe in LOCKS.iter().filter(|stripe| stripe.0.load(Relaxed)) {
        stripe.0.store(false, Relaxed);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use super::*;

    #[test]
    fn a_lock_excludes_other_threads_and_outlasts_a_nested_use() {
        let count = AtomicUsize::new(0);
        let address = count.as_ptr().addr();
        let add_slowly = || {
            for _ in 0..200 {
                let token = __bsan_atomic_lock(address);
                let old = count.load(Relaxed);
                // This is what a signal handler would do.
                __bsan_atomic_unlock(__bsan_atomic_lock(address));
                std::thread::yield_now();
                count.store(old + 1, Relaxed);
                __bsan_atomic_unlock(token);
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(add_slowly)));
        assert_eq!(count.into_inner(), 800);
    }
}
