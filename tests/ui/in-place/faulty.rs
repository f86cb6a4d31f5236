//! A moved argument and a return place belong to the callee. Only MIR can make aliases of them.
#![feature(core_intrinsics, custom_mir, explicit_tail_calls)]

include!("../../support/cases.rs");

use std::intrinsics::mir::*;

struct Quad([u64; 4]);

const ZEROS: Quad = Quad([0; 4]);

/// Defines `call`, which makes this call with a `unit`, a `quad` and an `alias` of it in scope.
macro_rules! caller {
    (|$unit:ident, $quad:ident, $alias:ident| $($call:tt)*) => {
        #[custom_mir(dialect = "runtime", phase = "optimized")]
        fn call() {
            mir! {
                {
                    let $unit = ();
                    let $quad = ZEROS;
                    let $alias = &raw mut $quad;
                    Call($($call)*, ReturnTo(done), UnwindContinue())
                }
                done = { Return() }
            }
        }
    };
}

/// Covers in-place-1: reading.
fn read_moved_source() {
    fn consume(_quad: Quad, alias: *mut Quad) {
        observe(unsafe { (*alias).0[2] }); //~ ERROR: moved argument or return value
    }
    caller!(|unit, quad, alias| unit = consume(Move(quad), alias));
    call();
}

/// Covers in-place-1: writing.
fn write_moved_source() {
    fn consume(_quad: Quad, alias: *mut Quad) {
        unsafe { (*alias).0[2] = 1 }; //~ ERROR: moved argument or return value
    }
    caller!(|unit, quad, alias| unit = consume(Move(quad), alias));
    call();
}

/// Covers in-place-3: moving one local twice.
fn moved_twice() {
    fn consume(_one: Quad, _two: Quad) {}
    caller!(|unit, quad, alias| unit = consume(Move(quad), Move(*alias))); //~ ERROR: moved argument or return value
    call();
}

/// Covers in-place-3: as both argument and destination.
fn argument_and_destination() {
    fn relay(quad: Quad) -> Quad { quad }
    caller!(|unit, quad, alias| quad = relay(Move(*alias))); //~ ERROR: moved argument or return value
    call();
}

/// Covers in-place-4: reading.
fn read_return_place() {
    fn produce(alias: *mut Quad) -> Quad {
        observe(unsafe { (*alias).0[2] }); //~ ERROR: moved argument or return value
        ZEROS
    }
    caller!(|unit, quad, alias| quad = produce(alias));
    call();
}

/// Covers in-place-4: writing.
fn write_return_place() {
    fn produce(alias: *mut Quad) -> Quad {
        unsafe { (*alias).0[2] = 1 }; //~ ERROR: moved argument or return value
        ZEROS
    }
    caller!(|unit, quad, alias| quad = produce(alias));
    call();
}

/// Covers in-place-4: writing after a tail call.
fn write_return_place_after_tail_call() {
    fn delegate(alias: *mut Quad) -> Quad {
        become produce(alias)
    }
    fn produce(alias: *mut Quad) -> Quad {
        unsafe { (*alias).0[2] = 1 }; //~ ERROR: moved argument or return value
        ZEROS
    }
    caller!(|unit, quad, alias| quad = delegate(alias));
    call();
}

cases![
    read_moved_source,
    write_moved_source,
    moved_twice,
    argument_and_destination,
    read_return_place,
    write_return_place,
    write_return_place_after_tail_call,
];
