//! Calls between Rust and C that do not match the function that they reach.

use std::ptr::with_exposed_provenance;

use bsan_abi::checks::Switch;
use bsan_abi::checks::binding::Shape;
use bsan_abi::{SIGNATURE, Site};
use bsan_report::fault::Fault;

use super::report;

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_binding(callee: usize, call: &Shape, site: *const Site) {
    let instructions = with_exposed_provenance::<[u64; _]>(callee + size_of_val(&SIGNATURE));
    // SAFETY: the caller has found the first of these instructions there.
    let (definition, caller) = Shape::decode(unsafe { instructions.read() });
    if let Some(difference) = call.difference_from(&definition, caller) {
        let fault = || Fault::Binding { callee, call: *call, definition, difference };
        report(Switch::MismatchedBindings, site, fault);
    }
}
