//! A shared object that is used often enough for its operations to skip the lock, and then misused.

include!("../../support/cases.rs");

use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

const TURNS: u64 = 40;
const LAST: u64 = TURNS - 1;

#[repr(C)]
struct Meter {
    count: AtomicU64,
    limit: u64,
    /// Keeps the two counts out of each other's cached ranges.
    history: [u64; 16],
    resets: AtomicU64,
}

fn new_meter() -> *mut Meter {
    Box::into_raw(Box::new(Meter { count: 0.into(), limit: 3, history: [0; 16], resets: 0.into() }))
}

#[inline(never)]
fn tick(meter: &Meter, meanwhile: &dyn Fn()) {
    meter.count.fetch_add(meter.limit, Relaxed);
    meter.resets.fetch_add(1, Relaxed);
    black_box(meanwhile)();
}

/// Only the last call does `finally`.
fn tick_often(meter: &Meter, finally: &dyn Fn()) {
    for turn in 0..TURNS {
        tick(meter, &|| {
            if turn == LAST {
                finally()
            }
        });
    }
}

#[inline(never)]
fn tick_often_raw(meter: *const Meter, finally: &dyn Fn()) {
    for turn in 0..TURNS {
        tick(unsafe { &*meter }, &|| {
            if turn == LAST {
                finally()
            }
        });
    }
}

fn written_during_the_last_call() {
    let raw = new_meter();
    tick_often_raw(raw, &|| unsafe { (*raw).limit = 4 }); //~ ERROR: running call
}

fn freed_during_the_last_call() {
    let raw = unsafe { std::alloc::alloc_zeroed(std::alloc::Layout::new::<Meter>()) };
    let free = || unsafe { std::alloc::dealloc(raw, std::alloc::Layout::new::<Meter>()) }; //~ ERROR: running call
    tick_often_raw(raw.cast(), &free);
}

fn written_after_collections() {
    let raw = new_meter();
    tick_often_raw(raw, &|| {
        (0..100_000).for_each(|number| drop(black_box(Box::new(number))));
        unsafe { (*raw).limit = 4 }; //~ ERROR: running call
    });
}

fn written_by_another_thread() {
    let raw = new_meter();
    let shared = std::sync::atomic::AtomicPtr::new(raw);
    let barrier = Barrier::new(2);
    thread::scope(|scope| {
        scope.spawn(|| {
            tick_often_raw(shared.load(Relaxed), &|| _ = [barrier.wait(), barrier.wait()])
        });
        barrier.wait();
        unsafe { (*raw).limit = 4 }; //~ ERROR: running call
        barrier.wait();
    });
}

fn parent_invalidated_between_calls() {
    let raw = new_meter();
    let first: *const Meter = black_box(unsafe { &*raw });
    for turn in 0..TURNS {
        if turn == LAST {
            unsafe { (*raw).limit = 4 };
        }
        tick(unsafe { &*first }, &|| ()); //~ ERROR: invalidated
    }
}

fn freed_between_calls() {
    let raw = new_meter();
    for turn in 0..TURNS {
        if turn == LAST {
            drop(unsafe { Box::from_raw(raw) });
        }
        tick(unsafe { &*raw }, &|| ()); //~ ERROR: use after free
    }
}

fn cell_borrowed_between_calls() {
    let meter = unsafe { &*new_meter() };
    let mut view: *const u64 = &0;
    for turn in 0..TURNS {
        if turn == LAST {
            view = black_box(unsafe { &*meter.count.as_ptr() });
        }
        tick(meter, &|| ());
    }
    observe(unsafe { *view }); //~ ERROR: invalidated
}

fn written_between_calls() {
    let raw = new_meter();
    for limit in 1..=3 {
        unsafe { (*raw).limit = limit };
        tick_often_raw(raw, &|| unsafe { (*raw).resets.store(0, Relaxed) });
    }
    assert_eq!(unsafe { Box::from_raw(raw) }.count.into_inner(), 6 * TURNS);
}

fn used_by_several_threads() {
    let mut meter = unsafe { Box::from_raw(new_meter()) };
    for limit in 1..=3 {
        meter.limit = limit;
        thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| tick_often(&meter, &|| tick_often(&meter, &|| ())));
            }
        });
    }
    assert_eq!(meter.count.into_inner(), 6 * 8 * TURNS);
}

cases![
    written_during_the_last_call,
    freed_during_the_last_call,
    written_after_collections,
    written_by_another_thread,
    parent_invalidated_between_calls,
    freed_between_calls,
    cell_borrowed_between_calls,
    written_between_calls,
    used_by_several_threads,
];
