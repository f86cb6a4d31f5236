//! A thread-local is an allocation that ends with its thread.
#![feature(thread_local)]

include!("../../support/cases.rs");

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::SeqCst};
use std::thread;

#[thread_local]
static mut SCRATCH: [u32; 2] = [0; 2];

thread_local! {
    static DEPTH: Cell<u32> = const { Cell::new(0) };
}

/// Later threads reuse the addresses of earlier ones.
fn one_thread_after_another() {
    for round in 0..8 {
        let worker = thread::spawn(move || {
            let scratch = unsafe { &mut *(&raw mut SCRATCH) };
            scratch[1] += round;
            DEPTH.set(DEPTH.get() + 1);
            scratch[1] + DEPTH.get()
        });
        assert_eq!(worker.join().unwrap(), round + 1);
    }
}

fn lent_to_another_thread() {
    let scratch = unsafe { &mut *(&raw mut SCRATCH) };
    thread::scope(|scope| drop(scope.spawn(|| scratch[0] = 4)));
    assert_eq!(unsafe { SCRATCH }, [4, 0]);
}

fn destructors_use_other_thread_locals() {
    static FLUSHED: AtomicUsize = AtomicUsize::new(0);
    struct Journal(Vec<String>);
    impl Drop for Journal {
        fn drop(&mut self) {
            DEPTH.set(DEPTH.get() + 1);
            FLUSHED.fetch_add(self.0.concat().len() + DEPTH.get() as usize, SeqCst);
        }
    }
    thread_local! {
        static JOURNAL: RefCell<Journal> = RefCell::new(Journal(Vec::new()));
    }
    for _ in 0..3 {
        thread::spawn(|| JOURNAL.with_borrow_mut(|journal| journal.0.push("note".into())))
            .join()
            .unwrap();
    }
    assert_eq!(FLUSHED.load(SeqCst), 15);
}

fn used_after_its_thread() {
    let stale = thread::spawn(|| AtomicPtr::new(DEPTH.with(Cell::as_ptr))).join().unwrap();
    observe(unsafe { *stale.into_inner() }); //~ ERROR: thread has ended
}

fn stack_used_after_its_thread() {
    let worker = thread::spawn(|| {
        let mut local = 1u32;
        AtomicPtr::new(&raw mut local)
    });
    let stale = worker.join().unwrap().into_inner();
    observe(unsafe { *stale }); //~ ERROR: use after scope
}

fn reference_invalidated() {
    let scratch = unsafe { &mut *(&raw mut SCRATCH) };
    unsafe { SCRATCH[1] = 1 };
    scratch[1] = 2; //~ ERROR: invalidated
}

fn write_past_the_end() {
    unsafe { *(&raw mut SCRATCH).cast::<u32>().add(2) = 1 }; //~ ERROR: out-of-bounds
}

cases![
    one_thread_after_another,
    lent_to_another_thread,
    destructors_use_other_thread_locals,
    used_after_its_thread,
    stack_used_after_its_thread,
    reference_invalidated,
    write_past_the_end,
];
