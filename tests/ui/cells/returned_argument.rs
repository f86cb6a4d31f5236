//! An argument is exclusive in its cells too, and stays so for the reference that is returned.

use std::cell::Cell;

fn same(hits: &mut Cell<u32>) -> &mut Cell<u32> {
    hits
}

fn main() {
    let mut hits = Cell::new(1u32);
    let owner = &raw mut hits;
    let returned = same(unsafe { &mut *owner });
    unsafe { *owner.cast::<u32>() = 2 };
    let _count = unsafe { *(&raw const *returned).cast::<u32>() }; //~ ERROR: invalidated
}
