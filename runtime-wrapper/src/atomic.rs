//! The locks that make an atomic operation and its shadow update one step.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use crate::block::Block;
use crate::shadow;
use crate::system::{WORD, is_single_threaded};

const STRIPES: usize = 256;
const SPINS_BEFORE_YIELD: u32 = 64;
const YIELDS_BEFORE_SLEEP: u32 = 64;

const FREE: usize = 0;

/// While it is held, the address of the operation.
#[repr(align(64))]
struct Stripe(AtomicUsize);

static LOCKS: [Stripe; STRIPES] = [const { Stripe(AtomicUsize::new(FREE)) }; STRIPES];

fn lock_of(token: usize) -> &'static AtomicUsize {
    &LOCKS[token % STRIPES].0
}

fn try_take(lock: &AtomicUsize, address: usize) -> bool {
    lock.compare_exchange(FREE, address, Acquire, Relaxed).is_ok()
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
    if !try_take(lock_of(token), address) {
        wait_for(lock_of(token), address);
    }
    token
}

#[cold]
fn wait_for(lock: &AtomicUsize, address: usize) {
    let mut tries = 0u32;
    while lock.load(Relaxed) != FREE || !try_take(lock, address) {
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
        lock_of(own.get()).store(FREE, Release);
        compiler_fence(SeqCst);
        own.set(0);
    }
}

/// After `fork`, the threads that held locks are gone, and may have left their shadow half written.
pub fn release_all() {
    release_abandoned(&LOCKS);
}

fn release_abandoned(stripes: &[Stripe]) {
    for stripe in stripes.iter().filter(|stripe| stripe.0.load(Relaxed) != FREE) {
        shadow::clear(stripe.0.swap(FREE, Relaxed), 1);
    }
}

#[cfg(test)]
mod tests {
    use bsan_abi::Provenance;

    use super::*;

    #[test]
    fn an_abandoned_operation_leaves_its_pointer_unknown() {
        crate::startup::__bsan_init();
        let places = Box::new([0_usize; 2]);
        let [busy, idle] = [0, 1].map(|index| (&raw const places[index]).addr());
        [busy, idle].into_iter().for_each(|place| shadow::store(place, 8, Provenance::WILDCARD));
        let stripes = [Stripe(AtomicUsize::new(busy))];
        release_abandoned(&stripes);
        assert_eq!(stripes[0].0.load(Relaxed), FREE);
        assert_eq!(shadow::load(busy, 8), Provenance::UNKNOWN);
        assert_eq!(shadow::load(idle, 8), Provenance::WILDCARD);
    }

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
