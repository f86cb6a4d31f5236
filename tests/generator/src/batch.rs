//! Builds many programs into one executable, runs their cases and compares them with the model.

use std::collections::HashSet;
use std::fmt;
use std::mem::discriminant;

use anyhow::Result;
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::outcome::Outcome;
use bsan_tests::program::Fault;

use crate::executable::{C_FILE, Executable, Mode, RUST_FILE, Sources, UNCHECKED_FILE};
use crate::interpret::{self, Verdict};
use crate::print::{self, Lines};
use crate::program::{INPUTS, Program};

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
    pub mode: Mode,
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
        let Self { case, profile, mode, expected, found, .. } = self;
        let (input, profile) = (case.input, profile.name());
        write!(f, "input {input}, {profile}, {mode}: ")?;
        write!(f, "gives {found}, and should give {expected}")
    }
}

pub struct Batch {
    pub sources: Sources,
    lines: Lines,
    pub cases: Vec<Case>,
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Sources { rust, c, unchecked, .. } = &self.sources;
        let rust = rust.strip_suffix(print::SUPPORT);
        for (file, text) in
            [(RUST_FILE, rust), (C_FILE, c.as_deref()), (UNCHECKED_FILE, unchecked.as_deref())]
        {
            text.map_or(Ok(()), |text| writeln!(f, "// {file}\n{text}"))?;
        }
        self.cases
            .iter()
            .try_for_each(|&case| writeln!(f, "input {}: {}", case.input, self.expectation(case)))
    }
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
        let (sources, lines) = print::sources(programs);
        Self { sources, lines, cases }
    }

    pub fn check(&self, compiler: &Compiler, modes: &[Mode]) -> Result<Vec<Disagreement>> {
        let (executable, profile) = (Executable::build(compiler, &self.sources)?, compiler.profile);
        let runs: Vec<_> = self.cases.iter().map(|case| (case.program, case.input)).collect();
        let mut disagreements = Vec::new();
        for &mode in modes {
            for (&case, output) in self.cases.iter().zip(executable.run(&runs, mode)?) {
                let (found, stderr) = (Outcome::of(&output), String::from_utf8(output.stderr)?);
                if !self.agrees(case, &found, &stderr) {
                    disagreements.push(Disagreement {
                        case,
                        profile,
                        mode,
                        expected: self.expectation(case),
                        found,
                        stderr,
                    });
                }
            }
        }
        Ok(disagreements)
    }

    fn agrees(&self, case: Case, found: &Outcome, stderr: &str) -> bool {
        match case.verdict {
            Verdict::Correct(sum) => *found == Outcome::Clean && stderr == format!("@sum {sum}\n"),
            Verdict::Faulty(_, label) => {
                let (file, line) = self.lines[&(case.program, label)];
                found.is_right_for(Some(&Fault {
                    file: file.to_owned(),
                    line,
                    message: String::new(),
                }))
            }
            Verdict::Unspecified => unreachable!("such a run is no case"),
        }
    }

    fn expectation(&self, case: Case) -> String {
        match case.verdict {
            Verdict::Correct(sum) => format!("a clean run with the sum {sum}"),
            Verdict::Faulty(violation, label) => {
                let (file, line) = self.lines[&(case.program, label)];
                format!("a report at {file}:{line} ({})", violation.name())
            }
            Verdict::Unspecified => unreachable!("such a run is no case"),
        }
    }
}
