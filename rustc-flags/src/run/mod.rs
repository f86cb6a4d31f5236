//! Waits for cargo, and then tells what all the processes under it have found.

mod causes;
mod interruption;
mod journal;
mod outputs;
mod rules;
mod sarif;
mod summary;

use std::fs;
use std::io::{self, IsTerminal, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

use anyhow::{Context, Result, ensure};

pub use self::journal::note_compiler_failure;
use self::journal::{Findings, Journal};
pub use self::outputs::{Outputs, Purpose};
use self::summary::{Summary, counted};
use crate::config::baseline::{self, Baseline};
use crate::config::{Config, Scope};
use crate::key;
use crate::process::Run as _;

/// The code of a process that bsan could not check to its end.
const UNFINISHED_EXIT_CODE: u8 = 70;

pub struct Run<'a> {
    pub purpose: Purpose,
    pub outputs: Outputs,
    pub config: &'a Config,
    pub workspace_root: &'a Path,
    pub build: Option<Build<'a>>,
}

/// What a run builds with, if it builds.
#[derive(Clone, Copy)]
pub struct Build<'a> {
    /// Where checked builds go.
    pub target: &'a Path,
    /// As in `rustc 1.99.0`.
    pub release: &'a str,
}

impl Run<'_> {
    pub fn start(self, cargo: &mut Command) -> Result<ExitCode> {
        let matches = self.scope_matches()?;
        let has_summary = match self.purpose {
            Purpose::Build => false,
            Purpose::Program => self.outputs.are_wanted() || self.config.lets_any_pass(),
            Purpose::Tests | Purpose::Host => true,
        };
        if !has_summary && matches.is_none() {
            return cargo.replace_process();
        }

        let journal = Journal::for_command(cargo)?;
        cargo.env_remove("BSAN_JOURNAL_SHOWN_ON").env_remove("BSAN_JOURNAL_ACCEPTS");
        cargo.envs(self.outputs.baseline.then_some(("BSAN_JOURNAL_ACCEPTS", "1")));
        if self.purpose == Purpose::Tests {
            let stream = if io::stderr().is_terminal() { "terminal" } else { "file" };
            cargo.env("BSAN_JOURNAL_SHOWN_ON", stream);
        }
        cargo.envs(matches.as_ref().map(|folder| ("BSAN_SCOPE_MATCHES", folder)));
        let status = interruption::outlast(cargo)?;
        let mut findings = journal.findings()?;

        if let (Scope::Named(paths), Some(folder)) = (&self.config.scope, matches) {
            let was_built = status.success() || !findings.violations.is_empty();
            for path in paths.iter().filter(|path| was_built && !folder.join(path).exists()) {
                tell(&format!(
                    "warning: the scope `{path}` in bsan.toml matches no compiled function\n"
                ));
            }
        }
        if has_summary {
            self.conclude(&mut findings, status)?;
        }
        Ok(exit_code(&findings, status))
    }

    fn conclude(&self, findings: &mut Findings, status: ExitStatus) -> Result<()> {
        let (config, root, has_passed) = (self.config, self.workspace_root, status.success());
        let accepted = self.outputs.baseline.then(|| self.save_baseline(findings));
        tell(&Summary { findings, config, root, has_passed }.write());
        if findings.has_compiler_failed && !has_passed {
            self.hint_at_compiler();
        }
        let is_explained = has_passed || !findings.violations.is_empty();
        let has_ended = is_explained && status.code().is_some() && findings.unfinished == 0;
        self.outputs.save(findings, root, has_ended && findings.has_checked)?;
        accepted.transpose()?.inspect(|text| tell(text));
        // Listing a checked build's tests starts its programs, even if none is chosen.
        ensure!(
            findings.has_checked || self.build.is_some() || !has_passed,
            match self.purpose {
                Purpose::Host => "the program loaded no module that this bsan had built",
                _ =>
                    "these tests were not built by this bsan; build them with `cargo bsan nextest archive`",
            }
        );
        Ok(())
    }

    /// Entries that this run did not meet stay, since it may have covered only some of the tests.
    /// Returns what to say of it.
    fn save_baseline(&self, findings: &mut Findings) -> Result<String> {
        let folder = self.config.folder(self.workspace_root);
        let mut entries = self.config.baseline.entries.clone();
        let before = entries.len();
        for record in std::mem::take(&mut findings.accepted) {
            match causes::accepted(&record, folder) {
                Some(entry) => _ = entries.insert(entry),
                None => findings.add_unacceptable(record),
            }
        }
        let added = counted(entries.len() - before, "new finding");
        Baseline { entries }.save(folder)?;
        Ok(format!("bsan: accepted {added} into {}\n", folder.join(baseline::FILE).display()))
    }

    fn hint_at_compiler(&self) {
        let usual = Command::new("rustc").arg("-V").read().unwrap_or_default();
        let usual = usual.split(" (").next().unwrap_or_default();
        if let Some(Build { release, .. }) = self.build.filter(|it| it.release != usual) {
            let usual = if usual.is_empty() { "another" } else { usual };
            tell(&format!(
                "bsan: hint: some code did not compile. bsan uses {release}, where `cargo test` uses \
                 {usual}, so lints and messages may differ. Skip a test that compares them, as \
                 trybuild's do, with `#[cfg_attr(bsan, ignore)]`\n"
            ));
        }
    }

    /// Where the pass notes which of the scope's paths it has met. It lasts as long as the build.
    fn scope_matches(&self) -> Result<Option<PathBuf>> {
        let (Scope::Named(paths), Some(build)) = (&self.config.scope, self.build) else {
            return Ok(None);
        };
        let folder = build.target.join("scopes").join(key::of(paths));
        fs::create_dir_all(&folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        Ok(Some(folder))
    }
}

/// The files are still wanted if nobody is reading, as after a hang-up.
fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// A violation fails the run even if the test that started its process did not mind.
fn exit_code(findings: &Findings, status: ExitStatus) -> ExitCode {
    let of_violations = findings.violations.iter().map(|violation| violation.exit_code).max();
    let of_cargo = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    let of_unfinished = (findings.unfinished > 0).then_some(UNFINISHED_EXIT_CODE);
    of_violations.filter(|code| *code != 0).or(of_unfinished).unwrap_or(of_cargo as u8).into()
}
