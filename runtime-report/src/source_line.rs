//! A line of source code, as an option names it.

use std::ffi::OsStr;
use std::fmt;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    /// The end of the file's path.
    pub file: PathBuf,
    pub line: u32,
}

impl SourceLine {
    /// Reads `FILE:LINE`. A column may follow, as in a report, and is ignored.
    pub fn parse(text: &[u8]) -> Option<Self> {
        fn without_number(text: &[u8]) -> Option<(&[u8], u32)> {
            let colon = text.iter().rposition(|byte| *byte == b':')?;
            Some((&text[..colon], str::from_utf8(&text[colon + 1..]).ok()?.parse().ok()?))
        }
        let (rest, last) = without_number(text)?;
        let (file, line) = without_number(rest).unwrap_or((rest, last));
        let steps = Path::new(OsStr::from_bytes(file)).components();
        let is_relative_step =
            |step: &Component| matches!(step, Component::CurDir | Component::ParentDir);
        let file: PathBuf = steps.skip_while(is_relative_step).collect();
        (line != 0 && file.file_name().is_some()).then_some(Self { file, line })
    }
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_read_as_reports_write_them() {
        let parse = |text: &str| SourceLine::parse(text.as_bytes()).map(|line| line.to_string());
        for text in ["src/a.rs:12", "src/a.rs:12:5", "./src/a.rs:12", "../src/a.rs:12"] {
            assert_eq!(parse(text).as_deref(), Some("src/a.rs:12"), "{text}");
        }
        for text in ["", "a.rs", "a.rs:", "a.rs:0", "a.rs:x", ":3", "12"] {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}
