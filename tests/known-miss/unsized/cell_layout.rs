//! The plain bytes of an unsized value are read-only, even if others are cell bytes.
//@ cause: rustc gives no cell ranges for the elements of a slice or the value behind `dyn`, so all
//@ cause: their bytes count as cell bytes unless the type is `Freeze`.

include!("../../support/cases.rs");

use std::cell::Cell;
use std::fmt::Debug;

fn write_under_dyn_argument() {
    fn scan(_object: &dyn Debug, last: *mut u16) {
        unsafe { *last = 1 }; //~ ERROR: running call
    }
    let object: *mut [u16; 3] = &mut [0; 3];
    unsafe { scan(&*object, &raw mut (*object)[2]) };
}

fn plain_field_in_slice_of_cells() {
    let pages = vec![(Cell::new(0u32), 0u32); 3];
    let raw = &pages[..] as *const [(Cell<u32>, u32)] as *mut [(Cell<u32>, u32)];
    unsafe { (*raw)[2].1 = 1 }; //~ ERROR: derived from a shared reference
}

cases![write_under_dyn_argument, plain_field_in_slice_of_cells];
