//! A compare-and-swap compares addresses, so it may succeed for a pointer to something that has gone.

include!("../../support/cases.rs");

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

struct Waiter {
    ticket: u64,
}

static HEAD: AtomicPtr<Waiter> = AtomicPtr::new(null_mut());

#[inline(never)]
fn wait(ticket: u64, meanwhile: &mut dyn FnMut()) {
    let mut waiter = Waiter { ticket };
    HEAD.store(&raw mut waiter, SeqCst);
    std::hint::black_box(meanwhile)();
}

/// The second waiter has the first one's address. `next` picks the pointer to go on with.
fn swap_for_an_earlier_head(next: fn(*mut Waiter, *mut Waiter) -> *mut Waiter) {
    let mut expected = null_mut();
    for ticket in 0..std::hint::black_box(2) {
        wait(ticket, &mut || match HEAD.compare_exchange(expected, null_mut(), SeqCst, SeqCst) {
            Ok(found) => assert_eq!(unsafe { (*next(expected, found)).ticket }, 1), //~[keeps_the_expected_pointer] ERROR: use after scope
            Err(found) => expected = found,
        });
    }
    assert!(HEAD.load(SeqCst).is_null());
}

fn keeps_the_expected_pointer() {
    swap_for_an_earlier_head(|expected, _| expected);
}

fn takes_the_pointer_that_was_found() {
    swap_for_an_earlier_head(|_, found| found);
}

cases![keeps_the_expected_pointer, takes_the_pointer_that_was_found];
