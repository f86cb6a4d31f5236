//! `xb lint`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

pub fn run(args: &[OsString]) -> Result<()> {
    ensure!(args.is_empty(), "`xb lint` takes no arguments");
    crate::run(crate::cargo().args(["fmt", "--all", "--check"]))?;
    for package in ["bench/applications", "bench/shapes", "bench/workloads"] {
        let folder = crate::root().join(package);
        crate::run(crate::cargo().current_dir(&folder).args(["fmt", "--check"]))?;
        let clippy = ["clippy", "--locked", "--", "-D", "warnings"];
        crate::run(crate::cargo().current_dir(&folder).args(clippy))?;
    }
    lint_harness()?;
    let clippy = ["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"];
    crate::run(crate::cargo_with_llvm()?.args(clippy))?;
    // Its C++ is the same for each version, so the headers need not match.
    let newer =
        ["clippy", "--locked", "--package=bsan-pass", "--no-default-features", "--features=llvm23"];
    crate::run(crate::cargo_with_llvm()?.args(newer).args(["--", "-D", "warnings"]))
}

/// The stand-in for the crate `test` uses unstable features, and so belongs to no package.
fn lint_harness() -> Result<()> {
    let tool = |name| {
        let mut tool = std::process::Command::new(name);
        tool.current_dir(crate::root()).args(["--edition=2024", "rustc-flags/harness/lib.rs"]);
        tool
    };
    let probes = ["names", "self_test"].map(|name| format!("rustc-flags/probes/{name}.rs"));
    crate::run(tool("rustfmt").arg("--check").args(probes))?;
    let mut clippy = tool("clippy-driver");
    clippy.env("RUSTC_BOOTSTRAP", "1").args([
        "--crate-type=lib",
        "--emit=metadata",
        "--out-dir=target",
    ]);
    crate::run(clippy.args(["-Dwarnings", "-Dclippy::undocumented_unsafe_blocks"]))
}
