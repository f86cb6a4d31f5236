//! A pointer in a static's initial value belongs to the allocation that it points into.
//@ cause: No store puts it there, so shadow memory holds no provenance for it.

include!("../../support/cases.rs");

fn read_past_pointer_in_mutable_static() {
    static PRIMES: [u16; 4] = [2, 3, 5, 7];
    static mut TABLE: &[u16] = &PRIMES;
    let table = unsafe { *std::hint::black_box(&raw mut TABLE) };
    observe(unsafe { *table.as_ptr().add(4) }); //~ ERROR: out-of-bounds
}

cases![read_past_pointer_in_mutable_static];
