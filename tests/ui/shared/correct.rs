//! Shared references that become mutable ones, which nobody writes through.

include!("../../support/cases.rs");

use std::mem::transmute;

/// Covers shared-4: directly.
fn transmuted() {
    let limit = 70u32;
    let mutable: &mut u32 = unsafe { transmute(&limit) };
    assert_eq!(*mutable + limit, 140);
}

/// Covers shared-4: nested in a tuple and an option, and passed on.
fn transmuted_nested() {
    fn total(limits: (&mut u32, Option<&mut u32>)) -> u32 {
        *limits.0 + *limits.1.unwrap()
    }
    let (low, high) = (10u32, 70u32);
    assert_eq!(total(unsafe { transmute((&low, Some(&high))) }), 80);
}

cases![transmuted, transmuted_nested];
