//! What is kept of each suite's runs, and the comparison of the two.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::harness::Verdict;
use super::list::Suite;

const FORMAT: u32 = 1;
/// Below this much plain CPU time, a ratio would measure little but the start of the processes.
const MEASURABLE_SECONDS: f64 = 0.05;

#[derive(Default, Serialize, Deserialize)]
pub struct Run {
    pub commit: Option<String>,
    /// CPU time, which includes the dependencies that no earlier suite has built.
    pub build_seconds: f64,
    pub test_seconds: f64,
    /// By target, then by test.
    pub verdicts: BTreeMap<String, BTreeMap<String, Verdict>>,
}

impl Run {
    fn all(&self) -> impl Iterator<Item = (&str, &str, &Verdict)> {
        self.verdicts.iter().flat_map(|(target, tests)| {
            tests.iter().map(move |(test, verdict)| (&**target, &**test, verdict))
        })
    }

    pub fn has_reports(&self) -> bool {
        self.all().any(|(.., verdict)| matches!(verdict, Verdict::Reported(_)))
    }

    /// The target and the name of each test that passed.
    pub fn passed(&self) -> impl Iterator<Item = (&str, &str)> {
        self.all().filter(|run| *run.2 == Verdict::Passed).map(|(target, test, _)| (target, test))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Results {
    format: u32,
    pub suite: Suite,
    pub plain: Option<Run>,
    pub checked: Option<Run>,
}

impl Results {
    /// Saved runs are dropped if the suite's entry has changed since.
    pub fn load(path: &Path, suite: Suite) -> Result<Self> {
        if path.exists() {
            let saved: Results = serde_json::from_slice(&fs::read(path)?)
                .with_context(|| format!("{} is damaged", path.display()))?;
            ensure!(saved.format == FORMAT, "{} is from a newer bsan", path.display());
            if suite.runs_like(&saved.suite) {
                return Ok(Results { suite, ..saved });
            }
        }
        Ok(Results { format: FORMAT, suite, plain: None, checked: None })
    }
}

/// An interruption leaves either the old file or the new one.
pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    fs::create_dir_all(path.with_file_name(""))?;
    let partial = path.with_extension("partial");
    fs::write(&partial, serde_json::to_string_pretty(value)?)?;
    fs::rename(partial, path).with_context(|| format!("cannot write {}", path.display()))
}

#[derive(Default, Serialize)]
struct Row<'a> {
    name: &'a str,
    version: &'a str,
    /// The tests that pass plain.
    tests: usize,
    passed: usize,
    /// Those with a report that the list names as true.
    findings: usize,
    over_limit: usize,
    /// Every other verdict, by target and test.
    unexpected: BTreeMap<String, &'a Verdict>,
    /// Checked CPU time over plain. Too low if a test was cut short.
    slowdown: Option<f64>,
}

#[derive(Serialize)]
pub struct Summary<'a> {
    format: u32,
    suites: Vec<Row<'a>>,
    /// Suites that have not been run, or of which no test passes plain.
    not_checked: Vec<&'a str>,
}

pub fn summarise(all: &[Results]) -> Summary<'_> {
    let mut summary = Summary { format: FORMAT, suites: Vec::new(), not_checked: Vec::new() };
    for Results { suite, plain, checked, .. } in all {
        match plain.as_ref().zip(checked.as_ref()) {
            Some((plain, checked)) => summary.suites.push(compare(suite, plain, checked)),
            None => summary.not_checked.push(&suite.name),
        }
    }
    summary
}

fn compare<'a>(suite: &'a Suite, plain: &Run, checked: &'a Run) -> Row<'a> {
    let mut row = Row {
        name: &suite.name,
        version: &suite.version,
        tests: plain.passed().count(),
        slowdown: (plain.test_seconds >= MEASURABLE_SECONDS)
            .then(|| checked.test_seconds / plain.test_seconds),
        ..Row::default()
    };
    let is_known = |report: &str| suite.findings.iter().any(|place| report.contains(place));
    for (target, test, verdict) in checked.all() {
        match verdict {
            Verdict::Passed => row.passed += 1,
            Verdict::OverLimit => row.over_limit += 1,
            Verdict::Reported(report) if is_known(report) => row.findings += 1,
            _ => _ = row.unexpected.insert(format!("{target}: {test}"), verdict),
        }
    }
    row
}

impl Summary<'_> {
    pub fn is_clean(&self) -> bool {
        self.not_checked.is_empty() && self.suites.iter().all(|row| row.unexpected.is_empty())
    }

    /// As a Markdown table.
    pub fn print(&self) {
        println!(
            "| Suite | Pass plain | Pass checked | True reports | Over the limit | Other | Slowdown |"
        );
        println!("|---|--:|--:|--:|--:|--:|--:|");
        let mut totals = [0; 5];
        let cells = |counts: [usize; 5]| counts.map(|count| count.to_string()).join(" | ");
        for row in &self.suites {
            let counts =
                [row.tests, row.passed, row.findings, row.over_limit, row.unexpected.len()];
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            let bound = if row.passed + row.findings < row.tests { "≥ " } else { "" };
            let slowdown = row.slowdown.map_or(String::new(), |ratio| format!("{bound}{ratio:.1}"));
            println!("| {} {} | {} | {slowdown} |", row.name, row.version, cells(counts));
        }
        println!("| {} suites | {} | |", self.suites.len(), cells(totals));
        for row in &self.suites {
            for (test, verdict) in &row.unexpected {
                println!("{}, {test}: {verdict:?}", row.name);
            }
        }
        if !self.not_checked.is_empty() {
            println!("\nNot checked: {}", self.not_checked.join(", "));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(seconds: f64, verdicts: &[Verdict]) -> Run {
        let tests = verdicts.iter().enumerate().map(|(index, it)| (index.to_string(), it.clone()));
        let verdicts = [("lib".to_owned(), tests.collect())].into();
        Run { test_seconds: seconds, verdicts, ..Run::default() }
    }

    #[test]
    fn only_listed_reports_are_expected() {
        let suite = Suite { findings: vec!["src/a.rs:1:".into()], ..Suite::default() };
        let report = |place| Verdict::Reported(format!("double free, at {place}"));
        let plain = run(2.0, &vec![Verdict::Passed; 4]);
        let checked = run(
            7.0,
            &[Verdict::Passed, report("src/a.rs:1:5"), report("src/a.rs:12:5"), Verdict::NotBuilt],
        );
        let row = compare(&suite, &plain, &checked);
        assert_eq!((row.tests, row.passed, row.findings, row.slowdown), (4, 1, 1, Some(3.5)));
        assert_eq!(row.unexpected.into_keys().collect::<Vec<_>>(), ["lib: 2", "lib: 3"]);
    }

    #[test]
    fn a_saved_run_stands_until_its_entry_changes() {
        let directory = tempfile::tempdir().unwrap();
        let path = &directory.path().join("results/a.json");
        let suite = Suite { version: "1.0.0".into(), ..Suite::default() };
        let mut results = Results::load(path, suite.clone()).unwrap();
        results.plain = Some(run(1.0, &[Verdict::Passed]));
        save(path, &results).unwrap();
        let is_kept = |suite| Results::load(path, suite).unwrap().plain.is_some();
        assert!(is_kept(Suite { findings: vec!["src/a.rs".into()], ..suite.clone() }));
        assert!(!is_kept(Suite { version: "1.0.1".into(), ..suite }));
    }
}
