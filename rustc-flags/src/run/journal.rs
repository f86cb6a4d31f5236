//! What the processes of a run have found, with duplicates folded. The writer is
//! `runtime-report/src/journal.rs`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::io::{Read, Seek, Write};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

/// The start of the file, which each checked process maps. It holds three counts and then lines.
/// Lines that do not fit follow it.
const ROOM: usize = 1 << 20;
const COUNTS: usize = 3 * size_of::<usize>();

pub struct Journal(NamedTempFile);

impl Journal {
    /// Makes a journal for all the processes under a command.
    pub fn for_command(command: &mut Command) -> Result<Journal> {
        let folder = std::env::temp_dir();
        let make = || {
            let mut file = NamedTempFile::with_prefix_in("bsan-journal-", &folder)?;
            // With holes, a full disk would crash the process that fills them.
            file.write_all(&vec![0; ROOM]).map(|()| file)
        };
        let file =
            make().with_context(|| format!("cannot write a file in {}", folder.display()))?;
        command.env("BSAN_JOURNAL", file.path()).env("BSAN_JOURNAL_ROOM", ROOM.to_string());
        command.env("BSAN_JOURNAL_READER", std::process::id().to_string());
        Ok(Journal(file))
    }

    pub fn findings(mut self) -> Result<Findings> {
        let mut bytes = Vec::new();
        self.0.rewind()?;
        self.0.read_to_end(&mut bytes)?;
        Findings::read(&bytes).context("the run's journal has been overwritten")
    }
}

/// For the compiler's wrapper. Build scripts have their probes refused as a matter of course.
pub fn note_compiler_failure() {
    let is_probe = std::env::var_os("CARGO_CFG_TARGET_ARCH").is_some();
    if let Some(path) = std::env::var_os("BSAN_JOURNAL").filter(|_| !is_probe) {
        let file = std::fs::File::options().append(true).open(path);
        _ = file.and_then(|mut file| file.write_all(b"\"compiler_failed\"\n"));
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Violation(Box<Violation>),
    Suppressed { id: u64, kind: String, by: Vec<String> },
    Accepted(Box<Record>),
    Unchecked { libraries: Vec<String>, functions: Vec<String> },
    Limit(String),
    CompilerFailed,
    GaveUp,
}

#[derive(Deserialize)]
pub struct Violation {
    pub record: Record,
    /// The report, unless the process has written it out itself.
    pub to_show: Option<String>,
    pub exit_code: u8,
}

/// The published form of a violation: see `docs/reference.md`.
#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub id: String,
    pub kind: String,
    pub message: String,
    pub location: Option<Location>,
    pub function: Option<String>,
    pub code: Option<String>,
    pub cause: Cause,
    pub notes: Vec<Note>,
    pub occurrences: BTreeSet<Occurrence>,
    pub rendered: String,
}

/// The place that the user must change.
#[derive(Serialize, Deserialize)]
pub struct Cause {
    pub message: String,
    pub location: Option<Location>,
    pub function: Option<String>,
    pub code: Option<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

impl fmt::Display for Occurrence {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let name = self.program.file_name().unwrap_or_default().to_string_lossy();
        let is_hash = |end: &str| end.len() == 16 && end.bytes().all(|it| it.is_ascii_hexdigit());
        let name = name.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(&*name, |it| it.0);
        match &self.test {
            Some(test) if name == "rust_out" => write!(out, "the doctest `{test}`"),
            Some(test) => write!(out, "the test `{test}` of `{name}`"),
            None if self.running.is_empty() => write!(out, "the program `{name}`"),
            None => write!(out, "`{name}`, during `{}`", self.running.join("` or `")),
        }
    }
}

#[derive(Default)]
pub struct Findings {
    /// In the order of their places, which does not depend on scheduling.
    pub violations: Vec<Violation>,
    /// The ids and kinds of the violations that each suppression has let through.
    pub suppressed: BTreeMap<String, BTreeSet<(u64, String)>>,
    /// Those that have passed so as to go into the baseline.
    pub accepted: Vec<Record>,
    /// The unchecked shared libraries that were given pointers, and such functions of the programs.
    pub libraries: BTreeSet<String>,
    pub functions: BTreeSet<String>,
    /// What limits have stopped the checking of.
    pub limits: BTreeSet<String>,
    /// Whether rustc has refused any code, in the build or for a test.
    pub has_compiler_failed: bool,
    /// Whether any checked program was started.
    pub has_checked: bool,
    /// Processes that bsan could not check to their end, or whose entry is damaged or lost.
    pub unfinished: usize,
}

