//! Every flag that shapes checked code. A change to the Rust ones rebuilds the sysroot.

/// Appended to each checked rustc command, so that they win over the user's.
pub const RUSTC: &[&str] = &[
    "-Zcodegen-emit-retag",
    "-Zmir-preserve-ub",
    "-Zmir-opt-level=0",
    "-Zinline-mir=no",
    "-Zshare-generics=no",
    // The pass reads types from debug information, and reports need its lines.
    "-Cdebuginfo=2",
    "-Cforce-unwind-tables=yes",
    // The pass drops the records of variables, so there is nothing for this analysis to find.
    "-Cllvm-args=-experimental-debug-variable-locations=false",
    // Markers cost nothing, but the checks of a debug build make small functions look large.
    "-Cllvm-args=-inline-threshold=450 -inlinecold-threshold=45",
    // The plugin has its own, shorter pipeline, at every level.
    "-Cno-prepopulate-passes",
    "-Cpasses=bsan",
    "--cfg=bsan",
];

pub const PLUGIN_FILE: &str = "libbsan_pass.so";

/// Stands in for optimisation level 0, in rustc and clang.
pub const LOWEST_OPT_LEVEL: &str = "1";

/// For a crate that is not divided on purpose. The pass knows nothing of other units' functions.
pub const CODEGEN_UNITS: &str = "1";

/// Appended to each checked clang command.
pub const CLANG: &[&str] = &[
    "-g",
    "-gcolumn-info",
    // With it, an optimised function has no plain records from which the pass could name its locals.
    "-Xclang=-fexperimental-assignment-tracking=disabled",
    // Only its name tells the cast in a subtraction of pointers from one in the source.
    "-fno-discard-value-names",
    // Tells `bsan.h` that there is a runtime to call.
    "-D__BSAN__",
    "-fno-strict-aliasing",
    "-fasynchronous-unwind-tables",
    // rustc's linker need not understand bitcode.
    "-fno-lto",
    // Fortified calls would go round the interceptors. `-Wp` options come after every `-D`.
    "-Wp,-U_FORTIFY_SOURCE",
];

/// Clang refuses by default what GCC 12 only warns of. Code written for GCC must still build.
pub const CLANG_LENIENCY: &[&str] = &[
    "-Wno-error=implicit-function-declaration",
    "-Wno-error=implicit-int",
    "-Wno-error=int-conversion",
    "-Wno-error=incompatible-pointer-types",
    "-Wno-error=incompatible-function-pointer-types",
];
