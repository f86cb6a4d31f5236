//! Passing a place to a call leaves it uninitialised.
//@ cause: The IR has no store for the de-initialisation, and bsan does not track which bytes are
//@ cause: initialised.
#![feature(core_intrinsics, custom_mir)]

include!("../../support/cases.rs");

use std::intrinsics::mir::*;

struct Quad([u64; 4]);

/// Covers in-place-2.
fn read_source_after_call() {
    #[custom_mir(dialect = "runtime", phase = "optimized")]
    fn give_away(source: *mut Quad) {
        mir! {
            { Call(RET = observe(Move(*source)), ReturnTo(done), UnwindContinue()) }
            done = { Return() }
        }
    }
    let mut quad = Quad([1; 4]);
    give_away(&raw mut quad);
    observe(quad.0[0]); //~ ERROR: uninitialised
}

/// Covers in-place-5.
fn read_return_place_after_unwinding() {
    fn fail() -> Quad {
        std::panic::resume_unwind(Box::new(()))
    }
    #[custom_mir(dialect = "runtime", phase = "optimized")]
    fn fill(target: *mut Quad) {
        mir! {
            { Call(*target = fail(), ReturnTo(done), UnwindContinue()) }
            done = { Return() }
        }
    }
    let mut quad = Quad([1; 4]);
    let raw = &raw mut quad;
    assert!(std::panic::catch_unwind(|| fill(raw)).is_err());
    observe(quad.0[0]); //~ ERROR: uninitialised
}

cases![read_source_after_call, read_return_place_after_unwinding];
