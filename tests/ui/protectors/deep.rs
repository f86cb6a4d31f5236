//! Deep in a recursion, an access skips the protectors and the ancestors that have no say in it.

include!("../../support/cases.rs");

use std::hint::black_box;

const DEPTH: usize = 100;

#[inline(never)]
fn descend(left: &mut [u64; 2], right: &mut u64, depth: usize, bottom: &dyn Fn(*mut u64)) {
    left[0] += *right;
    *right += 1;
    match depth {
        0 => bottom(left.as_mut_ptr()),
        _ => descend(black_box(left), black_box(right), depth - 1, bottom),
    }
}

fn run(bottom: impl Fn(*mut u64, *mut u64)) {
    let whole = Box::into_raw(Box::new([0_u64; 3])).cast::<u64>();
    let (left, right) = unsafe { (&mut *whole.cast(), &mut *whole.add(2)) };
    descend(left, right, DEPTH, &|left| bottom(left, whole));
}

fn own_bytes() {
    run(|left, _| unsafe { *left.add(1) = 1 });
}

fn bytes_of_the_other_chain() {
    run(|_, whole| unsafe { *whole.add(2) = 1 }); //~[bytes_of_the_other_chain] ERROR: running call
}

fn after_a_foreign_read() {
    run(|left, whole| unsafe {
        observe(whole.add(1).read_volatile());
        *left.add(1) = 1; //~[after_a_foreign_read] ERROR: read
    });
}

cases![own_bytes, bytes_of_the_other_chain, after_a_foreign_read];
