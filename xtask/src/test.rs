//! `xb test`.

use std::ffi::OsString;

use anyhow::{Context, Result};

pub fn run(args: &[OsString]) -> Result<()> {
    let mut cargo = crate::cargo_with_llvm()?;
    cargo.args(["test", "--no-fail-fast"]);
    let mut whole_workspace = true;
    let mut for_harness = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        match arg.to_str() {
            // libtest refuses flags that it does not know.
            Some("--bless") => _ = cargo.env("BSAN_BLESS", "1"),
            Some(flag @ ("-p" | "--package" | "--test")) => {
                whole_workspace &= flag == "--test";
                cargo.arg(flag).arg(args.next().with_context(|| format!("{flag} needs a name"))?);
            }
            Some("--") => {}
            _ => for_harness.push(arg),
        }
    }
    if whole_workspace {
        cargo.arg("--workspace");
        // Done here so that its progress shows, where a test would seem to hang.
        crate::run(crate::cargo_bsan().args(["setup", "--no-link"]))?;
    }
    crate::run(cargo.arg("--").args(for_harness))
}
