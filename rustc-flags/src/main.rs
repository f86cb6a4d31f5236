//! `cargo bsan`, and the compiler wrappers through which cargo comes back to it.
//!
//! `setup` fills the cache and ends with a [`Kit`]: a folder that holds a copy of this program, a
//! link to it for each role, and the paths of all that a checked build needs. The name that the
//! program is started by selects its role:
//!
//! | Name | Started by | Checks |
//! |---|---|---|
//! | `bsan-rustc` | the user, or rustdoc for a doctest | always |
//! | `bsan-target-rustc`, `bsan-target-rustdoc` | cargo, under `cargo bsan` | with `--target` |
//! | `cargo` | rustup, for `cargo +bsan` | |
//! | `rustc`, `rustdoc` | that cargo, or rustup | with `-Zsanitizer=borrow` |
//! | `bsan-cc`, `bsan-c++` | a build script, or the user | unless building for the host |
//! | `bsan-sysroot-rustc` | cargo, building the standard library | with `--target` |
//!
//! In a toolchain archive it also starts the real compilers: see `setup::archive`.

mod arguments;
mod cargo;
mod cli;
mod config;
mod flags;
mod fuzz;
mod fuzz_build;
mod hosted;
mod instrument;
mod key;
mod process;
mod run;
mod rustc_args;
mod sanitizer_flag;
mod setup;
mod workspace;
mod wrap;

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::setup::archive::Archive;
use crate::setup::kit::{Kit, role};
use crate::wrap::cc::Language;
use crate::wrap::rustc::When;
use crate::wrap::{cc, rustc, rustdoc};

/// The one target that bsan checks.
const TARGET: &str = "x86_64-unknown-linux-gnu";

fn main() -> ExitCode {
    let mut args = env::args_os();
    let program = PathBuf::from(args.next().unwrap_or_default());
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    play(&name, args.collect()).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        error.chain().skip(1).for_each(|cause| eprintln!("caused by: {cause}"));
        ExitCode::FAILURE
    })
}

fn play(name: &str, args: Vec<OsString>) -> Result<ExitCode> {
    if let Some(archive) = Archive::find()? {
        if let Some(result) = archive.start_real_program(&args) {
            return result;
        }
        _ = setup::host::ARCHIVED_CARGO.set(archive.cargo());
        if let Some(search) = archive.path_with_cargo()? {
            // SAFETY: no other thread has been started.
            unsafe { env::set_var("PATH", search) };
        }
    }
    match name {
        role::RUSTC => rustc::run(&Kit::of_this_program()?, When::Always, args),
        role::TARGET_RUSTC => rustc::run(&Kit::of_this_program()?, When::TargetIsGiven, args),
        role::TARGET_RUSTDOC => rustdoc::run(&Kit::of_this_program()?, When::TargetIsGiven, args),
        role::RUSTUP_CARGO => cargo::run_for_rustup(args),
        role::RUSTUP_RUSTC => rustc::run(&Kit::of_this_program()?, When::FlagIsGiven, args),
        role::RUSTUP_RUSTDOC => rustdoc::run(&Kit::of_this_program()?, When::FlagIsGiven, args),
        role::CC => cc::run(&Kit::of_this_program()?, Language::C, args),
        role::CXX => cc::run(&Kit::of_this_program()?, Language::Cxx, args),
        role::SYSROOT_RUSTC => setup::sysroot::compile_crate(args),
        _ => cli::run(args),
    }
}
