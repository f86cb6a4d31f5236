//! Passing a place to a call leaves it uninitialised.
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

/// The writes that make such places good again may be unchecked, and copying them is always allowed.
fn reuse_places() {
    #[custom_mir(dialect = "runtime", phase = "optimized")]
    fn pass_on(source: *mut Quad, target: *mut Quad) {
        mir! {
            { Call(*target = std::convert::identity(Move(*source)), ReturnTo(done), UnwindContinue()) }
            done = { Return() }
        }
    }
    let (mut first, mut second) = (Quad([1; 4]), Quad([2; 4]));
    let source = &raw mut first;
    pass_on(source, &raw mut second);
    assert_eq!(second.0, [1; 4]);
    unsafe {
        observe(*source.cast::<std::mem::MaybeUninit<u64>>());
        (*source).0[0] = 1;
        std::arch::asm!("mov qword ptr [{}], 1", in(reg) &raw mut (*source).0[3]);
        assert_eq!((*source).0[0] + (*source).0[3], 2);
    }
}

cases![read_source_after_call, read_return_place_after_unwinding, reuse_places];
