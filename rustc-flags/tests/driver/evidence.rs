//! A run is called clean only if checked programs ran.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::project::{Expect, Project, VIOLATE_RS, both};

const NOTHING: &str = "bsan: nothing was checked";

#[track_caller]
fn passes_unchecked(command: &mut Command) {
    let output = command.output().unwrap();
    let text = both(&output);
    assert!(output.status.success() && text.contains(NOTHING), "{text}");
    assert!(!text.contains("no violations") && !text.contains("unused suppression"), "{text}");
}

#[test]
fn a_run_that_starts_no_checked_program_says_so() {
    let project = Project::package("");
    project.write("src/lib.rs", &format!("{VIOLATE_RS} #[test] fn bad() {{ violate() }}"));
    project.write("bsan.toml", "[[suppress]]\nfunction = 'other'\nreason = 'Known'");
    // What a build script runs is not what the user asked to have checked.
    project.write("probe.c", "int main(void) { return 0; }");
    project.bsan("cc probe.c -o probe").passes();
    let script = r#"fn main() { std::process::Command::new("./probe").status().unwrap(); }"#;
    project.write("build.rs", script);

    let mut skipped = project.bsan("test --lib --report-sarif found.sarif");
    passes_unchecked(skipped.env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUNNER", "true"));
    let log = fs::read(project.path("found.sarif")).unwrap();
    let log: Value = serde_json::from_slice(&log).unwrap();
    assert_eq!(log["runs"][0]["invocations"][0]["executionSuccessful"], false);
    passes_unchecked(&mut project.bsan("test --doc"));
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_runs_nothing_unchecked() {
    let project = Project::package("");
    let benchmark = "#[bench] fn bad(_: &mut test::Bencher) { violate() }";
    project.write(
        "src/lib.rs",
        &format!("#![feature(test)] extern crate test; {VIOLATE_RS}{benchmark}"),
    );
    // An option's value and a filter are not the subcommand.
    project.write(".config/nextest.toml", "[profile.list]");
    for args in ["bench", "b", "-P list run", "bench bad run"] {
        let mut nextest = project.bsan(&format!("nextest {args}"));
        nextest.env("NEXTEST_EXPERIMENTAL_BENCHMARKS", "1");
        nextest.fails_with(&["bsan: 1 violation", "in the test `bad` of `demo`"]);
    }

    let mut plain = project.command(env!("CARGO"));
    plain.args(["nextest", "archive", "--archive-file", "plain.tar.zst"]);
    plain.env("RUSTC_BOOTSTRAP", "1").passes();
    project.bsan("nextest run --archive-file plain.tar.zst").fails_with(&[
        "1 passed",
        NOTHING,
        "cargo bsan nextest archive",
    ]);
}
