//! The rustdoc wrapper, which has doctests compiled by the rustc wrapper.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use super::args::Args;
use super::rustc::{When, is_flag_in_environment, use_sysroot};
use crate::kit::{Kit, role};
use crate::process::exit_code;

pub fn run(kit: &Kit, when: When, args: Vec<OsString>) -> Result<ExitCode> {
    let mut args = Args::parse(args)?;
    // Cargo keeps RUSTFLAGS from rustdoc, but a doctest can link a checked crate only if checked.
    if is_flag_in_environment() {
        args.push("-Zsanitizer=borrow");
    }
    if when.applies(&mut args)? {
        use_sysroot(&mut args, kit);
        args.push("--cfg=bsan");
        args.push("-Zunstable-options");
        args.push(format!("--test-builder={}", kit.tool(role::RUSTC).display()));
    }
    Ok(exit_code(args.run(&mut kit.rust.rustdoc())?))
}
