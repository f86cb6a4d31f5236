//! `xb stats`: true and false positives and negatives, by topic.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bsan_tests::outcome::Record;
use serde::Serialize;

use crate::suite;

/// Counts cases. A case is right only if it is right in every profile.
#[derive(Debug, Default, PartialEq, Serialize)]
struct Counts {
    true_positives: usize,
    true_negatives: usize,
    /// Correct programs that were reported, or that failed in another way.
    false_positives: usize,
    /// Faulty programs that were not reported, or not at their line, or not for their reason.
    false_negatives: usize,
}

#[derive(Default, Serialize)]
struct Statistics<'a> {
    commit: Option<String>,
    total: Counts,
    topics: BTreeMap<&'a str, Counts>,
    wrong: Vec<&'a Record>,
}

pub fn run(args: &[OsString]) -> Result<()> {
    let mut json = crate::root().join("target/stats.json");
    let mut filters = Vec::new();
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        if arg == "--json" {
            json = args.next().context("--json needs a file")?.into();
        } else {
            ensure!(!arg.to_string_lossy().starts_with('-'), "unknown flag {arg:?}");
            filters.push(arg);
        }
    }
    let records = suite::run(&filters)?;
    ensure!(!records.is_empty(), "no test program matches {filters:?}");
    let statistics = Statistics { commit: commit(), ..count(&records) };
    print(&statistics);
    fs::write(&json, serde_json::to_string_pretty(&statistics)?)
        .with_context(|| format!("cannot write {}", json.display()))?;
    println!("\nWritten to {}", json.display());
    Ok(())
}

/// The records of one case must be next to each other.
fn count(records: &[Record]) -> Statistics<'_> {
    let mut statistics = Statistics::default();
    for runs in records.chunk_by(|a, b| (&a.program, &a.case) == (&b.program, &b.case)) {
        let (faulty, right) = (runs[0].expected.is_some(), runs.iter().all(Record::is_right));
        for counts in [statistics.topics.entry(&runs[0].topic).or_default(), &mut statistics.total]
        {
            *match (faulty, right) {
                (true, true) => &mut counts.true_positives,
                (false, true) => &mut counts.true_negatives,
                (false, false) => &mut counts.false_positives,
                (true, false) => &mut counts.false_negatives,
            } += 1;
        }
        statistics.wrong.extend(runs.iter().filter(|run| !run.is_right()));
    }
    statistics
}

/// `None` outside a git checkout.
pub fn commit() -> Option<String> {
    let mut git = Command::new("git");
    let output = git.args(["rev-parse", "HEAD"]).current_dir(crate::root()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn print(statistics: &Statistics) {
    for runs in statistics.wrong.chunk_by(|a, b| a.program == b.program) {
        println!("{}", runs[0].program.display());
        runs.iter().for_each(|run| println!("  {}", suite::describe(run)));
    }
    println!("\nTopic           True pos.  True neg.  False pos.  False neg.   Right");
    let topics = statistics.topics.iter().map(|(topic, counts)| (*topic, counts));
    for (topic, counts) in topics.chain([("Total", &statistics.total)]) {
        let Counts { true_positives, true_negatives, false_positives, false_negatives } = counts;
        let right = true_positives + true_negatives;
        let share = 100.0 * right as f64 / (right + false_positives + false_negatives) as f64;
        println!(
            "{topic:<15}{true_positives:>10}{true_negatives:>11}{false_positives:>12}\
             {false_negatives:>12}{share:>7.1}%"
        );
    }
}

#[cfg(test)]
mod tests {
    use bsan_tests::compile::Profile;
    use bsan_tests::outcome::Outcome;
    use bsan_tests::program::Fault;

    use super::*;

    #[test]
    fn a_case_counts_once_and_is_wrong_if_any_run_is() {
        let fault = |line| Fault { file: "a.rs".into(), line, message: String::new() };
        let report = |line| Outcome::Reported(fault(line));
        let cases = [
            ("found", Some(fault(1)), [report(1), report(1)]),
            ("misplaced", Some(fault(1)), [report(1), report(2)]),
            ("missed", Some(fault(1)), [Outcome::Clean, Outcome::Clean]),
            ("clean", None, [Outcome::Clean, Outcome::Clean]),
            ("crashed", None, [Outcome::Broken(String::new()), Outcome::Clean]),
        ];
        let runs = cases.into_iter().flat_map(|(case, expected, outcomes)| {
            Profile::ALL.into_iter().zip(outcomes).map(move |(profile, outcome)| Record {
                program: "ui/topic/a.rs".into(),
                topic: "topic".into(),
                case: case.into(),
                profile,
                expected: expected.clone(),
                outcome,
            })
        });
        let records: Vec<_> = runs.collect();
        let statistics = count(&records);
        let counts =
            Counts { true_positives: 1, true_negatives: 1, false_positives: 1, false_negatives: 2 };
        assert_eq!((&statistics.total, &statistics.topics["topic"]), (&counts, &counts));
        assert_eq!(statistics.wrong.len(), 4);
    }
}
