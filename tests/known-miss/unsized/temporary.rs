//! A slice reference covers all its elements, even if nothing holds it.
//@ cause: rustc retags a slice with size 0, and only the debug type of a variable, a parameter or a
//@ cause: result gives the size of its elements.

include!("../../support/cases.rs");

fn overlong_temporary() {
    let pair = [0u32; 2];
    let overlong = std::ptr::slice_from_raw_parts(pair.as_ptr(), 3);
    observe(unsafe { &*overlong } as *const [u32]); //~ ERROR: out-of-bounds
}

cases![overlong_temporary];
