//! Running other programs.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::{fmt, io};

use anyhow::{Context, Result, ensure};

pub trait Run {
    /// Runs to completion, with all output on standard error.
    fn run(&mut self) -> Result<()>;
    /// Returns standard output. Standard error shows only in a failure's message.
    fn read(&mut self) -> Result<String>;
    /// Runs with this process's streams.
    fn wait(&mut self) -> Result<ExitStatus>;
    /// Replaces this process, and so returns only an error.
    fn replace_process(&mut self) -> Result<ExitCode>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let status = self.stdin(Stdio::null()).stdout(io::stderr()).wait()?;
        ensure!(status.success(), "{} failed ({status})", name(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let status = output.status;
        ensure!(status.success(), "{} failed ({status}):\n{}", name(self), complaint.trim_end());
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
    }

    fn wait(&mut self) -> Result<ExitStatus> {
        self.status().with_context(|| cannot_start(self))
    }

    fn replace_process(&mut self) -> Result<ExitCode> {
        Err(self.exec()).with_context(|| cannot_start(self))
    }
}

fn name(command: &Command) -> String {
    format!("`{}`", command.get_program().display())
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", name(command))
}

/// The exit code that passes a child's status on, as a shell would.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    if let Some(signal) = status.signal() {
        eprintln!("error: the compiler was killed ({status})");
        return ExitCode::from(128 + signal as u8);
    }
    ExitCode::from(status.code().unwrap_or(1) as u8)
}

/// Joins an option to a value that need not be Unicode.
pub fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut text = OsString::from(option);
    text.push(value);
    text
}

/// Prints a line of progress, aligned as cargo aligns its own.
pub fn progress(verb: &str, what: impl fmt::Display) {
    eprintln!("{verb:>12} {what}");
}
