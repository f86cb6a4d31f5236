//! A job tells the owner of a scope that it has finished, and only then returns.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};
use std::thread;

struct Scope {
    jobs: u64,
}

static SCOPE: AtomicPtr<Scope> = AtomicPtr::new(std::ptr::null_mut());
static IS_DONE: AtomicBool = AtomicBool::new(false);
static IS_GONE: AtomicBool = AtomicBool::new(false);

fn wait_for(flag: &AtomicBool) {
    while !flag.load(SeqCst) {
        thread::yield_now();
    }
}

/// The last wait stands for a thread that is slow to return.
#[inline(never)]
fn execute(job: impl FnOnce()) {
    job();
    IS_DONE.store(true, SeqCst);
    wait_for(&IS_GONE);
}

#[inline(never)]
fn own_a_scope(worker: fn()) -> thread::JoinHandle<()> {
    let mut scope = Scope { jobs: 1 };
    SCOPE.store(&raw mut scope, SeqCst);
    let worker = thread::spawn(worker);
    wait_for(&IS_DONE);
    worker
} //~[job_holds_a_reference] ERROR: running call

fn run(worker: fn()) {
    let worker = own_a_scope(worker);
    IS_GONE.store(true, SeqCst);
    worker.join().unwrap();
}

fn job_holds_a_reference() {
    run(|| {
        let scope = unsafe { &*SCOPE.load(SeqCst) };
        execute(move || assert_eq!(black_box(scope).jobs, 1));
    });
}

fn job_holds_a_raw_pointer() {
    run(|| {
        let scope = SCOPE.load(SeqCst);
        execute(move || assert_eq!(black_box(unsafe { &*scope }).jobs, 1));
    });
}

cases![job_holds_a_reference, job_holds_a_raw_pointer];
