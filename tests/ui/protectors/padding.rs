//! The padding of a struct is plain even if every field is a cell, so `&self` protects it.

include!("../../support/cases.rs");

use std::cell::Cell;

/// Frees itself when its last handle goes.
struct Counted<T> {
    handles: Cell<u64>,
    flag: Cell<T>,
}

impl<T: Default> Counted<T> {
    fn release(&self, owner: *mut Self) {
        if self.handles.replace(0) == 1 {
            drop(unsafe { Box::from_raw(owner) }); //~[with_padding] ERROR: running call
        }
    }

    fn make_and_release() {
        let owner = Box::into_raw(Box::new(Self { handles: Cell::new(1), flag: Cell::default() }));
        unsafe { &*owner }.release(owner);
    }
}

fn with_padding() {
    Counted::<u8>::make_and_release();
}

fn without_padding() {
    Counted::<u64>::make_and_release();
}

cases![with_padding, without_padding];
