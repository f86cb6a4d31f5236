//! `xb install`.

use std::ffi::OsString;

use anyhow::Result;

pub fn run(args: &[OsString]) -> Result<()> {
    // Cargo runs in the caller's directory, so that a relative `--root` means what it says.
    let mut install = std::process::Command::new("cargo");
    install
        .args(["install", "--locked", "--force", "--path"])
        .arg(crate::root().join("rustc-flags"));
    crate::run(install.args(args))?;
    crate::run(crate::cargo_bsan().arg("setup"))
}
