//! What the compiler wrappers add while a fuzz target is built.

use std::env;
use std::ffi::OsString;

use crate::rustc_args::Args;

pub const VARIABLE: &str = "BSAN_FUZZING";

/// They switch on the coverage pass in the plugin's pipeline.
const COVERAGE: [&str; 4] = [
    "-sanitizer-coverage-level=4",
    "-sanitizer-coverage-inline-8bit-counters",
    "-sanitizer-coverage-pc-table",
    "-sanitizer-coverage-trace-compares",
];

/// What code with that coverage calls, after `__sanitizer_cov_`.
#[rustfmt::skip]
const CALLBACKS: [&str; 12] = [
    "8bit_counters_init", "pcs_init", "trace_pc_indir", "trace_switch",
    "trace_cmp1", "trace_cmp2", "trace_cmp4", "trace_cmp8",
    "trace_const_cmp1", "trace_const_cmp2", "trace_const_cmp4", "trace_const_cmp8",
];

/// Puts the runtime between libFuzzer and the target, and gives libFuzzer what it asks of a sanitizer.
const LINKER: [&str; 6] = [
    "--defsym=main=__bsan_fuzz_main",
    // The runtime's own references are weak. These make the linker fetch the functions.
    "--undefined=LLVMFuzzerRunDriver",
    "--undefined=LLVMFuzzerTestOneInput",
    "--defsym=__sanitizer_set_death_callback=__bsan_on_report",
    "--defsym=__sanitizer_acquire_crash_state=__bsan_claim_crash",
    "--defsym=__sanitizer_print_stack_trace=__bsan_print_backtrace",
];

pub fn is_building() -> bool {
    env::var_os(VARIABLE).is_some()
}

/// Whether a C++ compiler has been called for libFuzzer itself, which must have no coverage.
pub fn is_building_engine() -> bool {
    is_building() && env::var_os("CARGO_PKG_NAME").is_some_and(|name| name == "libfuzzer-sys")
}

pub fn add_rustc_flags(args: &mut Args, links_executable: bool) {
    if is_building() {
        args.push("--cfg=fuzzing");
        if args.has("--check-cfg") {
            args.push("--check-cfg=cfg(fuzzing)");
        }
        COVERAGE.iter().for_each(|flag| args.push(format!("-Cllvm-args={flag}")));
        let linker = LINKER.iter().filter(|_| links_executable);
        linker.for_each(|flag| args.push(format!("-Clink-arg=-Wl,{flag}")));
    }
}

pub fn clang_flags(links_executable: bool) -> Vec<OsString> {
    let coverage = COVERAGE.iter().flat_map(|flag| ["-mllvm".into(), flag.into()]);
    // A program that a build script links, as CMake does to try the compiler, has no libFuzzer.
    let stand_in = |name| format!("-Wl,--defsym=__sanitizer_cov_{name}=__bsan_ignore").into();
    let stand_ins = CALLBACKS.iter().filter(|_| links_executable).map(stand_in);
    coverage.chain(stand_ins).filter(|_| is_building()).collect()
}
