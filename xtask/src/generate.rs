//! `xb generate`.

use std::ffi::OsString;

use anyhow::Result;

pub fn run(args: &[OsString]) -> Result<()> {
    crate::run(crate::cargo().args(["run", "--quiet", "--package=bsan-generator", "--"]).args(args))
}
