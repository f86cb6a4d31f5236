//! How a package is built and started in each mode.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, bail};
use serde::Deserialize;

use crate::crate_times;
use crate::machine::first_line;
use crate::process::{Limits, Sample, measure};
use crate::results::Mode;

const BUILD_LIMITS: Limits = Limits { seconds: 3600, cpu_seconds: 3600, mib: u64::MAX };
/// Settings of the caller's that would change what is measured.
const UNWANTED_PREFIXES: [&str; 7] = [
    "RUSTFLAGS",
    "CARGO_INCREMENTAL",
    "CARGO_BUILD_INCREMENTAL",
    "CARGO_ENCODED_",
    "CARGO_PROFILE_",
    "BSAN_OPTIONS",
    "BSAN_SIMPLIFY",
];

/// The mode whose build this one runs.
pub fn built_as(mode: Mode) -> Mode {
    match mode {
        Mode::NoLazyTrees | Mode::NoCollector => Mode::Full,
        Mode::Valgrind => Mode::Plain,
        other => other,
    }
}

/// A package, and what of it is built.
#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub folder: PathBuf,
    /// The arguments for `cargo test`, if it is the tests that are built.
    pub tests: Option<Vec<String>>,
}

impl Target {
    pub(crate) fn fetch(&self) -> Result<()> {
        first_line(Command::new("cargo").current_dir(&self.folder).arg("fetch")).map(drop)
    }
}

pub(crate) struct Builder<'a> {
    /// `cargo-bsan`.
    pub driver: &'a Path,
    /// Holds a target folder for each package and mode.
    pub scratch: &'a Path,
}

pub(crate) struct Built {
    pub cost: Sample,
    /// The cost of each crate that was compiled.
    pub crates: BTreeMap<String, Sample>,
    pub executables: Vec<PathBuf>,
}

impl Builder<'_> {
    /// Makes a mode ready, so that no build pays for it, and returns the version of its tool.
    pub fn set_up(&self, mode: Mode) -> Result<String> {
        let mut tool = match built_as(mode) {
            _ if mode == Mode::Valgrind => Command::new("valgrind"),
            Mode::Miri => self.cargo(mode),
            Mode::Plain | Mode::Asan => {
                Command::new(env::var_os("RUSTC").unwrap_or("rustc".into()))
            }
            mode => {
                let mut setup = self.cargo(mode);
                setup.args(["setup", "--print", "rustc"]).stderr(std::io::stderr());
                Command::new(first_line(setup.args((mode == Mode::Nop).then_some("--nop")))?)
            }
        };
        first_line(tool.arg("--version"))
    }

    /// A failure is told, and leaves the other modes to be measured.
    pub fn build(&self, package: &Target, mode: Mode, clean: bool) -> Option<Built> {
        eprintln!("Building {} in {mode}", package.name);
        self.try_build(package, mode, clean).inspect_err(|error| eprintln!("{error:#}")).ok()
    }

    fn try_build(&self, package: &Target, mode: Mode, clean: bool) -> Result<Built> {
        let target = self.target_folder(package, mode);
        if clean && target.exists() {
            fs::remove_dir_all(target)?;
        }
        package.fetch()?;
        let subcommand: &[&str] = match (&package.tests, mode) {
            (Some(_), _) => &["test", "--no-run"],
            // Miri has no `build`. With no arguments, a program only prints its usage.
            (None, Mode::Miri) => &["run"],
            (None, _) => &["build"],
        };
        let mut cargo = self.cargo_in(package, mode, subcommand);
        cargo.arg("--message-format=json-render-diagnostics");
        let log = tempfile::NamedTempFile::new()?;
        // Miri is a wrapper of rustc itself.
        if mode != Mode::Miri {
            crate_times::record(&mut cargo, log.path())?;
        }
        let finished = measure(cargo, BUILD_LIMITS)?;

        let messages = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok());
        let messages: Vec<Message> = messages.collect();
        if !messages.iter().any(|message| message.success) {
            bail!("{} does not build in {mode}:\n{}", package.name, finished.stderr);
        }
        let is_test = package.tests.is_some();
        let wanted = messages.into_iter().filter(|message| message.profile.test == is_test);
        let mut executables: Vec<_> = wanted.filter_map(|message| message.executable).collect();
        executables.sort();
        let crates = crate_times::read(&fs::read_to_string(log.path())?)?;
        Ok(Built { cost: finished.sample, crates, executables })
    }

    /// What makes up one run of a built package, before the program's own arguments.
    pub fn commands(&self, package: &Target, mode: Mode, built: &Built) -> Vec<Command> {
        if mode == Mode::Miri {
            let subcommand = if package.tests.is_some() { "test" } else { "run" };
            let mut cargo = self.cargo_in(package, mode, &[subcommand]);
            cargo.arg("--");
            return vec![cargo];
        }
        let start = |executable: &PathBuf| {
            let mut command =
                unaffected(if mode == Mode::Valgrind { Path::new("valgrind") } else { executable });
            match mode {
                Mode::Valgrind => command.args(["--quiet", "--leak-check=no"]).arg(executable),
                Mode::Asan => command.env("ASAN_OPTIONS", "detect_leaks=0"),
                Mode::NoLazyTrees => command.env("BSAN_OPTIONS", "lazy_trees=0"),
                Mode::NoCollector => command.env("BSAN_OPTIONS", "collect_interval=0"),
                _ => &mut command,
            };
            command.current_dir(&package.folder).env("CARGO_MANIFEST_DIR", &package.folder);
            command
        };
        built.executables.iter().map(start).collect()
    }

    fn target_folder(&self, package: &Target, mode: Mode) -> PathBuf {
        self.scratch.join(&package.name).join(mode.to_string())
    }

    fn cargo(&self, mode: Mode) -> Command {
        let checked = matches!(mode, Mode::Nop | Mode::Full | Mode::NoSimplify);
        let mut cargo = unaffected(if checked { self.driver } else { Path::new("cargo") });
        cargo.args(checked.then_some("bsan"));
        match mode {
            Mode::NoSimplify => cargo.env("BSAN_SIMPLIFY", "0"),
            Mode::Asan => cargo.envs([
                ("RUSTC_BOOTSTRAP", "1"),
                ("RUSTFLAGS", "-Zsanitizer=address"),
                ("CFLAGS", "-fsanitize=address"),
                ("CXXFLAGS", "-fsanitize=address"),
            ]),
            Mode::Miri => cargo.args(["+nightly", "miri"]).env(
                "MIRIFLAGS",
                "-Zmiri-tree-borrows -Zmiri-disable-isolation -Zmiri-ignore-leaks",
            ),
            _ => &mut cargo,
        };
        cargo
    }

    fn cargo_in(&self, package: &Target, mode: Mode, subcommand: &[&str]) -> Command {
        let mut cargo = self.cargo(mode);
        cargo.current_dir(&package.folder).args(subcommand);
        cargo.args((mode == Mode::Nop).then_some("--nop"));
        // A named target keeps the sanitizer out of build scripts and proc macros.
        cargo.args((mode == Mode::Asan).then_some("--target=host-tuple"));
        cargo.arg("--target-dir").arg(self.target_folder(package, mode));
        cargo.args(package.tests.iter().flatten());
        cargo
    }
}

fn unaffected(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if UNWANTED_PREFIXES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// The parts of cargo's messages that matter here.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    success: bool,
    executable: Option<PathBuf>,
    profile: Profile,
}

#[derive(Default, Deserialize)]
struct Profile {
    test: bool,
}
