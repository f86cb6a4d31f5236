//! What ends a run: each report once, then a line or two for each.

use std::fmt::Write;
use std::path::Path;

use super::journal::{Findings, Location, Occurrence, Record};
use crate::config::{Config, Scope};

/// The tests that are named for one violation. The JSON form has them all.
const TESTS_SHOWN: usize = 8;

pub fn write(findings: &Findings, config: &Config, root: &Path, cargo_passed: bool) -> String {
    let mut text = String::from("\n");
    text.extend(findings.violations.iter().filter_map(|violation| violation.to_show.as_deref()));
    let mut line = |line: String| _ = writeln!(text, "{line}");
    line(match findings.violations.len() {
        0 if !cargo_passed || findings.unfinished > 0 => {
            "bsan: no violations were reported, but the run failed".into()
        }
        0 if !findings.has_checked => "bsan: nothing was checked: no checked program ran".into(),
        0 => "bsan: no violations".into(),
        count => format!("bsan: {}", counted(count, "violation")),
    });
    for (violation, number) in findings.violations.iter().zip(1..) {
        let Record { message, location, occurrences, .. } = &violation.record;
        let place = location.as_ref().map_or("an unknown place".into(), |at| shown(at, root));
        line(format!("  {number}. {place}: {message}"));
        for occurrence in occurrences.iter().take(TESTS_SHOWN) {
            line(format!("       in {}", described(occurrence)));
        }
        if occurrences.len() > TESTS_SHOWN {
            line(format!("       and {} more", occurrences.len() - TESTS_SHOWN));
        }
    }
    if findings.unfinished > 0 {
        line(format!(
            "bsan: {} could not be checked to the end",
            counted(findings.unfinished, "run")
        ));
    }
    if config.scope != Scope::All {
        line(format!("bsan: checked only the references made in {}", config.scope));
    }
    for (name, violations) in &findings.suppressed {
        // An archive may have been built with other suppressions than the workspace has now.
        let suppression = config.suppressions.iter().find(|known| known.name() == *name);
        let reason = suppression.map(|it| format!(": {}", it.reason)).unwrap_or_default();
        line(format!(
            "bsan: {} suppressed by {name}{reason}",
            counted(violations.len(), "violation")
        ));
    }
    // Otherwise the build may have failed.
    let was_run = cargo_passed && findings.has_checked || !findings.violations.is_empty();
    for name in config.suppressions.iter().map(|suppression| suppression.name()) {
        if was_run && !findings.suppressed.contains_key(&name) {
            line(format!("bsan: unused suppression: {name}"));
        }
    }
    text
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

fn shown(location: &Location, root: &Path) -> String {
    let path = location.path.strip_prefix(root).unwrap_or(&location.path);
    let numbers = [location.line, location.column].into_iter().map_while(|number| number);
    numbers.fold(path.display().to_string(), |text, number| format!("{text}:{number}"))
}

pub fn described(Occurrence { program, test, running }: &Occurrence) -> String {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    let is_hash = |end: &str| end.len() == 16 && end.bytes().all(|byte| byte.is_ascii_hexdigit());
    let name = name.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(&*name, |it| it.0);
    match test {
        Some(test) if name == "rust_out" => format!("the doctest `{test}`"),
        Some(test) => format!("the test `{test}` of `{name}`"),
        None if running.is_empty() => format!("the program `{name}`"),
        None => format!("`{name}`, during `{}`", running.join("` or `")),
    }
}
