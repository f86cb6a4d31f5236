//! Pointers that are cast to integers and back.

use std::hint::black_box;
use std::ptr::with_exposed_provenance_mut;

/// Many blocks are exposed at once, and each is found again by its address.
pub fn exposed_blocks(n: usize) -> u64 {
    let boxed = |value: u64| Box::into_raw(Box::new(value)).expose_provenance();
    let addresses: Vec<usize> = (0..n as u64).map(boxed).collect();
    let mut sum = 0;
    for address in black_box(addresses) {
        // SAFETY: each address is that of a leaked box, and is used once.
        let mut value = unsafe { Box::from_raw(with_exposed_provenance_mut::<u64>(address)) };
        *value += 1;
        sum += *value;
    }
    sum
}

/// Many references into one block are exposed at once.
pub fn exposed_elements(n: usize) -> u64 {
    let mut values = vec![0u64; n];
    let expose = |value: &mut u64| (&raw mut *value).expose_provenance();
    let addresses: Vec<usize> = values.iter_mut().map(expose).collect();
    for (index, address) in black_box(addresses).into_iter().enumerate() {
        // SAFETY: the reference that was exposed for this element is still valid.
        unsafe { *with_exposed_provenance_mut::<u64>(address) += index as u64 };
    }
    values.iter().sum()
}

/// One variable is exposed through a new reference on each turn.
pub fn exposed_again(n: usize) -> u64 {
    let mut count = 0u64;
    for _ in 0..n {
        let address = (&raw mut *black_box(&mut count)).expose_provenance();
        // SAFETY: the reference that was just exposed is still valid.
        unsafe { *with_exposed_provenance_mut::<u64>(black_box(address)) += 1 };
    }
    count
}
