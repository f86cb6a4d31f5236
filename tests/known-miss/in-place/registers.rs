//! Small values are protected in place too.
//@ cause: A value that travels in registers is loaded before the call or stored after it, exactly
//@ cause: as a copy is.
#![feature(core_intrinsics, custom_mir)]

include!("../../support/cases.rs");

use std::intrinsics::mir::*;

/// Covers in-place-1.
fn write_moved_scalar() {
    fn consume(_count: u32, alias: *mut u32) {
        unsafe { *alias = 1 }; //~ ERROR: moved argument or return value
    }
    #[custom_mir(dialect = "runtime", phase = "optimized")]
    fn call(count: *mut u32) {
        mir! {
            { Call(RET = consume(Move(*count), count), ReturnTo(done), UnwindContinue()) }
            done = { Return() }
        }
    }
    call(&mut 0);
}

/// Covers in-place-4.
fn write_scalar_return_place() {
    fn produce(alias: *mut u32) -> u32 {
        unsafe { *alias = 1 }; //~ ERROR: moved argument or return value
        2
    }
    #[custom_mir(dialect = "runtime", phase = "optimized")]
    fn call(count: *mut u32) {
        mir! {
            { Call(*count = produce(count), ReturnTo(done), UnwindContinue()) }
            done = { Return() }
        }
    }
    call(&mut 0);
}

cases![write_moved_scalar, write_scalar_return_place];
