//! `xb lint`.

use std::ffi::OsString;

use anyhow::{Result, ensure};

pub fn run(args: &[OsString]) -> Result<()> {
    ensure!(args.is_empty(), "`xb lint` takes no arguments");
    crate::run(crate::cargo().args(["fmt", "--all", "--check"]))?;
    let clippy = ["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"];
    crate::run(crate::cargo_with_llvm()?.args(clippy))
}
