//! The resolvers of ifuncs, which the loader calls before the runtime has started.

use hashbrown::HashMap;

use crate::ir::{Builder, Module, Position, Value};
use crate::markers::UNCHECKED;

/// What clang's own resolvers call. It is part of the compiler's library, and so is never checked.
const DETECT_FEATURES: &str = "__cpu_indicator_init";

pub fn exempt(module: Module) {
    let is_resolver = |function: &Value| function.users().any(Value::is_ifunc);
    for resolver in module.functions().into_iter().filter(is_resolver) {
        if exempt_with_callees(resolver) {
            tell_runtime(resolver.body_start(), true);
            let exits = resolver.instructions().into_iter().filter_map(Value::exit_point);
            exits.for_each(|exit| tell_runtime(exit, false));
        }
    }
}

/// The resolver gets copies of its callees, which stay checked for their other callers. Returns whether
/// any of them calls code that is not in sight, and so may be checked.
fn exempt_with_callees(resolver: Value) -> bool {
    let (mut pending, mut copies, mut goes_further) = (vec![resolver], HashMap::new(), false);
    while let Some(function) = pending.pop() {
        function.add(Position::Function, UNCHECKED);
        for call in function.instructions().into_iter().filter(|at| at.is_call()) {
            let callee = call.callee();
            if callee.is_function() && !callee.is_declaration() {
                if !callee.has(Position::Function, UNCHECKED) {
                    let copy = || *pending.push_mut(callee.local_copy());
                    call.set_callee(*copies.entry(callee).or_insert_with(copy));
                }
            } else if call.intrinsic().is_none() && !callee.is_assembly() {
                goes_further |= callee.name() != DETECT_FEATURES;
                // The inliner may yet learn where it leads, and bring markers in.
                call.add(Position::Function, "noinline");
                if callee.is_function() {
                    bind_early(callee);
                }
            }
        }
    }
    goes_further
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
