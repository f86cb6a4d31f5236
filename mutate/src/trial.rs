//! One of the project's tests, run with a break or without.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;

use anyhow::Result;
use bsan_bench::process::{Finished, Limits, measure};
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::outcome::Outcome;
use bsan_tests::program::{Case, Program};
use bsan_tests::tools::Tools;
use serde::{Deserialize, Serialize};

/// The switch in `switch.rs` reads these.
const BREAK_VARIABLE: &str = "BSAN_BREAK";
const LOG_VARIABLE: &str = "BSAN_BREAK_LOG";
const SOUND_LIMITS: Limits = Limits { seconds: 1200, cpu_seconds: 300, mib: 4096 };

pub struct Trial {
    pub name: String,
    /// Changes whenever the test or what it tests does.
    pub key: u64,
    pub kind: Kind,
}

pub enum Kind {
    /// A unit or property test. A comparison with the model runs `percent` of its traces.
    Unit { executable: PathBuf, folder: PathBuf, test: String, percent: u32 },
    /// One case of a UI program that has been built.
    Case { executable: PathBuf, program: Rc<Program>, case: usize },
    /// A `.ll` file.
    Ir { path: PathBuf, plugin: PathBuf, llvm: PathBuf, scratch: PathBuf },
    /// Builds a UI program, and runs all of its cases.
    Program { program: Rc<Program>, tools: Rc<Tools>, folder: PathBuf },
}

/// How a test goes when nothing is broken.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub failure: Option<String>,
    pub cpu_seconds: f64,
    /// The breaks whose switches it passes through. No other can change it.
    pub reached: BTreeSet<String>,
    /// See [`Run::output`].
    output: String,
}

#[derive(Default)]
struct Run {
    failure: Option<String>,
    cpu_seconds: f64,
    /// What the UI suite compares with blessed files, without the digits: it masks line numbers.
    output: String,
}

impl Trial {
    pub fn baseline(&self, log: &Path) -> Result<Baseline> {
        fs::write(log, "")?;
        let Run { failure, cpu_seconds, output } =
            self.run(LOG_VARIABLE, &log.to_string_lossy(), SOUND_LIMITS)?;
        let reached = fs::read_to_string(log)?.lines().map(str::to_owned).collect();
        Ok(Baseline { failure, cpu_seconds, reached, output })
    }

    /// How the test fails with a break, if it does.
    pub fn failure_with(&self, name: &str, baseline: &Baseline) -> Result<Option<String>> {
        // CPU time, so that a busy machine does not pass for a hang.
        let cpu_seconds = (10.0 * baseline.cpu_seconds).max(20.0) as u64;
        let run = self.run(
            BREAK_VARIABLE,
            name,
            Limits { seconds: 15 * cpu_seconds, cpu_seconds, ..SOUND_LIMITS },
        )?;
        Ok(run
            .failure
            .or_else(|| (run.output != baseline.output).then(|| "another report".to_owned())))
    }

    fn run(&self, variable: &str, value: &str, limits: Limits) -> Result<Run> {
        let start = |mut command: Command| {
            command.env(variable, value);
            measure(command, limits)
        };
        match &self.kind {
            Kind::Unit { executable, folder, test, percent } => {
                let mut command = Command::new(executable);
                command
                    .args(["--exact", test])
                    .current_dir(folder)
                    .env("CARGO_MANIFEST_DIR", folder)
                    .env("MODEL_PERCENT", percent.to_string());
                // A failure need not be small, so shrinking gets a millisecond.
                command
                    .env("PROPTEST_MAX_SHRINK_TIME", "1")
                    .env("PROPTEST_DISABLE_FAILURE_PERSISTENCE", "1");
                Ok(start(command)?.into())
            }
            Kind::Case { executable, program, case } => {
                run_case(executable, program, &program.cases[*case], start)
            }
            Kind::Ir { path, plugin, llvm, scratch } => {
                let source = fs::read_to_string(path)?;
                let passes = source.lines().next().and_then(|line| line.split_once("; PASSES:"));
                let mut opt = Command::new(llvm.join("opt"));
                opt.arg("-load-pass-plugin")
                    .arg(plugin)
                    .args(passes.map(|(_, list)| format!("-passes={}", list.trim())));
                let settings = source.lines().filter_map(|line| line.strip_prefix("; ENV: "));
                opt.envs(settings.filter_map(|setting| setting.split_once('=')));
                opt.arg("-S").arg(path).arg("-o").arg(scratch);
                let mut check = Command::new(llvm.join("FileCheck"));
                check.arg(path).arg("--input-file").arg(scratch);
                let run = Run::from(start(opt)?);
                Ok(if run.failure.is_some() {
                    run
                } else {
                    Run { failure: start(check)?.failure, ..run }
                })
            }
            Kind::Program { program, tools, folder } => {
                let compiler = Compiler { tools, profile: Profile::Debug, directory: folder };
                // SAFETY: this program has other threads only while it measures a process.
                unsafe { std::env::set_var(variable, value) };
                let built = compiler.build(program);
                // SAFETY: likewise.
                unsafe { std::env::remove_var(variable) };
                let Ok(executable) = built else {
                    return Ok(Run {
                        failure: Some("it does not build".to_owned()),
                        ..Run::default()
                    });
                };
                let mut all = Run::default();
                for case in &program.cases {
                    let run = run_case(&executable, program, case, start)?;
                    all.failure = all
                        .failure
                        .or(run.failure.map(|failure| format!("{}: {failure}", case.name)));
                    all.output += &run.output;
                }
                Ok(all)
            }
        }
    }
}

impl From<Finished> for Run {
    fn from(finished: Finished) -> Self {
        Self {
            failure: finished.failure,
            cpu_seconds: finished.sample.cpu_seconds,
            output: String::new(),
        }
    }
}

fn run_case(
    executable: &Path,
    program: &Program,
    case: &Case,
    start: impl Fn(Command) -> Result<Finished>,
) -> Result<Run> {
    let mut command = Command::new(executable);
    command
        .arg(&case.name)
        .env("LD_LIBRARY_PATH", executable.with_file_name(""))
        .env("NO_COLOR", "1");
    command.env_remove("RUST_BACKTRACE").envs(program.environment.iter().cloned());
    let Finished { sample, status, stderr, .. } = start(command)?;
    let output = if program.unblessed {
        String::new()
    } else {
        stderr.replace(|c: char| c.is_ascii_digit() || c == ' ', "")
    };
    let outcome = Outcome::of(&Output { status, stdout: Vec::new(), stderr: stderr.into() });
    let failure = (!outcome.is_right_for(case.fault.as_ref())).then(|| outcome.to_string());
    Ok(Run { failure, cpu_seconds: sample.cpu_seconds, output })
}
