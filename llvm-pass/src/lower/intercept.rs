//! Sends calls of libc and of allocators to the wrapper's interceptors.

use bsan_abi::intercept::{ALLOCATORS, FUNCTIONS, PREFIX};

use crate::ir::{Builder, Linkage, Module, Position, Value};
use crate::markers::{HARMLESS, KEEPS_ALLOCATOR};
use crate::names;

pub fn redirect(module: Module) {
    for function in module.functions() {
        let name = names::allocator_name(function);
        if let Some((_, interceptor)) = ALLOCATORS.iter().find(|(allocator, _)| *allocator == name)
        {
            redirect_allocator(module, function, interceptor);
        } else if function.is_declaration()
            && function.linkage() == Linkage::LLVMExternalLinkage
            && FUNCTIONS.contains(&name.as_str())
        {
            redirect_library(module, function);
        }
    }
}

fn calls_of(function: Value, is_allocator: bool) -> Vec<Value> {
    let calls = function.users().filter(|user| user.is_call() && user.callee() == function);
    let is_intercepted = |caller: Value| {
        crate::mark::is_checked(caller)
            || (is_allocator && caller.has(Position::Function, KEEPS_ALLOCATOR))
    };
    calls.filter(|call| is_intercepted(call.block().function())).collect()
}

fn redirect_library(module: Module, function: Value) {
    let name = format!("{PREFIX}{}", function.name());
    let interceptor = module.add_function(&name, function.value_type());
    interceptor.add(Position::Function, "nonlazybind");
    for attribute in ["nounwind", "noreturn", "returns_twice"] {
        if function.has(Position::Function, attribute) {
            interceptor.add(Position::Function, attribute);
        }
    }
    // Only calls move, so that the function's address is the same in all code.
    for call in
        calls_of(function, false).into_iter().filter(|call| !call.has(Position::Function, HARMLESS))
    {
        call.set_callee(interceptor);
    }
}

fn redirect_allocator(module: Module, allocator: Value, name: &str) {
    for call in calls_of(allocator, true) {
        let arguments: Vec<Value> = call.arguments().chain([allocator]).collect();
        let ty = call.ty().function(&arguments.iter().map(|value| value.ty()).collect::<Vec<_>>());
        let interceptor = module.function(name).unwrap_or_else(|| module.add_function(name, ty));
        interceptor.add(Position::Function, "nonlazybind");
        Builder::replace_call(call, ty, interceptor, &arguments).add(Position::Function, "nomerge");
    }
}
