//! Holds `docs/reports.md` against the programs in `ui/repairs`, which the UI suite runs.

use std::fs;
use std::path::Path;

use bsan_tests::program::{self, SUITE};
use bsan_tests::repository;

/// A program as the page shows it: without the suite's lines, and with its annotation as a comment.
fn listing(source: &str) -> String {
    let (_, code) = source.split_once("cases.rs\");\n").expect("it includes the support file");
    let (code, _) = code.split_once("cases![").expect("it lists its cases");
    let lines = code.trim().lines().map(|line| match line.split_once(" //~") {
        None => line.to_owned(),
        Some((statement, annotation)) => {
            let (_, message) = annotation.split_once("ERROR: ").expect("it is an annotation");
            let indent = &statement[..statement.len() - statement.trim_start().len()];
            format!("{indent}// Reported: {message}\n{statement}")
        }
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn the_page_shows_exactly_the_programs() {
    let page = fs::read_to_string(repository().join("docs/reports.md")).unwrap();
    let blocks = page.split("```rust\n").skip(1);
    let mut shown: Vec<&str> = blocks.map(|block| block.split("\n```").next().unwrap()).collect();
    for program in program::read_all(&Path::new(SUITE).join("repairs")).unwrap() {
        let path = program.path.display();
        let verdicts: Vec<_> =
            program.cases.iter().map(|it| (&*it.name, it.fault.is_some())).collect();
        assert_eq!(verdicts, [("faulty", true), ("repaired", false)], "{path}");
        let listing = listing(&fs::read_to_string(&program.path).unwrap());
        let index = shown.iter().position(|block| *block == listing);
        shown.remove(index.unwrap_or_else(|| panic!("the page should show {path} as:\n{listing}")));
    }
    assert!(shown.is_empty(), "no program runs this:\n{}", shown.join("\n\n"));
}
