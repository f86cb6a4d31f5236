//! Tries a compiler on faulty and correct programs, since a new one may break what no probe can see.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::cache::Cache;
use super::kit::{Kit, role};
use super::rust::NEWEST_TRIED;
use crate::key;
use crate::process::{Run, progress};

const PROGRAM: &str = include_str!("../../probes/self_test.rs");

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
        rustc.env_remove(crate::fuzz_build::VARIABLE);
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
