//! A compare-exchange that loses a race only reads, so the winner may take a plain reference.
//@ repeat

use std::sync::atomic::{AtomicU64, Ordering::*};

#[inline(never)]
fn dwell(value: &u64, other: &AtomicU64) -> u64 {
    (0..50).map(|_| other.load(Acquire)).sum::<u64>() + *value
}

fn main() {
    let slots = Vec::from_iter((0..100_000).map(|_| AtomicU64::new(0)));
    let (slots, other) = (&slots[..], &AtomicU64::new(0));
    std::thread::scope(|scope| {
        for id in 1..=4 {
            let won = move |slot: &&AtomicU64| slot.compare_exchange(0, id, AcqRel, Acquire).is_ok();
            let check = move |slot: &AtomicU64| assert_eq!(dwell(unsafe { &*slot.as_ptr() }, other), id);
            scope.spawn(move || slots.iter().filter(won).for_each(check));
        }
    });
}
