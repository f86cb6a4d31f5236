//! Atomic operations are reads and writes like any other.

include!("../../support/cases.rs");

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

fn read_only(value: &u32) -> &AtomicU32 {
    unsafe { AtomicU32::from_ptr((value as *const u32).cast_mut()) }
}

fn shared_counter() {
    let counter = AtomicU32::new(0);
    let (one, two) = (&counter, &counter);
    one.fetch_add(2, SeqCst);
    two.fetch_max(5, SeqCst);
    assert_eq!(one.compare_exchange(5, 6, SeqCst, SeqCst), Ok(5));
    assert_eq!(counter.into_inner(), 6);
}

fn failed_exchange_only_reads() {
    let mut value = 1;
    let counter = read_only(&value);
    assert_eq!(counter.compare_exchange(7, 8, SeqCst, SeqCst), Err(1));
    assert_eq!(counter.load(SeqCst), 1);
}

fn successful_exchange_writes() {
    let mut value = 1;
    let _ = read_only(&value).compare_exchange(1, 8, SeqCst, SeqCst); //~ ERROR: derived from a shared reference
}

fn addition_writes() {
    let mut value = 1;
    read_only(&value).fetch_add(0, SeqCst); //~ ERROR: derived from a shared reference
}

fn store_invalidates() {
    let raw = Box::into_raw(Box::new(1u32));
    let view = unsafe { &*raw };
    unsafe { AtomicU32::from_ptr(raw) }.store(2, SeqCst);
    observe(*view); //~ ERROR: invalidated
}

fn load_after_free() {
    let raw = Box::into_raw(Box::new(AtomicU32::new(1)));
    let counter = unsafe { &*raw };
    drop(unsafe { Box::from_raw(raw) });
    counter.load(SeqCst); //~ ERROR: use after free
}

cases![
    shared_counter,
    failed_exchange_only_reads,
    successful_exchange_writes,
    addition_writes,
    store_invalidates,
    load_after_free,
];
