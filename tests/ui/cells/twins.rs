//! A shared reference with cells that is made from another just like it.

include!("../../support/cases.rs");

use std::cell::Cell;
use std::hint::black_box;

struct Meter {
    limit: u64,
    count: Cell<u64>,
}

fn new_meter() -> *mut Meter {
    Box::into_raw(Box::new(Meter { limit: 3, count: Cell::new(0) }))
}

#[inline(never)]
fn inspect(meter: &Meter, meanwhile: &dyn Fn()) {
    meter.count.set(1);
    black_box(meanwhile)();
}

fn plain_field_written_before() {
    let raw = new_meter();
    let first: *const Meter = black_box(unsafe { &*raw });
    unsafe { (*raw).limit = 4 };
    black_box(unsafe { &*first }); //~ ERROR: invalidated
}

fn plain_field_written_meanwhile() {
    let raw = new_meter();
    let first = black_box(unsafe { &*raw });
    inspect(first, &|| unsafe { (*raw).limit = 4 }); //~ ERROR: running call
}

fn made_during_a_call_that_then_writes() {
    #[inline(never)]
    fn raise(limit: &mut u64, meanwhile: &dyn Fn()) {
        black_box(meanwhile)();
        *limit = 4; //~[made_during_a_call_that_then_writes] ERROR: another pointer has read
    }
    let raw = new_meter();
    let first: *const Meter = black_box(unsafe { &*raw });
    raise(unsafe { &mut (*raw).limit }, &|| _ = black_box(unsafe { &*first }));
}

fn only_the_cell_is_written() {
    let raw = new_meter();
    let first = black_box(unsafe { &*raw });
    inspect(first, &|| unsafe { (*raw).count.set(2) });
    inspect(first, &|| assert_eq!(first.limit + first.count.get(), 4));
}

cases![
    plain_field_written_before,
    plain_field_written_meanwhile,
    made_during_a_call_that_then_writes,
    only_the_cell_is_written,
];
