//! The rustc wrapper.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use super::{doctests, error_codes, incremental};
use crate::instrument::instrument;
use crate::process::{Run, exit_code};
use crate::rustc_args::Args;
use crate::setup::kit::{Kit, Plugin};
use crate::setup::runtime::{Linked, NEEDS_SHARED_LIBC};
use crate::setup::shared_std;
use crate::{TARGET, flags};

/// Names the runtime in cargo's environment. Whatever was linked depends on its value.
pub const RUNTIME_VARIABLE: &str = "BSAN_LINKED_RUNTIME";

/// When a wrapper checks what it compiles.
#[derive(Clone, Copy, PartialEq)]
pub enum When {
    Always,
    TargetIsGiven,
    FlagIsGiven,
}

impl When {
    /// Decides, and takes out `-Zsanitizer=borrow`, which the real compiler does not know.
    pub fn applies(self, args: &mut Args) -> Result<bool> {
        let flagged = args.lists("-Zsanitizer", "borrow");
        let checked = match self {
            // A proc macro runs inside the compiler, which has no runtime.
            _ if args.lists("--crate-type", "proc-macro") && !args.has("--print") => false,
            When::Always => true,
            When::TargetIsGiven => args.has("--target"),
            When::FlagIsGiven => flagged,
        };
        if checked || flagged {
            let mut sanitizers = args.values("-Zsanitizer").flat_map(|list| list.split(','));
            if let Some(other) = sanitizers.find(|name| *name != "borrow") {
                anyhow::bail!("bsan cannot be combined with -Zsanitizer={other}");
            }
        }
        if flagged {
            args.remove("-Zsanitizer");
        }
        if checked && let Some(target) = args.last("--target") {
            ensure!(target == TARGET, "bsan checks only {TARGET}, not {target}");
        }
        // The first `--check-cfg` turns the lint on, so never be the first.
        if args.has("--check-cfg") {
            args.push("--check-cfg=cfg(bsan)");
        }
        Ok(checked)
    }
}

pub fn run(kit: &Kit, when: When, args: Vec<OsString>) -> Result<ExitCode> {
    let mut args = Args::parse(args)?;
    if args.has("-vV") {
        return print_version(kit);
    }
    let mut rustc = kit.rust.rustc();
    if !when.applies(&mut args)? {
        if when == When::TargetIsGiven && args.has("--test") {
            let name = args.last("--crate-name").unwrap_or_default();
            eprintln!("warning: bsan does not check the tests of `{name}`, a proc macro");
        }
        return Ok(exit_code(compile(&args, &mut rustc)?));
    }

    let linked = linked_output(&args);
    let is_relinked = linked.is_some() && dependency_file(&args).is_some();
    let kept_in = incremental::folder(&args, is_relinked);
    incremental::choose_units(&mut args);
    instrument(&mut args);
    if let Some(folder) = kept_in {
        incremental::keep_in(&folder, &mut args, &kit.compile_key);
    }
    kit.plugin.configure_rustc(&mut rustc, args.last("--crate-name"))?;
    Plugin::choose_effort(&mut rustc, is_built_for_speed(&args));
    use_sysroot(&mut args, kit);
    use_harness(&mut args, kit);
    crate::fuzz_build::add_rustc_flags(&mut args, linked == Some(Linked::Executable));
    if let Some(linked) = linked {
        let is_static = args.lists("-Ctarget-feature", "+crt-static") && !args.has("--print");
        ensure!(!is_static, "{NEEDS_SHARED_LIBC}; remove -Ctarget-feature=+crt-static");
        shared_std::use_if_preferred(&mut args, &kit.sysroot);
        // Ahead of the libraries, which a traditional linker searches only for earlier inputs.
        for arg in kit.link_args(linked) {
            args.push(format!("-Zpre-link-arg={}", arg.display()));
        }
        if !args.has("-Clinker") && !args.as_slice().iter().any(|arg| arg.contains("-fuse-ld=")) {
            args.push(format!("-Clink-arg=-B{}", kit.linker_folder().display()));
            args.push("-Clink-arg=-fuse-ld=lld");
        }
    }
    let status = compile(&args, &mut rustc)?;
    if status.success() && linked.is_some() {
        depend_on_runtime(&args)?;
        doctests::describe(&args)?;
    }
    Ok(exit_code(status))
}

