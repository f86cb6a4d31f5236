//! A signal handler that never returns may have interrupted the runtime, with a lock held.
// Whether a report is withheld, and so warned of, depends on where each thread stops.
//@ unblessed

include!("../../support/cases.rs");

use std::hint::black_box;
use std::os::unix::thread::JoinHandleExt;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread;

const SIGUSR1: i32 = 10;
static STOPPED: AtomicUsize = AtomicUsize::new(0);

unsafe extern "C" {
    fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    fn pthread_kill(thread: u64, number: i32) -> i32;
    safe fn pause() -> i32;
}

extern "C" fn stop_for_good(_: i32) {
    STOPPED.fetch_add(1, SeqCst);
    loop {
        pause();
    }
}

#[inline(never)]
fn bump(count: &mut u64) {
    *black_box(count) += 1;
}

fn others_carry_on() {
    unsafe { signal(SIGUSR1, stop_for_good) };
    for round in 1..=12 {
        let (theirs, ours) = Box::leak(Box::new([0; 2])).split_at_mut(1);
        let turns: &AtomicUsize = Box::leak(Box::default());
        let worker = thread::spawn(move || {
            loop {
                bump(&mut theirs[0]);
                turns.fetch_add(1, SeqCst);
            }
        });
        while turns.load(SeqCst) < 1000 {
            thread::yield_now();
        }
        unsafe { pthread_kill(worker.as_pthread_t(), SIGUSR1) };
        while STOPPED.load(SeqCst) < round {
            thread::yield_now();
        }
        bump(&mut ours[0]);
        assert_eq!(ours[0], 1);
    }
}

cases![others_carry_on];
