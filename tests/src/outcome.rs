//! Judges what a run did against what it should have done.

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Output;

use serde::{Deserialize, Serialize};

use crate::compile::Profile;
use crate::program::{Fault, file_name};

/// How every report begins, but that of a leak.
pub const REPORT: &str = "error: Undefined Behavior:";
const LEAK: &str = "error: memory leak:";
/// Names the file to which the UI runner writes its [`Record`]s, as a JSON array.
pub const RECORDS_VARIABLE: &str = "BSAN_TEST_RECORDS";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Clean,
    Reported(Fault),
    /// It did not build, crashed, hung or failed an assertion.
    Broken(String),
}

impl Outcome {
    pub fn of(output: &Output) -> Self {
        let stderr = String::from_utf8_lossy(&output.stderr);
        match (stderr.split_once(REPORT).or_else(|| stderr.split_once(LEAK)), output.status.code())
        {
            (None, Some(0)) => Self::Clean,
            (None, _) => Self::Broken(output.status.to_string()),
            (Some((_, report)), Some(1)) => Self::Reported(fault_of(report)),
            (Some(_), _) => Self::Broken(format!("a report, then {}", output.status)),
        }
    }

    pub fn is_right_for(&self, expected: Option<&Fault>) -> bool {
        match (self, expected) {
            (Self::Clean, None) => true,
            (Self::Reported(found), Some(expected)) => {
                (&found.file, found.line) == (&expected.file, expected.line)
                    && found.message.contains(&expected.message)
            }
            _ => false,
        }
    }
}

fn fault_of(report: &str) -> Fault {
    let message = report.lines().next().unwrap_or_default().trim().to_owned();
    let place = report.lines().find_map(|line| line.trim_start().strip_prefix("--> "));
    let mut parts = place.unwrap_or_default().split(':');
    let file = file_name(Path::new(parts.next().unwrap_or_default()));
    Fault { file, line: parts.next().and_then(|line| line.parse().ok()).unwrap_or(0), message }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Clean => write!(f, "a clean run"),
            Self::Reported(Fault { file, line, message }) => {
                write!(f, "a report at {file}:{line} (\"{message}\")")
            }
            Self::Broken(how) => write!(f, "a failure ({how})"),
        }
    }
}

/// One case, run in one profile.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    /// Relative to the package.
    pub program: PathBuf,
    pub topic: String,
    pub case: String,
    pub profile: Profile,
    pub expected: Option<Fault>,
    pub outcome: Outcome,
}

impl Record {
    pub fn is_right(&self) -> bool {
        self.outcome.is_right_for(self.expected.as_ref())
    }

    pub fn right_outcome(&self) -> Outcome {
        self.expected.clone().map_or(Outcome::Clean, Outcome::Reported)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;
    use std::process::ExitStatus;

    use super::*;

    const STDERR: &str = "error: Undefined Behavior: read of freed memory\n  \
                          --> some dir/a.rs:12:5\n   |\n  --> some dir/a.rs:3:1\n";

    fn outcome(code: i32, stderr: &str) -> Outcome {
        let status = ExitStatus::from_raw(code << 8);
        Outcome::of(&Output { status, stdout: Vec::new(), stderr: stderr.into() })
    }

    fn fault(file: &str, line: usize, message: &str) -> Fault {
        Fault { file: file.to_owned(), line, message: message.to_owned() }
    }

    #[test]
    fn a_report_must_match_in_file_line_and_message() {
        let reported = outcome(1, STDERR);
        assert!(reported.is_right_for(Some(&fault("a.rs", 12, "freed"))));
        for other in
            [fault("b.rs", 12, "freed"), fault("a.rs", 3, "freed"), fault("a.rs", 12, "null")]
        {
            assert!(!reported.is_right_for(Some(&other)));
        }
        assert!(!reported.is_right_for(None));
    }

    #[test]
    fn the_exit_status_must_agree_with_the_output() {
        assert_eq!(outcome(0, ""), Outcome::Clean);
        assert!(matches!(outcome(0, STDERR), Outcome::Broken(_)));
        assert!(matches!(outcome(1, ""), Outcome::Broken(_)));
    }
}