fn compile(args: &Args, rustc: &mut Command) -> Result<ExitStatus> {
    let status = args.run(rustc)?;
    if !status.success() {
        error_codes::excuse();
        crate::run::note_compiler_failure();
    }
    Ok(status)
}

/// Cargo rebuilds everything when this output changes, so it names the checker too.
fn print_version(kit: &Kit) -> Result<ExitCode> {
    let version = kit.rust.rustc().arg("-vV").read()?;
    println!("{}", version.replacen('\n', &format!(" (bsan {})\n", kit.compile_key), 1));
    Ok(ExitCode::SUCCESS)
}

pub fn use_sysroot(args: &mut Args, kit: &Kit) {
    args.remove("--sysroot");
    args.push(format!("--sysroot={}", kit.sysroot.display()));
}

/// The code that `--test` generates says `extern crate test`, which this answers.
fn use_harness(args: &mut Args, kit: &Kit) {
    let has_own = args.as_slice().iter().any(|arg| arg.starts_with("test="));
    if let Some(harness) = kit.harness.as_ref().filter(|_| args.has("--test") && !has_own) {
        args.push("-Zunstable-options");
        args.push(format!("--extern=noprelude,nounused:test={}", harness.display()));
    }
}

/// For a command line that has been instrumented. Only cargo can tell a program from a doctest.
fn is_built_for_speed(args: &Args) -> bool {
    args.last("-Copt-level") != Some(flags::LOWEST_OPT_LEVEL)
        || (incremental::is_program(args) && env::var_os("CARGO_BIN_NAME").is_some())
}

fn linked_output(args: &Args) -> Option<Linked> {
    let makes = |kind| args.lists("--crate-type", kind);
    if args.has("--test") || makes("bin") || !args.has("--crate-type") {
        Some(Linked::Executable)
    } else {
        (makes("cdylib") || makes("dylib")).then_some(Linked::SharedLibrary)
    }
}

/// Where cargo reads what this compilation depends on, if `cargo bsan` started it.
fn dependency_file(args: &Args) -> Option<PathBuf> {
    let (folder, name) = (args.last("--out-dir")?, args.last("--crate-name")?);
    let suffix = args.last("-Cextra-filename").unwrap_or_default();
    let is_read = env::var_os(RUNTIME_VARIABLE).is_some() && args.lists("--emit", "dep-info");
    is_read.then(|| Path::new(folder).join(format!("{name}{suffix}.d")))
}

/// Tells cargo to link again when the runtime changes.
fn depend_on_runtime(args: &Args) -> Result<()> {
    if let (Ok(runtime), Some(path)) = (env::var(RUNTIME_VARIABLE), dependency_file(args)) {
        fs::OpenOptions::new()
            .append(true)
            .open(&path)
            .and_then(|mut file| writeln!(file, "\n# env-dep:{RUNTIME_VARIABLE}={runtime}"))
            .with_context(|| format!("cannot add to {}", path.display()))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_optimised_profile_is_built_for_speed() {
        for (line, is_for_speed) in
            [("--test", false), ("--test -Copt-level=1", false), ("--test -O", true)]
        {
            let mut args = Args::from(line);
            instrument(&mut args);
            assert_eq!(is_built_for_speed(&args), is_for_speed, "{line}");
        }
    }

    #[test]
    fn other_sanitizers_and_targets_are_refused() {
        for line in ["-Zsanitizer=borrow,address", "-Zsanitizer=borrow --target wasm32-wasip1"] {
            assert!(When::FlagIsGiven.applies(&mut Args::from(line)).is_err(), "{line}");
        }
    }
}
