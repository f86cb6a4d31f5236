//! Findings as a SARIF 2.1.0 log, which code scanning services show beside the source.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::journal::{Findings, Location, Record};
use super::summary::described;

const ROOT: &str = "%SRCROOT%";
const ESCAPED: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// `is_complete` is false if the run failed for another reason, and so may have missed some.
pub fn log(findings: &Findings, workspace: &Path, is_complete: bool) -> Value {
    // Services look for files from the top of the repository.
    let root = workspace.ancestors().find(|it| it.join(".git").exists()).unwrap_or(workspace);
    let records = || findings.violations.iter().map(|violation| &violation.record);
    let kinds: BTreeSet<&str> = records().map(|record| &*record.kind).collect();
    let rules = kinds.iter().map(|kind| {
        let text = format!("Undefined behaviour: {}", kind.replace('-', " "));
        json!({"id": kind, "shortDescription": {"text": text}})
    });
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
            "results": records().map(|record| result(record, root)).collect::<Vec<_>>(),
        }],
    })
}

fn result(record: &Record, root: &Path) -> Value {
    let tests: Vec<String> = record.occurrences.iter().map(described).collect();
    let text = format!("Undefined Behavior: {}, in {}", record.message, tests.join(", "));
    let notes = record.notes.iter().zip(1..).filter_map(|(note, id)| {
        let place = physical(note.location.as_ref()?, root);
        Some(json!({"id": id, "message": message(&note.message), "physicalLocation": place}))
    });
    let place = record.location.iter().map(|at| json!({"physicalLocation": physical(at, root)}));
    json!({
        "ruleId": record.kind,
        "level": "error",
        "message": message(&text),
        "locations": place.collect::<Vec<_>>(),
        "relatedLocations": notes.collect::<Vec<_>>(),
        "properties": {"rendered": record.rendered},
    })
}

/// In a message, brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let text = text.replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn physical(Location { path, line, column }: &Location, root: &Path) -> Value {
    let file = match path.strip_prefix(root) {
        Err(_) if path.is_absolute() => json!({"uri": format!("file://{}", uri(path))}),
        relative => json!({"uri": uri(relative.unwrap_or(path)), "uriBaseId": ROOT}),
    };
    let mut place = json!({"artifactLocation": file});
    if let Some(line) = line {
        place["region"] = json!({"startLine": line, "startColumn": column.unwrap_or(1)});
    }
    place
}

fn uri(path: &Path) -> String {
    percent_encode(path.as_os_str().as_bytes(), ESCAPED).to_string()
}
