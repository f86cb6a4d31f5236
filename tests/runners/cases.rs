//! Checks whole crates through `cargo bsan run`: those in `cases/`, and the examples.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use bsan_tests::outcome::{Outcome, REPORT};
use bsan_tests::repository;
use bsan_tests::tools::Tools;
use libtest_mimic::{Arguments, Trial};

static TOOLS: LazyLock<Tools> = LazyLock::new(|| Tools::get().expect("setting up bsan"));

fn main() -> Result<ExitCode> {
    let mut cases =
        fs::read_dir("cases")?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    cases.sort();
    let mut trials = example_trials();
    for case in cases {
        trials.extend(case_trials(&case).with_context(|| case.display().to_string())?);
    }
    let mut arguments = Arguments::from_args();
    // The crates share a target directory, whose lock would make them take turns anyway.
    arguments.test_threads = Some(1);
    Ok(libtest_mimic::run(&arguments, trials).exit_code())
}

fn trial(name: String, check: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || Ok(check().map_err(|error| format!("{error:#}"))?))
}

fn example_trials() -> Vec<Trial> {
    let run = |name| cargo_bsan_run(&repository().join("examples"), &["--bin", name]);
    vec![
        trial("examples/faulty".into(), move || expect_report(&run("faulty")?, "faulty.rs")),
        trial("examples/repaired".into(), move || expect_clean(&run("repaired")?)),
    ]
}

/// The faulty version must be reported, and the fixed one, if there is one, must run clean.
fn case_trials(case: &Path) -> Result<Vec<Trial>> {
    let text = fs::read_to_string(case.join("expect"))?;
    let facts: HashMap<_, _> = text.lines().filter_map(|line| line.split_once('=')).collect();
    let fact = |key| facts.get(key).map(|value| value.to_string()).context(format!("no `{key}`"));
    let (buggy, fixed, file) = (fact("buggy")?, fact("fixed")?, fact("file")?);
    let pinning = |version: &str| {
        let (case, buggy, version) = (case.to_owned(), buggy.clone(), version.to_owned());
        move || cargo_bsan_run(&copy_pinning(&case, &buggy, &version)?, &[])
    };

    let run = pinning(&buggy);
    let name = case.display();
    let mut trials = vec![trial(format!("{name}/faulty"), move || expect_report(&run()?, &file))];
    if fixed != "none" {
        let run = pinning(&fixed);
        trials.push(trial(format!("{name}/fixed"), move || expect_clean(&run()?)));
    }
    Ok(trials)
}

fn scratch() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("crates")
}

/// Copies a case, with its dependency at another version.
fn copy_pinning(case: &Path, pinned: &str, version: &str) -> Result<PathBuf> {
    let copy = scratch().join(case).join(version);
    fs::create_dir_all(copy.join("src"))?;
    fs::copy(case.join("src/main.rs"), copy.join("src/main.rs"))?;
    let manifest = fs::read_to_string(case.join("Cargo.toml"))?;
    let pin = |version| format!("\"={version}\"");
    ensure!(manifest.contains(&pin(pinned)), "the manifest does not pin version {pinned}");
    fs::write(copy.join("Cargo.toml"), manifest.replace(&pin(pinned), &pin(version)))?;
    Ok(copy)
}

fn cargo_bsan_run(package: &Path, arguments: &[&str]) -> Result<Output> {
    let mut command = Command::new(&TOOLS.driver);
    command.args(["bsan", "run", "--quiet", "--target-dir"]).arg(scratch().join("target"));
    Ok(command.args(arguments).current_dir(package).output()?)
}

fn expect_report(output: &Output, file: &str) -> Result<()> {
    let (outcome, stderr) = (Outcome::of(output), String::from_utf8_lossy(&output.stderr));
    ensure!(matches!(outcome, Outcome::Reported(_)), "expected a report, got {outcome}:\n{stderr}");
    let (_, report) = stderr.split_once(REPORT).unwrap_or_default();
    ensure!(report.contains(&format!("{file}:")), "the report does not name {file}:\n{stderr}");
    Ok(())
}

fn expect_clean(output: &Output) -> Result<()> {
    let (outcome, stderr) = (Outcome::of(output), String::from_utf8_lossy(&output.stderr));
    ensure!(outcome == Outcome::Clean, "expected a clean run, got {outcome}:\n{stderr}");
    Ok(())
}
