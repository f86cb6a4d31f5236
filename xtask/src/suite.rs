//! Runs the UI suite for its results, whether they are right or wrong.

use std::ffi::OsStr;
use std::fs;

use anyhow::{Context, Result, ensure};
use bsan_tests::outcome::{RECORDS_VARIABLE, Record};

/// Runs the programs whose paths contain one of the filters, or all of them.
pub fn run(filters: &[impl AsRef<OsStr>]) -> Result<Vec<Record>> {
    run_with(filters, &[])
}

/// Likewise, with more variables in the runner's environment.
pub fn run_with(
    filters: &[impl AsRef<OsStr>],
    variables: &[(&str, &OsStr)],
) -> Result<Vec<Record>> {
    // Done here so that its progress shows.
    crate::run(crate::cargo_bsan().args(["setup", "--no-link"]))?;
    eprintln!("Running the test programs");
    let directory = tempfile::tempdir()?;
    let path = directory.path().join("records.json");
    let mut cargo = crate::cargo();
    cargo.args(["test", "--package", "bsan-tests", "--test", "ui", "--"]).args(filters);
    cargo.envs(variables.iter().copied());
    let output = cargo.env(RECORDS_VARIABLE, &path).output().context("cannot start cargo")?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    let json = fs::read(&path).with_context(|| format!("the suite did not run:\n{stderr}"))?;
    let mut records: Vec<Record> = serde_json::from_slice(&json)?;
    ensure!(output.status.success() || !records.is_empty(), "the suite did not run:\n{stderr}");
    records.sort_by_cached_key(|run| (run.program.clone(), run.case.clone(), run.profile.name()));
    Ok(records)
}

/// What a run did, and what it should have done if that differs.
pub fn describe(record: &Record) -> String {
    let run = format!("{} in {}", record.case, record.profile.name());
    if record.is_right() {
        format!("{run}: gives {}, as it should", record.outcome)
    } else {
        format!("{run}: gives {}, and should give {}", record.outcome, record.right_outcome())
    }
}