impl Findings {
    /// A violation with no known place cannot go into a baseline, and so still fails the run.
    pub fn add_unacceptable(&mut self, record: Record) {
        if self.violations.iter().all(|known| known.record.id != record.id) {
            self.violations.push(Violation { record, to_show: None, exit_code: 1 });
        }
    }

    fn read(journal: &[u8]) -> Option<Findings> {
        let (room, overflow) = journal.split_at_checked(ROOM)?;
        let count = |index: usize| usize::from_ne_bytes(room.as_chunks().0[index]);
        let (programs, used, lost) = (count(0), count(1), count(2));
        let lines = [room[COUNTS..].get(..used)?, overflow].map(lines_of).into_iter().flatten();

        let mut findings = Findings { unfinished: lost, ..Findings::default() };
        let mut by_id: HashMap<String, Violation> = HashMap::new();
        for line in lines {
            match serde_json::from_slice(line) {
                Ok(Entry::Violation(new)) => match by_id.get_mut(&new.record.id) {
                    Some(first) => first.record.occurrences.extend(new.record.occurrences),
                    None => _ = by_id.insert(new.record.id.clone(), *new),
                },
                Ok(Entry::Suppressed { id, kind, by }) => {
                    for name in by {
                        findings.suppressed.entry(name).or_default().insert((id, kind.clone()));
                    }
                }
                Ok(Entry::Accepted(record)) => findings.accepted.push(*record),
                Ok(Entry::Unchecked { libraries, functions }) => {
                    findings.libraries.extend(libraries);
                    findings.functions.extend(functions);
                }
                Ok(Entry::Limit(what)) => _ = findings.limits.insert(what),
                Ok(Entry::CompilerFailed) => findings.has_compiler_failed = true,
                Ok(Entry::GaveUp) | Err(_) => findings.unfinished += 1,
            }
        }
        // A process with a cleared environment is not counted.
        findings.has_checked = programs > 0 || !by_id.is_empty() || !findings.suppressed.is_empty();
        findings.violations = by_id.into_values().collect();
        findings.violations.iter_mut().for_each(|violation| violation.record.drop_guesses());
        findings.violations.sort_by_cached_key(|Violation { record, .. }| {
            let place = record.location.as_ref().map(|at| (at.path.clone(), at.line, at.column));
            (place, record.id.clone())
        });
        Some(findings)
    }
}

/// A writer that was killed leaves zeros in place of its line's end. They spoil only that line.
fn lines_of(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let lines = text.split(|byte| *byte == b'\n').flat_map(|line| {
        let whole = line.iter().rposition(|byte| *byte == 0).map_or(0, |last| last + 1);
        <[_; 2]>::from(line.split_at(whole))
    });
    lines.filter(|line| !line.is_empty())
}

impl Record {
    /// Tests that were only suspected have since run alone, which shows whose violation it is.
    fn drop_guesses(&mut self) {
        let known = self.occurrences.iter().filter(|occurrence| occurrence.test.is_some());
        let known: BTreeSet<PathBuf> = known.map(|occurrence| occurrence.program.clone()).collect();
        self.occurrences.retain(|it| it.test.is_some() || !known.contains(&it.program));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_is_read_or_counted_as_lost() {
        let line =
            |id| format!("{{\"suppressed\":{{\"id\":{id},\"kind\":\"\",\"by\":[\"it\"]}}}}\n");
        let lines = format!("{}{{\"supp\0\0\0{}\0\0", line(1), line(2));
        let mut journal = [1, lines.len(), 4].map(usize::to_ne_bytes).concat();
        journal.extend(lines.bytes());
        journal.resize(ROOM, 0);
        journal.extend(line(3).bytes());
        let findings = Findings::read(&journal).unwrap();
        assert_eq!(findings.suppressed["it"], [1, 2, 3].map(|id| (id, String::new())).into());
        assert_eq!(findings.unfinished, 4 + 2);
        assert!(Findings::read(&journal[..ROOM - 1]).is_none());
    }
}
