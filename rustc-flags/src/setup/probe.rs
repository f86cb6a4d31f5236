//! Finds out whether a Rust compiler shows what the pass needs, from the code of a small program.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bsan_abi::{RetagInfo, intercept, rustc};
use serde::{Deserialize, Serialize};

use crate::process::Run;
use crate::{TARGET, key};

/// The major versions of LLVM that the plugin is written for.
pub const LLVM_MAJORS: [u32; 2] = [22, 23];

const PROGRAM: &str = include_str!("../../probes/names.rs");

/// Each function takes one reference, which it must retag with this size and these flags.
const ARGUMENTS: [(&str, u64, u64); 4] = [
    ("probe_unique", 2, RetagInfo::MUTABLE | RetagInfo::FREEZE),
    ("probe_shared", 4, RetagInfo::FREEZE),
    ("probe_box", 8, RetagInfo::MUTABLE | RetagInfo::FREEZE | RetagInfo::BOX),
    ("probe_cells", 16, 0),
];
/// The offset and length of the cell in `probe_cells`'s argument, as LLVM prints their bytes.
const CELL_RANGE: &str = r#"c"\08\00\00\00\00\00\00\00\04\00\00\00\00\00\00\00""#;

#[derive(Clone, Serialize, Deserialize)]
pub struct Probed {
    /// The output of `rustc -vV`.
    pub version: String,
    pub llvm_major: u32,
    /// Those of [`rustc::HELPFUL`] that it no longer uses.
    pub missing_names: Vec<String>,
}

/// Changes whenever a compiler must be probed again.
pub fn key() -> String {
    key::of(&(PROGRAM, include_str!("probe.rs"), rustc::REQUIRED, rustc::HELPFUL))
}

/// Says why a compiler does not suit the plugin, if it does not.
pub fn run(compiler: impl Fn() -> Command) -> Result<Probed> {
    let version = compiler().arg("-vV").read()?;
    let field = |name| version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("none");
    let (host, llvm) = (field("host: "), field("LLVM version: "));
    ensure!(host == TARGET, "it runs on {host}, and bsan checks only {TARGET}");
    let llvm_major = llvm.split('.').next().and_then(|major| major.parse().ok());
    let [older, newer] = LLVM_MAJORS;
    let llvm_major = llvm_major
        .filter(|major| LLVM_MAJORS.contains(major))
        .with_context(|| format!("it uses LLVM {llvm}, not {older} or {newer}"))?;

    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("probe.rs"), PROGRAM)?;
    let mut rustc = compiler();
    rustc.current_dir(&scratch).args(["probe.rs", "--edition=2024", "--crate-type=lib"]);
    // The plugin is not built yet.
    let flags = crate::flags::RUSTC.iter().filter(|flag| !flag.starts_with("-Cpasses="));
    let code = rustc.arg("--emit=llvm-ir=-").args(flags).read().context("it cannot emit retags")?;
    check_retags(&code)?;
    let allocators = intercept::ALLOCATORS.iter().map(|(name, _)| *name);
    for name in
        allocators.filter(|name| name.starts_with("__rust_")).chain(rustc::REQUIRED.iter().copied())
    {
        ensure!(
            code.contains(name),
            "its code no longer has the name `{name}`, which bsan relies on"
        );
    }
    let missing = rustc::HELPFUL.iter().filter(|name| !code.contains(**name));
    let missing_names = missing.map(|name| name.to_string()).collect();
    Ok(Probed { version, llvm_major, missing_names })
}

fn check_retags(code: &str) -> Result<()> {
    let declaration = format!("declare ptr @{}(ptr, i64, i8, ptr, ptr)", rustc::RETAG_IN_REGISTER);
    ensure!(
        code.contains(&declaration),
        "its retags are not of the form that Rust 1.99 introduced"
    );
    for (function, size, flags) in ARGUMENTS {
        let body = code.split_once(&format!(" @{function}(")).map_or("", |(_, rest)| rest);
        let mut lines = body.lines().take_while(|line| *line != "}");
        let names = [rustc::RETAG_IN_REGISTER, rustc::RETAG_IN_MEMORY];
        let retag = lines.find(|line| names.iter().any(|it| line.contains(it))).unwrap_or_default();
        let arguments = format!(", i64 {size}, i8 {}, ptr ", flags | RetagInfo::PROTECTED);
        let (_, rest) = retag.split_once(&arguments).with_context(|| {
            format!("it does not protect the argument of `{function}` as Rust 1.99 does")
        })?;
        let ranges = format!("{} = ", rest.split(',').next().unwrap_or_default());
        let has_cell = |line: &str| line.starts_with(&ranges) && line.contains(CELL_RANGE);
        ensure!(
            flags & RetagInfo::FREEZE != 0 || code.lines().any(has_cell),
            "its retags do not say where a value's cells are, as Rust 1.99's do"
        );
    }
    Ok(())
}
