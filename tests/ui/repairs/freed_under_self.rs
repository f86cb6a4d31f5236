// Shown in docs/reports.md.
include!("../../support/cases.rs");

use std::cell::Cell;

struct Counted {
    owners: Cell<u32>,
    value: u64,
}

fn new() -> *mut Counted {
    Box::into_raw(Box::new(Counted { owners: Cell::new(1), value: 7 }))
}

fn faulty() {
    fn release(this: &Counted, block: *mut Counted) {
        if this.owners.replace(this.owners.get() - 1) == 1 {
            drop(unsafe { Box::from_raw(block) }); //~[faulty] ERROR: a running call holds
        }
    }
    let block = new();
    release(unsafe { &*block }, block);
}

fn repaired() {
    fn release(block: *mut Counted) {
        let owners = unsafe { &(*block).owners };
        if owners.replace(owners.get() - 1) == 1 {
            drop(unsafe { Box::from_raw(block) });
        }
    }
    release(new());
}

cases![faulty, repaired];
