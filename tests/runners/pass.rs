//! Runs the pass over each file in `llvm-pass/tests`, and holds the result against its `CHECK`s.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use bsan_tests::command::run;
use bsan_tests::{repository, tools};
use libtest_mimic::{Arguments, Trial};
use walkdir::WalkDir;

static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| tools::setup("plugin").unwrap().into());
static LLVM: LazyLock<PathBuf> = LazyLock::new(|| tools::setup("llvm-bin").unwrap().into());

fn main() -> Result<ExitCode> {
    let mut trials = Vec::new();
    for entry in WalkDir::new(repository().join("llvm-pass/tests")).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            let name = path.strip_prefix(repository())?.display().to_string();
            trials.push(Trial::test(name, move || Ok(check(&path).map_err(|e| format!("{e:#}"))?)));
        }
    }
    Ok(libtest_mimic::run(&Arguments::from_args(), trials).exit_code())
}

fn check(path: &Path) -> Result<()> {
    let source = fs::read_to_string(path)?;
    let passes = source.lines().next().and_then(|line| line.split_once("; PASSES:"));
    let (_, passes) = passes.context("the first line must be `; PASSES: <pipeline>`")?;
    let mut opt = Command::new(LLVM.join("opt"));
    opt.arg("-load-pass-plugin").arg(&*PLUGIN).arg(format!("-passes={}", passes.trim()));
    let settings = source.lines().filter_map(|line| line.strip_prefix("; ENV: ")?.split_once('='));
    opt.envs(settings);
    let transformed = run(opt.arg("-S").arg(path))?;

    let mut file_check = Command::new(LLVM.join("FileCheck"));
    let mut child = file_check.arg(path).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let written = child.stdin.take().expect("it was piped").write_all(&transformed);
    let output = child.wait_with_output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(written?)
}
