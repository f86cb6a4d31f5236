//! The command line of `cargo bsan`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, bail};

use crate::arguments::{self, take_flag, take_values};
use crate::process::{Run, progress};
use crate::setup::kit::{Kit, role};
use crate::setup::{Mode, Setup};
use crate::wrap::cc::{self, Language};
use crate::{cargo, setup};

const COMMANDS: &str = "\
Finds Tree Borrows violations and memory errors in Rust, C and C++.

Usage: cargo bsan [OPTIONS] COMMAND [OPTIONS] [ARGS...]

  test, run, build, bench, nextest
                 As cargo's own, checked. ARGS go to cargo
  check, doc, clippy
                 As cargo's own, with cfg(bsan)
  fuzz           Run a cargo-fuzz target under libFuzzer. `fuzz --help` says more
  exec PROGRAM   Run a program that loads checked modules, such as python3
  gdb            Start gdb, which then selects your own frame when bsan stops. ARGS go to gdb
  clean          Remove the checked build, target/bsan
  cc, c++        Compile or link checked C or C++. ARGS go to clang
  setup          Prepare all that checking needs, and link the rustup toolchain `bsan`
    --no-link      Leave rustup alone
    --install      Have rustup install a suitable compiler first
    --print NAME   Print a path instead of linking: rustc, cc, cxx, driver, header,
                   plugin, llvm-bin, sysroot, library-source, or json for all of them
  doctor         Say what was found and what is missing, without installing anything
    --self-test    Also try the compiler on faulty and correct programs
";

const OPTIONS: &str = "\
bsan's own options:
  --report-json FILE, --report-sarif FILE
                 Also write the run's violations as JSON lines, or as SARIF
  --save-baseline
                 Accept the run's violations, so that later runs fail only on new ones
  --profile bsan-debug
                 Build so that a debugger can read local variables
  --nop          Insert the checks, but link no checker: nothing is reported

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
    let Some(index) = arguments::subcommand(&args) else {
        return match args.first().and_then(|first| first.to_str()) {
            Some("--help" | "-h") => show(usage()),
            Some("--version" | "-V") => show(concat!("cargo-bsan ", env!("CARGO_PKG_VERSION"))),
            _ => bail!("no command given\n\n{}", usage()),
        };
    };
    // Cargo takes its flags on either side of a subcommand, and here they all go after it.
    let command = args.remove(index).to_string_lossy().into_owned();
    let is_for_another = matches!(&*command, "exec" | "gdb");
    let mut leading: Vec<_> = args.drain(..index).collect();
    let nop = take_flag(&mut leading, "--nop") | (!is_for_another && take_flag(&mut args, "--nop"));
    let mode = Mode::from_environment(nop)?;
    let place =
        if command == "nextest" { arguments::subcommand(&args).map_or(0, |it| it + 1) } else { 0 };
    let for_nextest = |arg: OsString| match arg.to_str() {
        Some("-q" | "--quiet") if command == "nextest" => "--cargo-quiet".into(),
        _ => arg,
    };
    args.splice(place..place, leading.into_iter().map(for_nextest));
    if !is_for_another && !matches!(&*command, "cc" | "c++") {
        // Older versions of cargo lack the short form.
        let short = arguments::for_cargo(&command, &mut args).iter_mut().filter(|arg| *arg == "-m");
        short.for_each(|arg| *arg = "--manifest-path".into());
    }
    match &*command {
        "test" | "t" | "run" | "r" | "build" | "b" | "bench" | "nextest" | "check" | "c"
        | "doc" | "d" => {
            if cargo::wants_help(&command, &args) {
                println!("{OPTIONS}\n\nAll other arguments go to cargo:\n");
            }
            cargo::run(&command, args, mode)
        }
        "clippy" => cargo::clippy(args),
        "fuzz" => crate::fuzz::run(args, mode),
        "exec" if cargo::wants_help("run", &args) => show(usage()),
        "exec" => crate::hosted::run(args, mode),
        "gdb" => debug(&kit_here(mode)?, args),
        "clean" => cargo::clean(args, mode),
        "cc" => cc::run(&kit_here(mode)?, Language::C, args),
        "c++" => cc::run(&kit_here(mode)?, Language::Cxx, args),
        "doctor" => {
            setup::doctor::run(mode, take_flag(&mut args, "--self-test"), cargo::config_here)
        }
        "setup" => set_up(args, mode),
        "help" => show(usage()),
        other => bail!("unknown command `{other}`\n\n{}", usage()),
    }
}

fn usage() -> String {
    format!("{COMMANDS}\n{OPTIONS}")
}

/// The program stops at its report, unless the user's own options say otherwise.
fn debug(kit: &Kit, args: Vec<OsString>) -> Result<ExitCode> {
    let mut options = OsString::from("stop_at=report ");
    options.extend(std::env::var_os("BSAN_OPTIONS"));
    let mut gdb = Command::new("gdb");
    // An archive has moved the standard library's source.
    let (recorded, source) = (&kit.rust.recorded_source, kit.rust.library_source());
    gdb.arg("-iex").arg(format!("set substitute-path {recorded:?} {source:?}"));
    gdb.env("BSAN_OPTIONS", options).arg("-ix").arg(kit.gdb_script()).args(args).replace_process()
}

fn kit_here(mode: Mode) -> Result<Kit> {
    let (_, settings) = cargo::config_here()?;
    Setup::new(mode)?.kit_with(settings)
}

fn show(text: impl std::fmt::Display) -> Result<ExitCode> {
    println!("{text}");
    Ok(ExitCode::SUCCESS)
}

type PathOf = fn(&Kit) -> PathBuf;

const PATHS: [(&str, PathOf); 9] = [
    ("rustc", |kit| kit.tool(role::RUSTC)),
    ("cc", |kit| kit.tool(role::CC)),
    ("cxx", |kit| kit.tool(role::CXX)),
    ("driver", |kit| kit.tool(role::DRIVER)),
    ("header", |kit| kit.root.join("include/bsan.h")),
    ("plugin", |kit| kit.clang_plugin.clone()),
    ("llvm-bin", |kit| kit.llvm.bin()),
    ("sysroot", |kit| kit.sysroot.clone()),
    ("library-source", |kit| kit.rust.library_source()),
];

fn set_up(mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    if take_flag(&mut args, "--help") || take_flag(&mut args, "-h") {
        return show(usage());
    }
    let link = !take_flag(&mut args, "--no-link");
    let quiet = take_flag(&mut args, "--quiet") | take_flag(&mut args, "-q");
    let install = take_flag(&mut args, "--install");
    let pack = take_values(&mut args, "--pack")?.pop();
    let print = take_values(&mut args, "--print")?.pop();
    if let Some(unknown) = args.first() {
        bail!("`setup` does not take `{}`\n\n{}", unknown.display(), usage());
    }
    if install {
        setup::rust::install_with_rustup()?;
    }
    if let Some(folder) = pack {
        return setup::pack::run(&std::path::absolute(folder)?).map(|()| ExitCode::SUCCESS);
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
        Some("plugin") => show(Setup::new(mode).and_then(|it| it.plugin(&it.c_llvm))?.display()),
        Some("llvm-bin") => show(Setup::new(mode)?.c_llvm.bin().display()),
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
