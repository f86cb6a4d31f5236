//! `xb lint`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

pub fn run(args: &[OsString]) -> Result<()> {
    ensure!(args.is_empty(), "`xb lint` takes no arguments");
    crate::run(crate::cargo().args(["fmt", "--all", "--check"]))?;
    for package in ["bench/shapes", "bench/workloads"] {
        let folder = crate::root().join(package);
        crate::run(crate::cargo().current_dir(&folder).args(["fmt", "--check"]))?;
        let clippy = ["clippy", "--locked", "--", "-D", "warnings"];
        crate::run(crate::cargo().current_dir(&folder).args(clippy))?;
    }
    let clippy = ["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"];
    crate::run(crate::cargo_with_llvm()?.args(clippy))
}
