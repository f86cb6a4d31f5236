//! Builds a package's test programs.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::list::Suite;

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Plain,
    Checked,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Mode::Plain => "plain",
            Mode::Checked => "checked",
        }
    }
}

#[derive(Deserialize)]
struct Artifact {
    target: Target,
    profile: Profile,
    executable: PathBuf,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

#[derive(Deserialize)]
struct Profile {
    test: bool,
}

/// Returns each target that could be built, with its program. Errors go to the log.
pub fn tests(
    suite: &Suite,
    package: &Path,
    mode: Mode,
    directory: &Path,
    log: &Path,
) -> Result<BTreeMap<String, PathBuf>> {
    let mut cargo = match mode {
        Mode::Checked => crate::cargo_bsan(),
        Mode::Plain => {
            // The same compiler for both. This wrapper checks nothing without `--target`.
            let rustc = crate::setup_path("rustc")?.with_file_name("bsan-target-rustc");
            let mut cargo = Command::new("cargo");
            cargo.env("RUSTC", rustc);
            cargo
        }
    };
    if suite.targets.is_empty() {
        // A published crate may lack files that some of its targets need.
        cargo.args(["build", "--tests", "--keep-going"]);
    } else {
        cargo.args(["test", "--no-run"]);
    }
    for target in &suite.targets {
        cargo.arg(if target == "lib" { "--lib".to_owned() } else { format!("--test={target}") });
    }
    cargo.args(&suite.cargo).arg("--message-format=json-render-diagnostics");
    cargo.arg("--target-dir").arg(directory.join("target")).current_dir(package);
    cargo.env("RUSTFLAGS", "--cap-lints=allow").env("CARGO_INCREMENTAL", "0");
    cargo.env("CARGO_PROFILE_DEV_DEBUG", "0");
    if suite.is_in_toolchain() {
        cargo.env("RUSTC_BOOTSTRAP", "1");
    }
    cargo.stderr(File::options().append(true).open(log)?);
    let output = cargo.output().context("cannot start cargo")?;

    let messages = output.stdout.split(|&byte| byte == b'\n');
    let artifacts = messages.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let program = |Artifact { target, executable, .. }| {
        let is_named = target.kind.iter().any(|kind| kind == "test" || kind == "bin");
        (if is_named { target.name } else { "lib".to_owned() }, executable)
    };
    Ok(artifacts.filter(|artifact| artifact.profile.test).map(program).collect())
}
