//! Builds and runs one program.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::select::Program;
use crate::ecosystem::harness::{Verdict, report_in};

/// A program that only waits is stopped after this many times its limit, by the clock.
const PATIENCE: u32 = 3;
const LEAST_SECONDS_TO_BUILD: u64 = 30;
/// The exit code of `timeout` when the time is up.
const TIMED_OUT: i32 = 124;

pub struct Trial<'a> {
    pub rustc: &'a Path,
    /// The folder that the programs' names start from.
    pub sources: &'a Path,
    /// The CPU time that a run may take.
    pub limit: Duration,
}

impl Trial<'_> {
    /// Also returns the standard error of the step that decided.
    pub fn run(&self, program: &Program) -> Result<(Verdict, String)> {
        let scratch = tempfile::tempdir()?;
        let (executable, errors) = (scratch.path().join("program"), scratch.path().join("stderr"));
        let mut rustc = Command::new(self.rustc);
        rustc.current_dir(self.sources).env("RUSTC_BOOTSTRAP", "1").arg(&program.name);
        rustc.args(["--cap-lints=allow", "--edition", &program.edition, "-o"]).arg(&executable);
        // Copying debug information is a fifth of the cost, and a report keeps its lines without it.
        let seconds = self.limit.as_secs().max(LEAST_SECONDS_TO_BUILD);
        // SAFETY: `setrlimit` may be called between `fork` and `exec`.
        unsafe { rustc.pre_exec(move || limit_resources(seconds)) };
        let built =
            rustc.arg("-Clink-arg=-Wl,--strip-debug").output().context("cannot start rustc")?;
        if !built.status.success() {
            // A wrapper passes its compiler's signal on as a shell would.
            let is_over = built.status.code() == Some(128 + libc::SIGXCPU);
            let verdict = if is_over { Verdict::OverLimit } else { Verdict::NotBuilt };
            return Ok((verdict, String::from_utf8_lossy(&built.stderr).into_owned()));
        }

        // `timeout` gives the program a process group, which it stops as a whole.
        let mut command = Command::new("timeout");
        command.arg("--kill-after=5s").arg((self.limit * PATIENCE).as_secs().to_string());
        command.arg(&executable).current_dir(&scratch).env("RUST_TEST_TMPDIR", scratch.path());
        command.env("NO_COLOR", "1").env_remove("RUST_BACKTRACE");
        // A pipe would stay open for as long as any child that the program leaves behind.
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(&errors)?);
        let seconds = self.limit.as_secs();
        // SAFETY: the closure only makes system calls.
        unsafe { command.pre_exec(move || limit_resources(seconds)) };
        let status = command.status().context("cannot start timeout")?;
        let errors = String::from_utf8_lossy(&fs::read(errors)?).into_owned();
        let verdict = report_in(&errors).unwrap_or(match (status.code(), status.signal()) {
            (Some(0), _) => Verdict::Passed,
            (Some(TIMED_OUT), _) => Verdict::Hung,
            (Some(_), _) => Verdict::Failed,
            (_, Some(libc::SIGXCPU)) => Verdict::OverLimit,
            _ => Verdict::Crashed(status.to_string()),
        });
        Ok((verdict, errors))
    }
}

fn limit_resources(cpu_seconds: u64) -> std::io::Result<()> {
    let limits = [(libc::RLIMIT_CPU, cpu_seconds, cpu_seconds + 1), (libc::RLIMIT_CORE, 0, 0)];
    for (resource, rlim_cur, rlim_max) in limits {
        // SAFETY: the struct outlives the call. If it fails, a lower limit is in force already.
        unsafe { libc::setrlimit(resource, &libc::rlimit { rlim_cur, rlim_max }) };
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_ending_has_its_verdict() {
        let sources = tempfile::tempdir().unwrap();
        let verdict_within = |seconds, body: &str| {
            let limit = Duration::from_secs(seconds);
            let trial = Trial { rustc: Path::new("rustc"), sources: sources.path(), limit };
            fs::write(sources.path().join("a.rs"), format!("fn main() {{ {body} }}")).unwrap();
            trial.run(&Program { name: "a.rs".into(), edition: "2021".into() }).unwrap().0
        };
        let verdict = |body| verdict_within(600, body);
        assert_eq!(verdict(""), Verdict::Passed);
        assert_eq!(verdict("missing()"), Verdict::NotBuilt);
        assert_eq!(verdict("panic!()"), Verdict::Failed);
        assert!(matches!(verdict("std::process::abort()"), Verdict::Crashed(_)));
        assert_eq!(verdict_within(1, "loop { std::thread::park() }"), Verdict::Hung);
        // As from a child, whose parent goes on to succeed.
        let report = r#"eprintln!("error: Undefined Behavior: bad\n --> a.rs:1:2")"#;
        assert_eq!(verdict(report), Verdict::Reported("bad, at a.rs:1:2".into()));
    }
}
