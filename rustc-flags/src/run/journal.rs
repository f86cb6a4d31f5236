//! What the processes of a run have found, with duplicates folded. The writer is
//! `runtime-core/src/report/journal.rs`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Violation(Box<Violation>),
    Suppressed { id: u64, by: Vec<String> },
    GaveUp,
}

#[derive(Deserialize)]
pub struct Violation {
    pub record: Record,
    /// The report, unless the process has written it out itself.
    pub to_show: Option<String>,
    pub exit_code: u8,
}

/// The published form of a violation: see `docs/ci.md`.
#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub id: String,
    pub kind: String,
    pub message: String,
    pub location: Option<Location>,
    pub function: Option<String>,
    pub notes: Vec<Note>,
    pub occurrences: BTreeSet<Occurrence>,
    pub rendered: String,
}

#[derive(Serialize, Deserialize)]
pub struct Location {
    pub path: PathBuf,
    pub line: Option<u32>,
    pub column: Option<u32>,
}

#[derive(Serialize, Deserialize)]
pub struct Note {
    pub message: String,
    pub location: Option<Location>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Occurrence {
    pub program: PathBuf,
    pub test: Option<String>,
    /// If the test is not known, those that it might be.
    pub running: Vec<String>,
}

#[derive(Default)]
pub struct Findings {
    /// In the order of their places, which does not depend on scheduling.
    pub violations: Vec<Violation>,
    /// The violations that each suppression has let through.
    pub suppressed: BTreeMap<String, BTreeSet<u64>>,
    /// Processes that bsan could not check to their end, or whose entry is damaged.
    pub unfinished: usize,
}

impl Findings {
    pub fn read(journal: &[u8]) -> Findings {
        let mut findings = Findings::default();
        let mut by_id: HashMap<String, Violation> = HashMap::new();
        for line in journal.split(|byte| *byte == b'\n').filter(|line| !line.is_empty()) {
            match serde_json::from_slice(line) {
                Ok(Entry::Violation(new)) => match by_id.get_mut(&new.record.id) {
                    Some(first) => first.record.occurrences.extend(new.record.occurrences),
                    None => _ = by_id.insert(new.record.id.clone(), *new),
                },
                Ok(Entry::Suppressed { id, by }) => {
                    for name in by {
                        findings.suppressed.entry(name).or_default().insert(id);
                    }
                }
                Ok(Entry::GaveUp) | Err(_) => findings.unfinished += 1,
            }
        }
        findings.violations = by_id.into_values().collect();
        findings.violations.iter_mut().for_each(|violation| violation.record.drop_guesses());
        findings.violations.sort_by_cached_key(|Violation { record, .. }| {
            let place = record.location.as_ref().map(|at| (at.path.clone(), at.line, at.column));
            (place, record.id.clone())
        });
        findings
    }
}

impl Record {
    /// Tests that were only suspected have since run alone, which shows whose violation it is.
    fn drop_guesses(&mut self) {
        let known = self.occurrences.iter().filter(|occurrence| occurrence.test.is_some());
        let known: BTreeSet<PathBuf> = known.map(|occurrence| occurrence.program.clone()).collect();
        self.occurrences.retain(|it| it.test.is_some() || !known.contains(&it.program));
    }
}
