//! Permissions and protectors hold across threads.

include!("../../support/cases.rs");

use std::sync::Barrier;
use std::sync::atomic::AtomicPtr;
use std::thread;

/// Runs `work` on another thread, and waits for it.
fn elsewhere(raw: *mut u32, work: fn(*mut u32)) {
    let parcel = AtomicPtr::new(raw);
    thread::spawn(move || work(parcel.into_inner())).join().unwrap();
}

fn readers_overlap() {
    fn read(table: &[u32], all_inside: &Barrier) -> u32 {
        all_inside.wait();
        table.iter().sum()
    }
    let (mut table, all_inside) = (vec![1, 2, 3], Barrier::new(4));
    for expected in [6, 7] {
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| assert_eq!(read(&table, &all_inside), expected));
            }
        });
        table[0] += 1;
    }
}

fn invalidated_by_another_thread() {
    let raw = Box::into_raw(Box::new(1));
    let view = unsafe { &*raw };
    observe(*view);
    elsewhere(raw, |raw| unsafe { *raw = 2 });
    observe(*view); //~ ERROR: invalidated
}

fn frozen_by_another_thread() {
    let raw = Box::into_raw(Box::new(1));
    let writer = unsafe { &mut *raw };
    *writer = 2;
    elsewhere(raw, |raw| observe(unsafe { *raw }));
    *writer = 3; //~ ERROR: become read-only
}

fn protected_by_another_thread() {
    fn hold(_watched: &u32, alias: *mut u32) {
        elsewhere(alias, |alias| unsafe { *alias = 2 }); //~ ERROR: running call
    }
    let raw = Box::into_raw(Box::new(1));
    hold(unsafe { &*raw }, raw);
}

fn freed_by_another_thread() {
    let raw = Box::into_raw(Box::new(1));
    unsafe { *raw = 2 };
    elsewhere(raw, |raw| drop(unsafe { Box::from_raw(raw) }));
    unsafe { *raw = 3 }; //~ ERROR: use after free
}

cases![
    readers_overlap,
    invalidated_by_another_thread,
    frozen_by_another_thread,
    protected_by_another_thread,
    freed_by_another_thread,
];
