//! Waits for cargo, and then tells what all the processes under it have found.

mod interruption;
mod journal;
mod sarif;
mod summary;

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};

use self::journal::{Findings, Journal};
use crate::cli::take_values;
use crate::config::{Config, Scope};
use crate::key;
use crate::process::Run as _;

/// The code of a process that bsan could not check to its end.
const UNFINISHED_EXIT_CODE: u8 = 70;

/// The files that findings are wanted in.
#[derive(Default)]
pub struct Outputs {
    json: Option<PathBuf>,
    sarif: Option<PathBuf>,
}

impl Outputs {
    /// Takes their flags out of the arguments, and empties the files. A bad path then shows before
    /// the run, and an old file cannot pass for the new one.
    pub fn take(args: &mut Vec<OsString>, purpose: Purpose) -> Result<Outputs> {
        let mut take = |flag| {
            let path = take_values(args, flag)?.pop().map(PathBuf::from);
            let checks = purpose != Purpose::Build;
            ensure!(path.is_none() || checks, "{flag} needs a command that runs checked code");
            path.as_deref().map(|path| save(path, "")).transpose()?;
            anyhow::Ok(path)
        };
        Ok(Outputs { json: take("--report-json")?, sarif: take("--report-sarif")? })
    }

    fn are_wanted(&self) -> bool {
        self.json.is_some() || self.sarif.is_some()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// No checked program is run.
    Build,
    Program,
    Tests,
}

pub struct Run<'a> {
    pub purpose: Purpose,
    pub outputs: Outputs,
    pub config: &'a Config,
    pub workspace_root: &'a Path,
    /// Where checked builds go, if this run builds.
    pub target: Option<&'a Path>,
}

impl Run<'_> {
    pub fn start(self, cargo: &mut Command) -> Result<ExitCode> {
        let matches = self.scope_matches()?;
        let has_summary = match self.purpose {
            Purpose::Build => false,
            Purpose::Program => self.outputs.are_wanted() || !self.config.suppressions.is_empty(),
            Purpose::Tests => true,
        };
        if !has_summary && matches.is_none() {
            return cargo.replace_process();
        }

        let journal = Journal::for_command(cargo)?;
        cargo.env_remove("BSAN_JOURNAL_SHOWN_ON");
        if self.purpose == Purpose::Tests {
            let stream = if io::stderr().is_terminal() { "terminal" } else { "file" };
            cargo.env("BSAN_JOURNAL_SHOWN_ON", stream);
        }
        cargo.envs(matches.as_ref().map(|folder| ("BSAN_SCOPE_MATCHES", folder)));
        let status = interruption::outlast(cargo)?;
        let findings = journal.findings()?;

        if let (Scope::Named(paths), Some(folder)) = (&self.config.scope, matches) {
            let was_built = status.success() || !findings.violations.is_empty();
            for path in paths.iter().filter(|path| was_built && !folder.join(path).exists()) {
                tell(&format!(
                    "warning: the scope `{path}` in bsan.toml matches no compiled function\n"
                ));
            }
        }
        if has_summary {
            tell(&summary::write(&findings, self.config, self.workspace_root, status.success()));
            self.save_outputs(&findings, status)?;
            // Listing a checked build's tests starts its programs, even if none is chosen.
            ensure!(
                findings.has_checked || self.target.is_some() || !status.success(),
                "these tests were not built by this bsan; build them with `cargo bsan nextest archive`"
            );
        }
        Ok(exit_code(&findings, status))
    }

    /// Where the pass notes which of the scope's paths it has met. It lasts as long as the build.
    fn scope_matches(&self) -> Result<Option<PathBuf>> {
        let (Scope::Named(paths), Some(target)) = (&self.config.scope, self.target) else {
            return Ok(None);
        };
        let folder = target.join("scopes").join(key::of(paths));
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Some(folder))
    }

    fn save_outputs(&self, findings: &Findings, status: ExitStatus) -> Result<()> {
        let mut lines = String::new();
        for violation in &findings.violations {
            lines += &(serde_json::to_string(&violation.record)? + "\n");
        }
        let json = self.outputs.json.as_ref().map_or(Ok(()), |path| save(path, &lines));
        if let Some(path) = &self.outputs.sarif {
            let is_explained = status.success() || !findings.violations.is_empty();
            let has_ended = is_explained && status.code().is_some() && findings.unfinished == 0;
            let log = sarif::log(findings, self.workspace_root, has_ended && findings.has_checked);
            save(path, &format!("{log:#}\n"))?;
        }
        json
    }
}

/// The files are still wanted if nobody is reading, as after a hang-up.
fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

fn save(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::create(path)?.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// A violation fails the run even if the test that started its process did not mind.
fn exit_code(findings: &Findings, status: ExitStatus) -> ExitCode {
    let of_violations = findings.violations.iter().map(|violation| violation.exit_code).max();
    let of_cargo = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    let of_unfinished = (findings.unfinished > 0).then_some(UNFINISHED_EXIT_CODE);
    of_violations.filter(|code| *code != 0).or(of_unfinished).unwrap_or(of_cargo as u8).into()
}
