//! Findings as a SARIF 2.1.0 log, which code scanning services show beside the source.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bsan_abi::Kind;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::causes::{self, Group};
use super::journal::{Findings, Location};
use super::rules;

/// GitHub shows no more related locations than this, and its message should stay readable.
const MAX_RELATED: usize = 20;
const TESTS_NAMED: usize = 8;

const ROOT: &str = "%SRCROOT%";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// `is_complete` is false if the run failed for another reason, and so may have missed some.
pub fn log(findings: &Findings, workspace: &Path, is_complete: bool) -> Value {
    // Services look for files from the top of the repository.
    let root = workspace.ancestors().find(|it| it.join(".git").exists()).unwrap_or(workspace);
    let groups = causes::group(&findings.violations);
    let kinds: BTreeSet<&str> = groups.iter().map(|group| &*group.first().kind).collect();
    let rules = kinds.into_iter().filter_map(Kind::named).map(|kind| {
        let (meaning, repair) = rules::describe(kind);
        let title = match kind {
            Kind::Leak => "Memory leak".into(),
            _ => format!("Undefined behaviour: {}", kind.name().replace('-', " ")),
        };
        json!({
            "id": kind.name(),
            "shortDescription": {"text": title},
            "fullDescription": {"text": meaning},
            "help": {"text": repair},
        })
    });
    let results = groups.iter().map(|group| result(group, root, workspace));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "bsan",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": rules.collect::<Vec<_>>(),
            }},
            "invocations": [{"executionSuccessful": is_complete}],
            "originalUriBaseIds": {ROOT: {"uri": format!("file://{}", uri(&root.join("")))}},
            "results": results.collect::<Vec<_>>(),
        }],
    })
}

/// One for each cause.
fn result(group: &Group, root: &Path, workspace: &Path) -> Value {
    let (record, cause) = (group.first(), group.cause());
    let heading =
        if record.kind == Kind::Leak.name() { "Memory leak" } else { "Undefined Behavior" };
    let notes = record.notes.iter().map(|note| (&note.message, &note.location));
    let accesses = group.records().map(|record| (&record.message, &record.location));
    let related = notes.chain(accesses).filter_map(|(text, at)| Some((text, at.as_ref()?)));
    let related: Vec<_> = related.take(MAX_RELATED).zip(1..).collect();

    // GitHub refuses a result with no place, and shows none whose place is outside the repository.
    let known =
        || cause.location.iter().chain(&record.location).chain(related.iter().map(|it| it.0.1));
    let manifest = Location { path: workspace.join("Cargo.toml"), line: None, column: None };
    let place = known().find(|at| at.path.starts_with(root)).unwrap_or(&manifest);

    let mut tests: Vec<String> = group.occurrences().iter().map(ToString::to_string).collect();
    let left_out = tests.drain(TESTS_NAMED.min(tests.len())..).count();
    tests.extend((left_out > 0).then(|| format!("{left_out} more")));
    let mut text = escaped(&format!("{heading}: {}, in {}.", record.message, tests.join(", ")));
    // Related locations are shown only where the message links to them.
    text.extend(related.iter().map(|((step, _), id)| format!("\n[{}]({id})", escaped(step))));
    let related = related.iter().map(|((step, at), id)| {
        json!({"id": id, "message": {"text": escaped(step)}, "physicalLocation": physical(at, root)})
    });
    json!({
        "ruleId": record.kind,
        "level": "error",
        "message": {"text": text},
        "locations": [{"physicalLocation": physical(place, root)}],
        "relatedLocations": related.collect::<Vec<_>>(),
        "properties": {"rendered": record.rendered},
    })
}

/// In a message, brackets make a link and braces a placeholder.
fn escaped(text: &str) -> String {
    text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")
}

fn physical(Location { path, line, column }: &Location, root: &Path) -> Value {
    let file = match path.strip_prefix(root) {
        Err(_) if path.is_absolute() => json!({"uri": format!("file://{}", uri(path))}),
        relative => json!({"uri": uri(relative.unwrap_or(path)), "uriBaseId": ROOT}),
    };
    let region = json!({"startLine": line.unwrap_or(1), "startColumn": column.unwrap_or(1)});
    json!({"artifactLocation": file, "region": region})
}

fn uri(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string()
}
