//! Accesses that wait in a log keep their order, so a report names the read that mattered.

use std::hint::black_box;

#[inline(never)]
fn collect() {
    (0..20_000).for_each(|number| drop(black_box(Box::new(number))));
}

#[inline(never)]
fn lend(number: &mut u64) {
    black_box(number);
}

fn main() {
    let block = black_box(Box::into_raw(Box::new([0_u128; 4]))).cast::<u64>();
    unsafe {
        let pair = std::ptr::from_mut(black_box(&mut *block.cast::<[u64; 2]>())).cast::<u64>();
        *pair = 1;
        collect();
        *pair.add(1) = 1;
        black_box(*block.cast::<u128>());
        lend(&mut *block.add(6));
        black_box(*block);
        lend(&mut *block.add(6));
        black_box(*block.cast::<u32>());
        *pair = 2; //~ ERROR: has become read-only
    }
}
