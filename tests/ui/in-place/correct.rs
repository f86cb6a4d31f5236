//! Calls that pass arguments and results in place, legally.
#![feature(core_intrinsics, custom_mir, explicit_tail_calls)]

include!("../../support/cases.rs");

use std::intrinsics::mir::*;

#[derive(Clone, Copy, Debug, PartialEq)]
struct Quad([u64; 4]);

fn splat(value: u64) -> Quad {
    Quad([value; 4])
}

/// Covers in-place-6: the return place is behind a pointer, which stays usable.
fn return_place_behind_pointer() {
    #[custom_mir(dialect = "runtime", phase = "optimized")]
    fn fill(target: *mut Quad) {
        mir! {
            { Call(*target = splat(3), ReturnTo(done), UnwindContinue()) }
            done = { Return() }
        }
    }
    let mut quad = splat(0);
    let raw = &raw mut quad;
    fill(raw);
    unsafe { (*raw).0[1] = 4 };
    assert_eq!(quad, Quad([3, 4, 3, 3]));
}

/// Covers in-place-6: tail calls, too many to fit on the stack.
fn tail_calls() {
    fn count_down(total: &mut u64, left: u64) -> u64 {
        if left == 0 {
            return *total;
        }
        *total += 1;
        become count_down(total, left - 1)
    }
    let mut total = 0;
    assert_eq!(count_down(&mut total, 1000), 1000);
    total += 1;
    assert_eq!(total, 1001);
}

/// A tail call ends the protectors of the frame that it replaces.
fn tail_call_ends_protectors() {
    fn first(_watched: &u32, alias: *mut u32) {
        become second(&0, alias)
    }
    fn second(_other: &u32, alias: *mut u32) {
        unsafe { *alias = 2 };
    }
    let mut value = 1;
    let raw = &raw mut value;
    first(unsafe { &*raw }, raw);
    assert_eq!(value, 2);
}

/// Ordinary Rust moves a temporary, so a pointer to the variable may be used during the call.
fn alias_of_copied_argument() {
    fn sum(quad: Quad, alias: *mut Quad) -> Quad {
        unsafe { (*alias).0[0] = 9 };
        splat(quad.0[0] + unsafe { (*alias).0[0] })
    }
    let mut quad = splat(1);
    let raw = &raw mut quad;
    quad = sum(quad, raw);
    assert_eq!(unsafe { *raw }, splat(10));
}

/// The callee may borrow what it was given, and the caller may reuse the place afterwards.
fn places_reused_in_a_loop() {
    fn grow(mut names: Vec<String>) -> Vec<String> {
        let borrowed = &mut names;
        borrowed.push(borrowed.len().to_string());
        names
    }
    let mut names = Vec::new();
    for _ in 0..3 {
        names = grow(grow(names));
    }
    assert_eq!(names.concat(), "012345");
}

cases![
    return_place_behind_pointer,
    tail_calls,
    tail_call_ends_protectors,
    alias_of_copied_argument,
    places_reused_in_a_loop,
];
