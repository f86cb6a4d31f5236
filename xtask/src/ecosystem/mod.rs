//! `xb ecosystem`: runs the tests of published crates and of rustc, plain and checked, and compares the two.

mod build;
mod harness;
pub mod list;
mod options;
mod results;
mod run_pass;
pub mod source;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use self::build::Mode;
use self::harness::{Harness, Verdict};
use self::list::Suite;
use self::options::Options;
use self::results::{Results, Run};

pub fn run(args: &[OsString]) -> Result<()> {
    let options = Options::parse(args)?;
    let suites = list::select(&options.names)?;
    let mut all = Vec::new();
    for suite in suites {
        let path = options.directory.join("results").join(format!("{}.json", suite.name));
        let mut results = Results::load(&path, suite)?;
        if !options.summary {
            let complete = if results.suite.run_pass { run_pass::complete } else { complete };
            complete(&mut results, &path, &options)
                .with_context(|| format!("running {}", results.suite.name))?;
        }
        all.push(results);
    }
    let summary = results::summarise(&all);
    summary.print();
    if options.summary {
        return Ok(());
    }
    results::save(&options.directory.join("summary.json"), &summary)?;
    println!("\nResults and logs are in {}", options.directory.display());
    ensure!(summary.is_clean(), "some checked runs differ from the plain ones");
    Ok(())
}

/// Does whichever of the two runs is missing, and saves each as it ends.
fn complete(results: &mut Results, path: &Path, options: &Options) -> Result<()> {
    if results.checked.is_some() && !options.again {
        return Ok(());
    }
    let package = source::prepare(&results.suite, &options.directory)?;
    if results.plain.as_ref().is_none_or(|plain| plain.passed().next().is_none()) {
        results.plain = Some(run_suite(&results.suite, &package, None, options)?);
        results::save(path, results)?;
    }
    if let Some(plain) = results.plain.as_ref().filter(|plain| plain.passed().next().is_some()) {
        let mut checked = run_suite(&results.suite, &package, Some(plain), options)?;
        if let Some(plain) = results.plain.as_mut().filter(|_| checked.has_reports()) {
            let time = |mode| time_unreported(&results.suite, &package, mode, &checked, options);
            (plain.test_seconds, checked.test_seconds) = (time(Mode::Plain)?, time(Mode::Checked)?);
        }
        results.checked = Some(checked);
        results::save(path, results)?;
    }
    Ok(())
}

/// A report cuts its test short and takes time to write, so the ratio leaves such tests out.
fn time_unreported(
    suite: &Suite,
    package: &Path,
    mode: Mode,
    checked: &Run,
    options: &Options,
) -> Result<f64> {
    let log = tempfile::NamedTempFile::new()?;
    let mut total = Duration::ZERO;
    for (target, program) in &build::tests(suite, package, mode, &options.directory, log.path())? {
        let harness = Harness { program, package, log: log.path(), limit: options.limit };
        let tests = checked.verdicts.get(target).into_iter().flatten();
        let tests = tests.filter(|(_, verdict)| !matches!(verdict, Verdict::Reported(_)));
        total += harness.run(tests.map(|(test, _)| test.clone()).collect())?.1;
    }
    Ok(total.as_secs_f64())
}

/// A plain run takes every test. A checked one follows it, and takes those that passed.
fn run_suite(suite: &Suite, package: &Path, plain: Option<&Run>, options: &Options) -> Result<Run> {
    let mode = if plain.is_some() { Mode::Checked } else { Mode::Plain };
    eprintln!("{} {}: {}", suite.name, suite.version, mode.name());
    let logs = options.directory.join("logs");
    fs::create_dir_all(&logs)?;
    let log = logs.join(format!("{}.{}.log", suite.name, mode.name()));
    fs::write(&log, "")?;

    let mut run = Run { commit: crate::stats::commit(), ..Run::default() };
    let before = harness::cpu_of_children();
    let mut programs = build::tests(suite, package, mode, &options.directory, &log)?;
    while source::stand_in_for_missing(package, &String::from_utf8_lossy(&fs::read(&log)?))? {
        programs = build::tests(suite, package, mode, &options.directory, &log)?;
    }
    run.build_seconds = (harness::cpu_of_children() - before).as_secs_f64();

    for (target, program) in &programs {
        let harness = Harness { program, package, log: &log, limit: options.limit };
        let tests: BTreeSet<String> = match plain {
            Some(plain) => {
                plain.passed().filter(|id| id.0 == target).map(|id| id.1.into()).collect()
            }
            None => harness.list(&suite.skip)?,
        };
        let (verdicts, mut time) = harness.run(tests)?;
        if mode == Mode::Plain && verdicts.values().any(Verdict::is_failure) {
            // The time must be that of the tests which the checked run will take.
            let passed = verdicts.iter().filter(|(_, verdict)| **verdict == Verdict::Passed);
            time = harness.run(passed.map(|(test, _)| test.clone()).collect())?.1;
        }
        run.test_seconds += time.as_secs_f64();
        run.verdicts.insert(target.clone(), verdicts);
    }
    for (target, test) in plain.into_iter().flat_map(Run::passed) {
        let verdicts = run.verdicts.entry(target.to_owned()).or_default();
        verdicts.entry(test.to_owned()).or_insert(Verdict::NotBuilt);
    }
    Ok(run)
}
