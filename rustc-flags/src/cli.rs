//! The command line of `cargo bsan`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use crate::kit::{Kit, role};
use crate::process::progress;
use crate::setup::{Mode, Setup};
use crate::wrap::cc::{self, Language};
use crate::{cargo, setup};

const USAGE: &str = "\
Finds Tree Borrows violations and memory errors in Rust, C and C++.

Usage: cargo bsan COMMAND [OPTIONS] [ARGS...]

  test, run, build, nextest
                 As cargo's own, checked. ARGS go to cargo
  fuzz           Run a cargo-fuzz target under libFuzzer. `fuzz --help` says more
  clean          Remove the checked build, target/bsan
  cc, c++        Compile or link checked C or C++. ARGS go to clang
  setup          Prepare all that checking needs, and link the rustup toolchain `bsan`
    --no-link      Leave rustup alone
    --print NAME   Print a path instead of linking: rustc, cc, cxx, driver, header,
                   plugin, llvm-bin, sysroot, library-source, or json for all of them
  doctor         Say what was found and what is missing, without installing anything

  --nop          Insert the checks, but link no checker: nothing is reported
  --report-json FILE, --report-sarif FILE
                 Also write the run's violations as JSON lines, or as SARIF

The scope of the checks, and suppressions, are set in bsan.toml at the project's root.

Environment:
  BSAN_OPTIONS   Run-time options, as name=value:name=value
  BSAN_SIMPLIFY  0 keeps the checks that the pass can prove needless
  BSAN_CACHE     Where set-up keeps its results (default: ~/.cache/bsan)
  BSAN_RUSTC     The compiler to use, instead of finding or installing one
  BSAN_LLVM      The prefix of the LLVM to use, instead of finding or installing one";

pub fn run(mut args: Vec<OsString>) -> Result<ExitCode> {
    // Cargo repeats the subcommand's name.
    if args.first().is_some_and(|first| first == "bsan") {
        args.remove(0);
    }
    let nop = take_flag(&mut args, "--nop");
    let mode = Mode::from_environment(nop)?;
    if args.is_empty() {
        bail!("no command given\n\n{USAGE}");
    }
    let command = args.remove(0);
    match &*command.to_string_lossy() {
        command @ ("test" | "t" | "run" | "r" | "build" | "b" | "nextest") => {
            cargo::run(command, args, mode)
        }
        "fuzz" => crate::fuzz::run(args, mode),
        "clean" => cargo::clean(args, mode),
        "cc" => cc::run(&kit_here(mode)?, Language::C, args),
        "c++" => cc::run(&kit_here(mode)?, Language::Cxx, args),
        "doctor" => setup::doctor::run(mode),
        "setup" => set_up(args, mode),
        "help" | "--help" | "-h" => show(USAGE),
        "--version" | "-V" => show(concat!("cargo-bsan ", env!("CARGO_PKG_VERSION"))),
        other => bail!("unknown command `{other}`\n\n{USAGE}"),
    }
}

fn kit_here(mode: Mode) -> Result<Kit> {
    let (_, settings) = cargo::config_here()?;
    Setup::new(mode)?.kit_with(settings)
}

fn show(text: impl std::fmt::Display) -> Result<ExitCode> {
    println!("{text}");
    Ok(ExitCode::SUCCESS)
}

/// The number of arguments before `--`. The rest are the program's.
pub fn own_count(args: &[OsString]) -> usize {
    args.iter().position(|arg| arg == "--").unwrap_or(args.len())
}

pub fn take_flag(args: &mut Vec<OsString>, flag: &str) -> bool {
    args.extract_if(..own_count(args), |arg| arg == flag).count() > 0
}

/// Removes each `FLAG VALUE` and `FLAG=VALUE`, and returns the values.
pub fn take_values(args: &mut Vec<OsString>, flag: &str) -> Result<Vec<OsString>> {
    use std::os::unix::ffi::{OsStrExt, OsStringExt};
    let joined = format!("{flag}=");
    let mut values = Vec::new();
    let mut index = 0;
    while index < own_count(args) {
        if let Some(value) = args[index].as_bytes().strip_prefix(joined.as_bytes()) {
            values.push(OsString::from_vec(value.to_vec()));
            args.remove(index);
        } else if args[index] == flag {
            args.remove(index);
            if index == own_count(args) {
                bail!("{flag} needs a value");
            }
            values.push(args.remove(index));
        } else {
            index += 1;
        }
    }
    Ok(values)
}

type PathOf = fn(&Kit) -> PathBuf;

const PATHS: [(&str, PathOf); 9] = [
    ("rustc", |kit| kit.tool(role::RUSTC)),
    ("cc", |kit| kit.tool(role::CC)),
    ("cxx", |kit| kit.tool(role::CXX)),
    ("driver", |kit| kit.tool(role::DRIVER)),
    ("header", |kit| kit.root.join("include/bsan.h")),
    ("plugin", |kit| kit.plugin.path.clone()),
    ("llvm-bin", |kit| kit.llvm.bin()),
    ("sysroot", |kit| kit.sysroot.clone()),
    ("library-source", |kit| kit.plugin.library_source.clone()),
];

fn set_up(mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    if take_flag(&mut args, "--help") || take_flag(&mut args, "-h") {
        return show(USAGE);
    }
    let link = !take_flag(&mut args, "--no-link");
    let quiet = take_flag(&mut args, "--quiet") | take_flag(&mut args, "-q");
    let print = take_values(&mut args, "--print")?.pop();
    if let Some(unknown) = args.first() {
        bail!("`setup` does not take `{}`\n\n{USAGE}", unknown.display());
    }
    match print.as_ref().map(|name| name.to_string_lossy()).as_deref() {
        None => {
            let setup = Setup::new(mode)?;
            let kit = setup.kit()?;
            if link && mode.is_default() {
                setup::link_rustup_toolchain(&setup.current_kit())?;
            }
            if !quiet {
                progress("Ready", format_args!("to check with {}", kit.rust.release()));
            }
            Ok(ExitCode::SUCCESS)
        }
        // These two are wanted without the wait for a sysroot.
        Some("plugin") => show(Setup::new(mode)?.plugin()?.display()),
        Some("llvm-bin") => show(Setup::new(mode)?.llvm.bin().display()),
        Some("json") => {
            let kit = kit_here(mode)?;
            let paths = PATHS.map(|(name, path_of)| (name, path_of(&kit)));
            show(serde_json::to_string_pretty(&std::collections::BTreeMap::from(paths))?)
        }
        Some(wanted) => {
            let (_, path_of) =
                PATHS.iter().find(|(name, _)| *name == wanted).with_context(|| {
                    let names = PATHS.map(|(name, _)| name).join(", ");
                    format!("cannot print `{wanted}`; the choices are {names} and json")
                })?;
            show(path_of(&kit_here(mode)?).display())
        }
    }
}
