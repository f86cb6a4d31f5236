//! Builds many programs into one executable, runs their cases and compares them with the model.

use std::collections::HashSet;
use std::mem::discriminant;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Output};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use bsan_tests::compile::{Compiler, Profile, run};
use bsan_tests::outcome::Outcome;
use bsan_tests::program::Fault;
use bsan_tests::tools::Tools;

use crate::interpret::{self, Verdict};
use crate::print::{self, C_FILE, RUST_FILE, Sources};
use crate::program::{INPUTS, Program};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    Usual,
    /// These runs use a stripped copy of the executable, whose reports cost a fifth of the time.
    Constant,
}

/// One program of a batch, on one input.
#[derive(Clone, Copy)]
pub struct Case {
    pub program: usize,
    pub input: usize,
    pub verdict: Verdict,
}

pub struct Disagreement {
    pub case: Case,
    pub profile: Profile,
    pub collection: Collection,
    expected: String,
    found: Outcome,
    pub stderr: String,
}

impl Disagreement {
    /// Whether both are false reports, or both misses of one kind of violation, and so on.
    pub fn is_like(&self, other: &Self) -> bool {
        discriminant(&self.found) == discriminant(&other.found)
            && self.case.verdict.violation() == other.case.verdict.violation()
    }
}

impl fmt::Display for Disagreement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { case, profile, collection, expected, found, .. } = self;
        let (input, profile) = (case.input, profile.name());
        write!(f, "input {input}, {profile}, {collection:?} collection: ")?;
        write!(f, "gives {found}, and should give {expected}")
    }
}

pub struct Batch {
    pub sources: Sources,
    pub cases: Vec<Case>,
}

impl Batch {
    /// Inputs that take a program along the same path make one case.
    pub fn new(programs: &[&Program]) -> Self {
        let mut cases = Vec::new();
        for (index, program) in programs.iter().enumerate() {
            let mut paths = HashSet::new();
            for input in 0..INPUTS {
                let run = interpret::run(program, input);
                if run.verdict != Verdict::Unspecified && paths.insert(run.path) {
                    cases.push(Case { program: index, input, verdict: run.verdict });
                }
            }
        }
        Self { sources: print::sources(programs), cases }
    }

    /// Leaves the sources and the executable in `directory`.
    pub fn check(
        &self,
        tools: &Tools,
        profile: Profile,
        collections: &[Collection],
        directory: &Path,
    ) -> Result<Vec<Disagreement>> {
        let executable = directory.join("programs");
        self.build(&Compiler { tools, profile, directory }, &executable)?;
        let mut disagreements = Vec::new();
        for &collection in collections {
            for (&case, output) in self.cases.iter().zip(self.run(&executable, collection)?) {
                let (found, stderr) = (Outcome::of(&output), String::from_utf8(output.stderr)?);
                if let Some(expected) = self.objection(case, &found, &stderr) {
                    disagreements.push(Disagreement {
                        case,
                        profile,
                        collection,
                        expected,
                        found,
                        stderr,
                    });
                }
            }
        }
        Ok(disagreements)
    }

    /// What should have happened, if it did not.
    fn objection(&self, case: Case, found: &Outcome, stderr: &str) -> Option<String> {
        match case.verdict {
            Verdict::Correct(sum) => (*found != Outcome::Clean
                || stderr != format!("@sum {sum}\n"))
            .then(|| format!("a clean run with the sum {sum}")),
            Verdict::Faulty(violation, label) => {
                let (file, line) = self.sources.lines[&(case.program, label)];
                let fault = Fault { file: file.to_owned(), line, message: String::new() };
                (!found.is_right_for(Some(&fault)))
                    .then(|| format!("a report at {file}:{line} ({})", violation.name()))
            }
            Verdict::Unspecified => unreachable!("such a run is no case"),
        }
    }

    fn build(&self, compiler: &Compiler, executable: &Path) -> Result<()> {
        fs::create_dir_all(compiler.directory)?;
        let rust = compiler.directory.join(RUST_FILE);
        fs::write(&rust, &self.sources.rust)?;
        let mut rustc = compiler.compiler_for(&rust, true);
        if let Some(source) = &self.sources.c {
            let (c, object) = (compiler.directory.join(C_FILE), executable.with_extension("o"));
            fs::write(&c, source)?;
            run(compiler.compiler_for(&c, true).args(["-w", "-c", "-o"]).arg(&object))?;
            rustc.arg(format!("-Clink-arg={}", object.display())).arg("-Clink-arg=-lc");
        }
        run(rustc.args(["-Ccodegen-units=1", "-o"]).arg(executable)).map(drop)
    }

    fn run(&self, executable: &Path, collection: Collection) -> Result<Vec<Output>> {
        let (mut command, options) = match collection {
            Collection::Usual => (Command::new(executable), "backtrace=off"),
            Collection::Constant => {
                let stripped = executable.with_extension("stripped");
                run(Command::new("strip")
                    .args(["--strip-debug", "-o"])
                    .arg(&stripped)
                    .arg(executable))?;
                (Command::new(stripped), "backtrace=off:collect_interval=1")
            }
        };
        command.args(self.cases.iter().map(|case| format!("{}:{}", case.program, case.input)));
        let output = command.env("BSAN_OPTIONS", options).output().context("cannot run a batch")?;
        let all = String::from_utf8_lossy(&output.stderr);
        let (mut outputs, mut stderr) = (Vec::new(), Vec::new());
        for line in all.split_inclusive('\n') {
            match line.strip_prefix("@status ") {
                Some(status) => outputs.push(Output {
                    status: ExitStatus::from_raw(status.trim_end().parse()?),
                    stdout: Vec::new(),
                    stderr: std::mem::take(&mut stderr),
                }),
                None => stderr.extend(line.bytes()),
            }
        }
        let is_complete = output.status.success() && outputs.len() == self.cases.len();
        let last_words = String::from_utf8_lossy(&stderr);
        ensure!(
            is_complete,
            "{} ended early ({}):\n{last_words}",
            executable.display(),
            output.status
        );
        Ok(outputs)
    }
}
