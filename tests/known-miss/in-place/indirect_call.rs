//@ cause: The pass learns from the callee's declaration that an argument is lent, and a call
//@ cause: through a pointer has none.
#![feature(core_intrinsics, custom_mir)]

use std::intrinsics::mir::*;

struct Quad([u64; 4]);

const ZEROS: Quad = Quad([0; 4]);

#[custom_mir(dialect = "runtime", phase = "optimized")]
fn call(function: fn(Quad, *mut Quad)) {
    mir! {
        {
            let unit = ();
            let quad = ZEROS;
            let alias = &raw mut quad;
            Call(unit = function(Move(quad), alias), ReturnTo(done), UnwindContinue())
        }
        done = { Return() }
    }
}

fn consume(_quad: Quad, alias: *mut Quad) {
    unsafe { (*alias).0[2] = 1 }; //~ ERROR: moved argument or return value
}

fn main() {
    call(consume);
}
