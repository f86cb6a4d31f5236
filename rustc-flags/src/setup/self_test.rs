//! Tries a compiler on faulty and correct programs, since a new one may break what no probe can see.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cache::Cache;
use super::rust::Rust;
use crate::key;
use crate::kit::{Kit, role};
use crate::process::{Run, progress};

/// The newest release that bsan's own tests have passed with.
pub const NEWEST_TRIED: (u32, u32) = (1, 99);

const PROGRAM: &str = include_str!("../../probes/self_test.rs");

pub fn is_needed(rust: &Rust) -> bool {
    !is_tried(rust.release())
}

fn is_tried(release: &str) -> bool {
    let numbers: Vec<_> = release.trim_start_matches("rustc ").split('.').map(str::parse).collect();
    // A beta or a nightly has a word after its last number.
    matches!(numbers[..], [Ok(major), Ok(minor), Ok(_)] if (major, minor) <= NEWEST_TRIED)
}

/// Passes at once if this kit's parts have passed before.
pub fn require(cache: &Cache, kit: &Kit) -> Result<()> {
    let key = key::of(&(kit.sysroot.file_name(), &kit.runtime.key, PROGRAM));
    let (major, minor) = NEWEST_TRIED;
    cache.entry("self-test", &key, |_| run(kit).map(drop)).map(drop).with_context(|| {
        let release = kit.rust.release();
        format!("bsan cannot be trusted with {release}. Update bsan, or use Rust {major}.{minor}")
    })
}

/// Returns the number of cases.
pub fn run(kit: &Kit) -> Result<usize> {
    progress("Testing", kit.rust.release());
    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("self_test.rs"), PROGRAM)?;
    let quoted = PROGRAM.split('"').skip(1).step_by(2);
    let cases: Vec<_> =
        quoted.filter(|text| text.starts_with("faulty-") || text.starts_with("correct-")).collect();
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        let mut rustc = Command::new(kit.tool(role::RUSTC));
        rustc.current_dir(&scratch).args(["self_test.rs", "--edition=2024", level]).read()?;
        for case in &cases {
            let mut program = Command::new(scratch.path().join("self_test"));
            // The journal of a run must not hear of these, nor find them by an ancestor's variables.
            program
                .env_clear()
                .env("BSAN_JOURNAL", "/dev/null")
                .env("BSAN_OPTIONS", "backtrace=off");
            let output = program.arg(case).output()?;
            let errors = String::from_utf8_lossy(&output.stderr);
            if case.starts_with("faulty-") {
                ensure!(errors.contains("Undefined Behavior"), "the case `{case}` got no report");
            } else {
                ensure!(output.status.success(), "the case `{case}` failed:\n{errors}");
            }
        }
    }
    Ok(cases.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stable_release_that_was_tried_is_spared() {
        assert!(is_tried("rustc 1.99.0") && is_tried("rustc 1.99.7"));
        for release in
            ["rustc 1.100.0", "rustc 2.0.0", "rustc 1.99.0-nightly", "rustc 1.99.0-beta.2", ""]
        {
            assert!(!is_tried(release), "{release}");
        }
    }
}
