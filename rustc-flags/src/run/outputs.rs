//! What a run is for, and the files that its findings are wanted in.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::journal::Findings;
use super::sarif;
use crate::arguments::{take_flag, take_values};

#[derive(Default)]
pub struct Outputs {
    json: Option<PathBuf>,
    sarif: Option<PathBuf>,
    pub(super) baseline: bool,
}

impl Outputs {
    pub const FLAGS_WITH_VALUES: [&str; 2] = ["--report-json", "--report-sarif"];

    /// Takes their flags out of the arguments, and writes the reports of a run that has not ended. A
    /// bad path then shows before the run, and an old file cannot pass for the new one.
    pub fn take(args: &mut Vec<OsString>, purpose: Purpose) -> Result<Outputs> {
        let check = |flag, is_given: bool| {
            let is_usable = !is_given || purpose != Purpose::Build;
            ensure!(is_usable, "{flag} needs a command that runs checked code");
            Ok(())
        };
        let baseline = take_flag(args, "--save-baseline");
        check("--save-baseline", baseline)?;
        let [json, sarif] = Outputs::FLAGS_WITH_VALUES.map(|flag| {
            let path = take_values(args, flag)?.pop().map(PathBuf::from);
            check(flag, path.is_some()).map(|()| path)
        });
        let outputs = Outputs { json: json?, sarif: sarif?, baseline };
        outputs.save(&Findings::default(), &std::env::current_dir()?, false)?;
        Ok(outputs)
    }

    pub(super) fn are_wanted(&self) -> bool {
        self.json.is_some() || self.sarif.is_some() || self.baseline
    }

    pub(super) fn save(
        &self,
        findings: &Findings,
        workspace_root: &Path,
        is_complete: bool,
    ) -> Result<()> {
        let mut lines = String::new();
        for violation in &findings.violations {
            lines += &(serde_json::to_string(&violation.record)? + "\n");
        }
        let json = self.json.as_ref().map_or(Ok(()), |path| save(path, &lines));
        if let Some(path) = &self.sarif {
            save(path, &format!("{:#}\n", sarif::log(findings, workspace_root, is_complete)))?;
        }
        json
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// No checked program is run.
    Build,
    Program,
    Tests,
    /// An unchecked program loads checked modules.
    Host,
}

fn save(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))
        .and_then(|()| File::create(path)?.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}
