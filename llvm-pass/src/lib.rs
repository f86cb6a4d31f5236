//! The LLVM plugin that inserts bsan's checks. It runs in five stages:
//!
//! 1. [`mark`] sees untouched IR, and states every event of the model as a call of a marker.
//! 2. [`simplify`] takes turns with LLVM's inliner and SROA, removing markers that cannot matter.
//! 3. [`defer`] puts off the retags that are left, until something needs their nodes.
//! 4. [`lower`] gives each pointer its provenance word, and turns markers into runtime calls.
//! 5. [`expand`] inlines the fast paths, once LLVM's optimiser has run over the compact form.
//!
//! Wherever the IR does not say where a pointer came from, its provenance is unknown, and unknown
//! provenance is never reported: every approximation errs towards silence.

mod arch;
mod budget;
mod claims;
mod defer;
mod entries;
mod expand;
mod ir;
mod lower;
mod mark;
mod markers;
mod names;
mod simplify;

use std::ffi::{CStr, c_char, c_void};

use inkwell::llvm_sys::prelude::{LLVMModuleRef, LLVMValueRef};

use crate::ir::{Module, Value};

/// Until `bsan-lower` has run, only passes that keep each pointer's derivation may be used: GVN,
/// for one, replaces a pointer with any other that compares equal. A body that a header lends only
/// for inlining goes before that, since the calls that are left reach the library's unchecked one.
///
/// C++ coroutines are split first, which makes them plain functions with their frames on the heap.
const WITH_SIMPLIFY: &CStr = c"coro-cond(coro-early,cgscc(coro-split),coro-cleanup,globaldce),\
    bsan-mark,globaldce,function(lower-expect),\
    cgscc(devirt<2>(function(bsan-budget),inline,function<eager-inv;no-rerun>(\
        bsan-simplify,instcombine<no-verify-fixpoint>,jump-threading,memcpyopt,bsan-simplify),\
        function(require<should-not-run-function-passes>))),\
    function(invalidate<should-not-run-function-passes>),\
    elim-avail-extern,globaldce,function(bsan-split-edges),bsan-defer,bsan-lower";
const WITHOUT_SIMPLIFY: &CStr = c"coro-cond(coro-early,cgscc(coro-split),coro-cleanup,globaldce),\
    bsan-mark,always-inline,elim-avail-extern,function(bsan-split-edges),bsan-lower";

/// LLVM's `PassPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(*mut c_void),
    before_code_generation: *const c_void,
}

unsafe extern "C" {
    fn bsan_register(builder: *mut c_void);
}

#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: 2,
        name: c"bsan".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: bsan_register,
        before_code_generation: std::ptr::null(),
    }
}

#[unsafe(no_mangle)]
extern "C" fn bsan_early_pipeline() -> *const c_char {
    let simplify = std::env::var_os("BSAN_SIMPLIFY").is_none_or(|setting| setting != "0");
    if simplify { WITH_SIMPLIFY } else { WITHOUT_SIMPLIFY }.as_ptr()
}

/// Tidies up after lowering. Under rustc it takes the place of LLVM's own optimiser, which would double
/// the time of a build. clang runs its own afterwards, on the functions that are left to it.
#[unsafe(no_mangle)]
extern "C" fn bsan_middle_pipeline() -> *const c_char {
    c"function(lower-constant-intrinsics,sroa<modify-cfg>,early-cse,simplifycfg,sink),bsan-effort"
        .as_ptr()
}

/// `sancov-module` does nothing unless LLVM's `-sanitizer-coverage-level` is set, as it is for fuzzing.
/// Here its counters go unchecked, and the fast paths' branches uncounted.
#[unsafe(no_mangle)]
extern "C" fn bsan_late_pipeline() -> *const c_char {
    c"sancov-module,bsan-expand,always-inline,function(simplifycfg),globaldce".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn bsan_cleanup_pipeline() -> *const c_char {
    c"sroa<modify-cfg>,bsan-undefined,early-cse,simplifycfg".as_ptr()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn bsan_stage(name: *const c_char) -> Option<extern "C" fn(LLVMModuleRef)> {
    extern "C" fn mark(module: LLVMModuleRef) {
        mark::run(Module::new(module));
    }
    extern "C" fn defer(module: LLVMModuleRef) {
        let functions = Module::new(module).functions().into_iter();
        functions.filter(|function| !function.is_declaration()).for_each(defer::run);
    }
    extern "C" fn lower(module: LLVMModuleRef) {
        lower::run(Module::new(module));
    }
    extern "C" fn effort(module: LLVMModuleRef) {
        expand::choose_effort(Module::new(module));
    }
    extern "C" fn expand(module: LLVMModuleRef) {
        expand::run(Module::new(module));
    }
    // SAFETY: the caller passes a C string.
    match unsafe { CStr::from_ptr(name) }.to_bytes() {
        b"bsan-mark" => Some(mark),
        b"bsan-defer" => Some(defer),
        b"bsan-lower" => Some(lower),
        b"bsan-effort" => Some(effort),
        b"bsan-expand" => Some(expand),
        _ => None,
    }
}

#[unsafe(no_mangle)]
extern "C" fn bsan_simplify(function: LLVMValueRef) -> bool {
    Value::new(function).is_some_and(simplify::run)
}

#[unsafe(no_mangle)]
extern "C" fn bsan_limit_inlining(function: LLVMValueRef) {
    Value::new(function).into_iter().for_each(budget::limit_inlining);
}

#[unsafe(no_mangle)]
extern "C" fn bsan_state_undefined_loads(function: LLVMValueRef) {
    Value::new(function).into_iter().for_each(simplify::state_undefined_loads);
}
