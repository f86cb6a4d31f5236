//! What one wildcard was allowed says nothing of the next.

include!("../../support/cases.rs");

use std::hint::black_box;

fn read_twice(address: usize) {
    (0..2).for_each(|_| _ = observe(unsafe { *(black_box(address) as *const u64) }));
}

fn write_after_reads() {
    let total = 7u64;
    let address = &total as *const u64 as usize;
    read_twice(address);
    unsafe { *(black_box(address) as *mut u64) = 8 }; //~ ERROR: no exposed pointer allows
}

fn checked_block_after_an_unchecked_one() {
    let (mut crowded, total) = (Box::new([7u64; 100]), Box::new([7u64; 100]));
    let address = &total[50] as *const u64 as usize;
    // So many exposed references are more than bsan follows.
    let addresses: Vec<_> = crowded.iter_mut().map(|it| black_box(it) as *mut u64 as usize).collect();
    read_twice(addresses[0]);
    unsafe { *(black_box(address) as *mut u64) = 8 }; //~ ERROR: no exposed pointer allows
}

fn unchecked_block_that_has_ended() {
    let crowded = Box::into_raw(Box::new([7u64; 100]));
    let exposed = |index| black_box(unsafe { &mut (*crowded)[index] }) as *mut u64 as usize;
    let addresses: Vec<_> = (0..100).map(exposed).collect();
    read_twice(addresses[50]);
    drop(unsafe { Box::from_raw(crowded) });
    observe(unsafe { *(addresses[50] as *const u64) }); //~ ERROR: use after free
}

cases![write_after_reads, checked_block_after_an_unchecked_one, unchecked_block_that_has_ended];
