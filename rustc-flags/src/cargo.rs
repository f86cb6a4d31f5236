//! Starts cargo so that it compiles through the wrappers.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, path};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::TARGET;
use crate::cli::{own_count, take_values};
use crate::kit::{Kit, role};
use crate::process::Run;
use crate::setup::{Mode, Setup, host};
use crate::wrap::cc::Language;
use crate::wrap::rustc::RUNTIME_VARIABLE;

/// `cargo bsan test`, `run`, `build` and `nextest`.
pub fn run(command: &str, mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    let mut cargo = users_cargo();
    cargo.arg(command);
    let has = |args: &[OsString], flag: &str| {
        let is_flag = |arg: &OsString| arg.to_string_lossy().split('=').next() == Some(flag);
        args[..own_count(args)].iter().any(is_flag)
    };
    if command == "nextest" {
        // Nextest's options may come before its own subcommand, but cargo's may not.
        let builds =
            |arg: &OsString| ["run", "r", "list", "archive"].iter().any(|name| arg == name);
        let Some(index) = args.iter().position(builds) else {
            return cargo.args(args).replace_process();
        };
        let reuses_build = args[index] != "archive" && has(&args, "--archive-file");
        if reuses_build || has(&args, "--binaries-metadata") {
            return cargo.args(args).replace_process();
        }
        cargo.args(args.drain(..=index));
    }
    // `cargo run PROGRAM-ARGS` needs no `--`, so only a leading request for help is surely cargo's.
    if args.first().is_some_and(|first| first == "--help" || first == "-h") {
        return cargo.args(args).replace_process();
    }

    take_target(&mut args)?;
    let folders = Folders::find(&mut args, mode)?;
    let setup = Setup::new(mode)?;
    let kit = setup.kit()?;
    folders.select(&mut cargo);
    use_kit(&mut cargo, &kit, &setup.steady_link(&kit, &folders.target)?)?;
    cargo.env("RUSTC", kit.tool(role::TARGET_RUSTC)).env("RUSTDOC", kit.tool(role::TARGET_RUSTDOC));
    // With an explicit target, cargo builds build scripts and proc macros apart, without one.
    cargo.args(["--target", TARGET]).args(args).replace_process()
}

/// `cargo bsan clean`.
pub fn clean(mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    take_target(&mut args)?;
    let mut cargo = users_cargo();
    cargo.arg("clean");
    Folders::find(&mut args, mode)?.select(&mut cargo);
    // Cargo looks for a package's or a profile's files under a target only if it is named.
    let selectors = ["-p", "--package", "--workspace", "-r", "--release", "--profile"];
    if args.iter().any(|arg| selectors.iter().any(|flag| arg.to_string_lossy().starts_with(flag))) {
        cargo.args(["--target", TARGET]);
    }
    cargo.args(args).replace_process()
}

/// `cargo +bsan`. Whether code is checked is left to `-Zsanitizer=borrow`.
pub fn run_for_rustup(args: Vec<OsString>) -> Result<ExitCode> {
    let setup = Setup::new(Mode::from_environment(false)?)?;
    let kit = setup.kit()?;
    let mut cargo = Command::new(host::cargo_program()?);
    use_kit(&mut cargo, &kit, &setup.steady_link(&kit, &setup.mode.simplify)?)?;
    cargo.env("RUSTC", kit.tool(role::RUSTUP_RUSTC)).env("RUSTDOC", kit.tool(role::RUSTUP_RUSTDOC));
    // Keeps RUSTFLAGS from build scripts and proc macros even without `--target`.
    cargo.env("RUSTC_BOOTSTRAP", "1");
    cargo.env("CARGO_UNSTABLE_TARGET_APPLIES_TO_HOST", "true");
    cargo.env("CARGO_TARGET_APPLIES_TO_HOST", "false");
    cargo.args(args).replace_process()
}

fn users_cargo() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

fn take_target(args: &mut Vec<OsString>) -> Result<()> {
    for target in take_values(args, "--target")? {
        let supported = target == TARGET || target == "host-tuple";
        ensure!(supported, "bsan checks only {TARGET}, not {}", target.display());
    }
    Ok(())
}

/// Sets what both ways of starting cargo need: the C compilers, and the runtime's identity.
fn use_kit(cargo: &mut Command, kit: &Kit, steady_kit: &Path) -> Result<()> {
    let mut wrappers = steady_kit.join("bin");
    // Make and configure split `$CC` at spaces, so such a folder is left to the search path.
    if wrappers.to_string_lossy().contains(char::is_whitespace) {
        let search = env::var_os("PATH").unwrap_or_default();
        cargo.env("PATH", env::join_paths(env::split_paths(&search).chain([wrappers]))?);
        wrappers = PathBuf::new();
    }
    cargo.env(RUNTIME_VARIABLE, &kit.runtime.key);
    for language in [Language::C, Language::Cxx] {
        let name = language.variable();
        // Each name that the cc crate may read, most specific first. Make reads the last.
        let names = [
            format!("{name}_{TARGET}"),
            format!("{name}_{}", TARGET.replace('-', "_")),
            format!("HOST_{name}"),
            name.to_owned(),
        ];
        // Under an outer `cargo bsan`, these already name a wrapper.
        if env::var_os(RUNTIME_VARIABLE).is_none()
            && let Some(users) = names.iter().find_map(env::var_os)
        {
            cargo.env(language.host_variable(), users);
        }
        cargo.envs(names.map(|name| (name, wrappers.join(language.role()))));
    }
    Ok(())
}

/// Where checked builds go.
#[derive(Deserialize)]
struct Folders {
    #[serde(rename = "target_directory")]
    target: PathBuf,
    /// Where intermediate files go. Old versions of cargo do not tell it apart.
    #[serde(rename = "build_directory")]
    build: Option<PathBuf>,
}

impl Folders {
    /// Asks cargo where a plain build would go. Takes `--target-dir` out of the arguments.
    fn find(args: &mut Vec<OsString>, mode: Mode) -> Result<Folders> {
        let mut metadata = users_cargo();
        metadata.args(["metadata", "--no-deps", "--format-version=1"]);
        for flag in ["--manifest-path", "--config"] {
            for value in take_values(&mut args.clone(), flag)? {
                metadata.arg(flag).arg(value);
            }
        }
        if let Some(folder) = take_values(args, "--target-dir")?.pop() {
            let folder = path::absolute(folder).context("--target-dir needs a path")?;
            metadata.env("CARGO_TARGET_DIR", folder);
        }
        let plain: Folders = serde_json::from_str(&metadata.read()?)?;

        let mut inside = PathBuf::from("bsan");
        inside.extend(mode.nop.then_some("nop"));
        inside.extend((!mode.simplify).then_some("unsimplified"));
        let build = plain.build.filter(|build| *build != plain.target);
        Ok(Folders {
            target: plain.target.join(&inside),
            build: build.map(|build| build.join(&inside)),
        })
    }

    fn select(&self, cargo: &mut Command) {
        cargo.arg("--target-dir").arg(&self.target);
        if let Some(build) = &self.build {
            cargo.env("CARGO_BUILD_BUILD_DIR", build);
        }
    }
}
