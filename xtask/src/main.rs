//! The project's chores. `./xb` builds this crate and `cargo-bsan`, then starts it.

mod bench;
mod debian;
mod dist;
mod ecosystem;
mod fix;
mod generate;
mod glibc;
mod install;
mod lint;
mod portability;
mod results;
mod stats;
mod suite;
mod test;

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use anyhow::{Context, Result, bail, ensure};

const USAGE: &str = "\
Usage: ./xb COMMAND

  bsan ARGS...    Build whatever is missing or stale, then act as `cargo bsan ARGS...`
  test [--bless] [-p PACKAGE] [--test TARGET] [FILTER...]
                  Run the project's tests; --bless rewrites the expected output
  stats [--json FILE] [FILTER...]
                  Run the UI suite, and count right and wrong verdicts by topic
  fix [--yes]     Run the known misses, and offer to move those that now behave
  ecosystem [--again] [--summary] [--limit SECONDS] [--dir FOLDER] [SUITE...]
                  Run the tests of published crates and of rustc, plain and checked.
                  The suite run-pass also takes [--only PATH] [--shard I/N] [--jobs N]
  glibc [--only PATH]... SUITE...
                  Run the UI programs that depend on libc with the glibc of other Debian suites
  generate [--cases N] [--seed N] [--theme NAME] [--profile NAME] [--jobs N] [--shrink N] [--show]
                  Hold random programs against the textbook model, and shrink what disagrees
  bench [ARGS...] Measure time, memory and build time; `bench --help` has more
  dashboard [ARGS...]
                  Make dashboard/index.html from the results of `bench` and `stats`
  mutate [--check] [FILTER...]
                  Break bsan one way at a time, and see whether a test notices
  record COMMAND...
                  Run stats, generate, ecosystem, mutate or portability, and keep its output in campaigns/
  results         Make docs/results.md from campaigns/ and the results of `bench`
  lint            Check formatting, and run clippy
  dist [--toolchain]
                  Pack `cargo bsan` into an archive in target/dist, or with it all that set-up makes
  portability [--archive FILE] SUITE...
                  Run that toolchain in bare systems of these Debian suites. It needs root
  install [ARGS...]
                  Install `cargo bsan` and `cargo +bsan`; ARGS go to `cargo install`";

fn main() -> ExitCode {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let as_wrapper = bsan_bench::crate_times::stand_in(&args);
    match as_wrapper.unwrap_or_else(|| dispatch(&args).map(|()| ExitCode::SUCCESS)) {
        Ok(code) => code,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn dispatch(args: &[OsString]) -> Result<()> {
    let Some((command, args)) = args.split_first() else { bail!("no command given\n\n{USAGE}") };
    match &*command.to_string_lossy() {
        "bsan" => Err(cargo_bsan().args(args).exec()).context("cannot start cargo-bsan"),
        "test" => test::run(args),
        "stats" => stats::run(args),
        "fix" => fix::run(args),
        "ecosystem" => ecosystem::run(args),
        "generate" => generate::run(args),
        "glibc" => glibc::run(args),
        "bench" => bench::run(args),
        "dashboard" => run_package("bsan-dashboard", args),
        "mutate" => run_package("bsan-mutate", args),
        "record" => results::record(args),
        "results" => results::write_page(args),
        "portability" => portability::run(args),
        "dist" => dist::run(args),
        "lint" => lint::run(args),
        "install" => install::run(args),
        "help" | "--help" | "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        other => bail!("unknown command `{other}`\n\n{USAGE}"),
    }
}

/// The checkout. Found at run time, since it may have been moved or copied since the build.
fn root() -> PathBuf {
    let program = env::current_exe().expect("a process can name its own program");
    program.ancestors().nth(3).map(Path::to_owned).expect("xtask runs from target/debug")
}

/// `cargo bsan`, as built from this checkout.
fn cargo_bsan() -> Command {
    let mut command = Command::new(root().join("target/debug/cargo-bsan"));
    command.arg("bsan");
    command
}

/// Cargo, in the checkout.
fn cargo() -> Command {
    let mut command = Command::new("cargo");
    command.current_dir(root());
    command
}

/// Sets up one thing that `cargo bsan setup --print` can name, and returns its path.
fn setup_path(name: &str) -> Result<PathBuf> {
    let mut ask = cargo_bsan();
    ask.args(["setup", "--print", name]).stderr(Stdio::inherit());
    let answer = ask.output().context("cannot start cargo-bsan")?;
    ensure!(answer.status.success(), "the set-up failed");
    Ok(str::from_utf8(&answer.stdout)?.trim_end().into())
}

/// Cargo, told where the headers are that the plugin's build script needs.
fn cargo_with_llvm() -> Result<Command> {
    let tools = setup_path("llvm-bin").context("LLVM is needed to build the plugin")?;
    let mut command = cargo();
    command.env("BSAN_LLVM_INCLUDE", tools.with_file_name("include"));
    Ok(command)
}

/// Starts a chore that is a crate of its own, so that `xb` does not wait for its dependencies.
fn run_package(package: &str, args: &[OsString]) -> Result<()> {
    let mut cargo = Command::new("cargo");
    cargo.args(["run", "--quiet", "--package", package, "--manifest-path"]);
    Err(cargo.arg(root().join("Cargo.toml")).arg("--").args(args).exec())
        .context("cannot start cargo")
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}
