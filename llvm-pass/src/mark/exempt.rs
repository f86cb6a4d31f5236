//! The functions that are left unchecked.
//!
//! - The resolver of an ifunc, which the loader calls before the runtime has started.
//! - The standard library's symboliser, which reads megabytes of debug information for a panic's
//!   backtrace. It calls the program's allocator and formatting as any unchecked code would.

use hashbrown::HashMap;

use super::lending::{lent_size, returns_alone};
use super::retags;
use crate::ir::{Builder, Module, Position, Value};
use crate::markers::{KEEPS_ALLOCATOR, UNCHECKED};
use crate::names;

/// What clang's own resolvers call. It is part of the compiler's library, and so is never checked.
const DETECT_FEATURES: &str = "__cpu_indicator_init";

const SYMBOLISER: &str = "3std12backtrace_rs9symbolize5gimli7resolve";
/// Set for the crates of the standard library that only the symboliser uses.
const WHOLE_CRATE_VARIABLE: &str = "BSAN_FOR_SYMBOLISER";

pub fn apply(module: Module) {
    let defined = || module.functions().into_iter().filter(|function| !function.is_declaration());
    let is_whole = std::env::var_os(WHOLE_CRATE_VARIABLE).is_some();
    let is_symboliser = |function: &Value| {
        is_whole
            || (function.name().ends_with(SYMBOLISER)
                && function.first_line().is_some_and(names::is_in_library))
    };
    let roots: Vec<Value> = defined().filter(is_symboliser).collect();
    for function in exempt_with_callees(roots.clone()) {
        function.add(Position::Function, KEEPS_ALLOCATOR);
        function.instructions().into_iter().filter(|&at| is_unseen_call(at)).for_each(clear_lent);
    }
    if !is_whole {
        roots.iter().for_each(|root| root.add(Position::Function, "noinline"));
    }
    for resolver in defined().filter(|function| function.users().any(Value::is_ifunc)) {
        let functions = exempt_with_callees(vec![resolver]);
        let calls = functions.iter().flat_map(|function| function.instructions());
        let unseen: Vec<Value> =
            calls.filter(|&at| is_unseen_call(at)).map(Value::callee).collect();
        unseen.iter().filter(|callee| callee.is_function()).for_each(|&callee| bind_early(callee));
        if unseen.iter().any(|callee| callee.name() != DETECT_FEATURES) {
            tell_runtime(resolver.body_start(), true);
            let exits = resolver.instructions().into_iter().filter_map(Value::exit_point);
            exits.for_each(|exit| tell_runtime(exit, false));
        }
    }
}

/// The functions get copies of their callees, which stay checked for their other callers. Returns them all.
fn exempt_with_callees(mut functions: Vec<Value>) -> Vec<Value> {
    functions.iter().for_each(|function| function.add(Position::Function, UNCHECKED));
    let (mut copies, mut next) = (HashMap::new(), 0);
    while let Some(&function) = functions.get(next) {
        next += 1;
        function.add(Position::Function, UNCHECKED);
        function.drop_variable_records();
        retags::remove(function);
        for call in function.instructions().into_iter().filter(|at| at.is_call()) {
            let callee = call.callee();
            if is_unseen_call(call) {
                // The inliner may yet learn where it leads, and bring markers in.
                call.add(Position::Function, "noinline");
            } else if callee.is_function() && super::is_checked(callee) {
                let copy = || *functions.push_mut(callee.local_copy());
                call.set_callee(*copies.entry(callee).or_insert_with(copy));
            }
        }
    }
    functions
}

/// A checked callee takes memory that it is lent for its own, and leaves provenance there. Nothing would
/// keep that up to date.
fn clear_lent(call: Value) {
    for (index, place) in call.arguments().enumerate() {
        let size = lent_size(call, index).filter(|_| returns_alone(call) && !place.is_constant());
        if let Some(size) = size {
            let builder = Builder::after(call);
            let arguments = [builder.to_word(place), builder.module.word(size)];
            builder.call_named("__bsan_clear", builder.module.void(), &arguments, |function| {
                function.add(Position::Function, "nounwind");
            });
        }
    }
}

/// Whether it calls code that is not in sight, and so may be checked.
fn is_unseen_call(at: Value) -> bool {
    at.is_call()
        && at.intrinsic().is_none()
        && !at.callee().is_assembly()
        && (!at.callee().is_function() || at.callee().is_declaration())
}

/// The table of lazy calls may not have been relocated when a resolver runs.
fn bind_early(function: Value) {
    function.add(Position::Function, "nonlazybind");
}

fn tell_runtime(before: Value, has_begun: bool) {
    let builder = Builder::before(before);
    let has_begun = builder.module.int(32).constant(has_begun.into());
    builder.call_named("__bsan_resolving", builder.module.void(), &[has_begun], |function| {
        function.add(Position::Function, "nounwind");
        bind_early(function);
    });
}
