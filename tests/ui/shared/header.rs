//! A reference to a field gives no right to the cells beside it, and the report says so.

use std::cell::Cell;

#[repr(C)]
struct Counted {
    count: Cell<u64>,
    value: u64,
}

fn retain(value: &u64) {
    let count = unsafe { &*std::ptr::from_ref(value).sub(1).cast::<Cell<u64>>() };
    count.set(count.get() + 1); //~ ERROR: derived from a shared reference
}

fn main() {
    let counted = Box::new(Counted { count: Cell::new(1), value: 7 });
    retain(&counted.value);
}
