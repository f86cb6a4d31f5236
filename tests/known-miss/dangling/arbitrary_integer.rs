//! An integer that was never an address reaches nothing.
//@ cause: Unchecked code or the kernel may have provided memory at any address, so the access goes
//@ cause: ahead, and the program gets the signal that it would get without bsan.

include!("../../support/cases.rs");

/// Covers dangling-2: an arbitrary address, cast from an integer.
fn write_arbitrary_integer() {
    let made_up = 0x7654_3210usize as *mut u32;
    unsafe { *made_up = 1 }; //~ ERROR: no exposed pointer
}

cases![write_arbitrary_integer];
