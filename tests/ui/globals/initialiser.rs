//! A pointer in a static's initial value belongs to the allocation that it points into.

include!("../../support/cases.rs");

fn read_past_pointer_in_mutable_static() {
    static PRIMES: [u16; 4] = [2, 3, 5, 7];
    static mut TABLE: &[u16] = &PRIMES;
    let table = unsafe { *std::hint::black_box(&raw mut TABLE) };
    observe(unsafe { *table.as_ptr().add(4) }); //~ ERROR: out-of-bounds
}

static mut BUFFER: [u8; 4] = [0; 4];
static mut CURSORS: (usize, [*mut u8; 2]) =
    (2, [(&raw mut BUFFER).cast(), (&raw mut BUFFER).cast::<u8>().wrapping_add(3)]);

fn write_through_initial_pointers() {
    let [first, last] = unsafe { (*std::hint::black_box(&raw mut CURSORS)).1 };
    unsafe {
        (*first, *last) = (1, 2);
        *last.sub(3) += BUFFER[3];
        assert_eq!({ BUFFER }, [3, 0, 0, 2]);
    }
}

fn initial_pointer_invalidates_a_reference() {
    let [_, last] = unsafe { (*std::hint::black_box(&raw mut CURSORS)).1 };
    let view = unsafe { &*(&raw const BUFFER) };
    unsafe { *last = 1 };
    observe(view[3]); //~ ERROR: invalidated
}

cases![
    read_past_pointer_in_mutable_static,
    write_through_initial_pointers,
    initial_pointer_invalidates_a_reference,
];
