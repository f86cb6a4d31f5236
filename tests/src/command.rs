//! Runs other programs.

use std::process::Command;

use anyhow::{Context, Result, ensure};

/// Runs a command that must succeed, and returns its standard output.
pub fn run(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("starting {command:?}"))?;
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed ({}):\n{stderr}", output.status);
    Ok(output.stdout)
}
