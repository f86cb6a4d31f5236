//! The rustdoc wrapper, which has doctests compiled by the rustc wrapper.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::rustc::{When, use_sysroot};
use crate::process::exit_code;
use crate::rustc_args::Args;
use crate::sanitizer_flag;
use crate::setup::kit::{Kit, role};

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

pub fn run(kit: &Kit, when: When, args: Vec<OsString>) -> Result<ExitCode> {
    let mut args = Args::parse(args)?;
    // Cargo keeps RUSTFLAGS from rustdoc, but a doctest can link a checked crate only if checked.
    if sanitizer_flag::is_in_environment() {
        args.push("-Zsanitizer=borrow");
    }
    let is_checked = when.applies(&mut args)?;
    if is_checked {
        use_sysroot(&mut args, kit);
        args.push("--cfg=bsan");
    }
    // Unchecked doctests go through a wrapper too, for the sake of their error codes.
    if is_checked || args.has("--test") && !args.has("--test-builder") {
        let builder = if is_checked { role::RUSTC } else { role::RUSTUP_RUSTC };
        args.push("-Zunstable-options");
        args.push(format!("--test-builder={}", kit.tool(builder).display()));
    }
    let mut rustdoc = kit.rust.rustdoc();
    if is_checked && args.has("--test") {
        rustdoc.env(LIBRARY_PATH, with_dependencies(&args)?);
    }
    Ok(exit_code(args.run(&mut rustdoc)?))
}

/// Cargo tells doctests where their dylibs are only if it was given no `--target`.
fn with_dependencies(args: &Args) -> Result<OsString> {
    // These are the values of `-L`. A list of folders cannot hold one with a colon.
    let folders = args.values("dependency").filter(|it| !it.contains(':')).map(PathBuf::from);
    let inherited = env::var_os(LIBRARY_PATH).filter(|list| !list.is_empty());
    Ok(env::join_paths(folders.chain(inherited.iter().flat_map(env::split_paths)))?)
}
