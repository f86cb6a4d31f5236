//! Builds the chosen programs, and then runs each in all of its modes by turns.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::build::{Builder, Built, Target, built_as};
use crate::build_times::{self, Subject};
use crate::machine;
use crate::process::{Limits, Sample, measure};
use crate::results::{Cost, Group, Mode, Outcome, Results, Run, TENTH, WHOLE};

/// A run is not repeated once it has taken this long in all. Long runs vary least.
const ENOUGH_SECONDS: f64 = 2.0;

pub struct Package {
    pub target: Target,
    /// Whether its builds start from nothing, and are timed.
    pub times_builds: bool,
    pub programs: Vec<Program>,
}

pub struct Program {
    pub group: Group,
    pub name: String,
    pub arguments: Vec<String>,
    /// Begins with [`Mode::Plain`].
    pub modes: Vec<Mode>,
}

pub struct Campaign<'a> {
    pub root: &'a Path,
    /// `cargo-bsan`.
    pub driver: &'a Path,
    pub packages: Vec<Package>,
    pub subjects: Vec<Subject>,
    pub repeats: usize,
    pub limits: Limits,
}

/// Whether the tool of a mode that is not bsan's own can be started.
pub fn is_installed(mode: Mode) -> bool {
    let builder = Builder { driver: Path::new(""), scratch: Path::new("") };
    !matches!(mode, Mode::Valgrind | Mode::Miri) || builder.set_up(mode).is_ok()
}

/// One program, in one mode, at one size.
struct Cell {
    mode: Mode,
    percent: u32,
    samples: Vec<Sample>,
    failure: Option<String>,
}

type Builds = BTreeMap<Mode, Option<Built>>;

impl Campaign<'_> {
    /// With no repeats, it only builds.
    pub fn run(&self) -> Result<Results> {
        let mut results = machine::describe(self.root)?;
        let builder = Builder { driver: self.driver, scratch: &self.root.join("target/bench") };
        for mode in Mode::ALL {
            if self.packages.iter().any(|package| package.modes().any(|used| used == mode))
                || self.subjects.iter().any(|subject| subject.modes.contains(&mode))
            {
                let version = builder.set_up(mode).with_context(|| format!("cannot use {mode}"))?;
                results.tools.insert(mode.to_string(), version);
            }
        }
        for package in &self.packages {
            let builds = package.build(&builder);
            if package.times_builds {
                results.runs.extend(build_times::of_clean_builds(&package.target.name, &builds));
            }
            for program in package.programs.iter().filter(|_| self.repeats > 0) {
                eprintln!("Running {}", program.name);
                let cells = self.measure(&builder, package, program, &builds)?;
                results.runs.extend(cells.into_iter().map(|cell| cell.into_run(program)));
            }
        }
        for subject in &self.subjects {
            results.runs.extend(subject.measure(&builder)?);
        }
        Ok(results)
    }

    fn measure(
        &self,
        builder: &Builder,
        package: &Package,
        program: &Program,
        builds: &Builds,
    ) -> Result<Vec<Cell>> {
        let sizes: &[u32] = if program.group == Group::Shapes { &[TENTH, WHOLE] } else { &[WHOLE] };
        let mut cells = Vec::new();
        for &percent in sizes {
            let cell = |&mode| Cell { mode, percent, samples: Vec::new(), failure: None };
            cells.extend(program.modes.iter().map(cell));
        }
        let mut answers = BTreeMap::new();
        // Taking turns spreads any drift in the machine's speed over all the modes.
        for _ in 0..self.repeats {
            for cell in cells.iter_mut().filter(|cell| cell.wants_more()) {
                let Some(built) = &builds[&built_as(cell.mode)] else {
                    cell.failure = Some("did not build".to_owned());
                    continue;
                };
                let (mut total, mut answer) = (Sample::default(), Vec::new());
                for mut command in builder.commands(&package.target, cell.mode, built) {
                    command.args(&program.arguments);
                    command
                        .args((program.group != Group::Crates).then(|| cell.percent.to_string()));
                    let finished = measure(command, self.limits)?;
                    if let Some(failure) = finished.failure {
                        eprintln!(
                            "{} in {}: {failure}\n{}",
                            program.name, cell.mode, finished.stderr
                        );
                        cell.failure = Some(failure);
                        break;
                    }
                    total = total.then(finished.sample);
                    answer.extend(answer_in(&finished.stdout, program.group));
                }
                // Suites leave their slow tests out under Miri.
                let is_comparable = (program.group, cell.mode) != (Group::Crates, Mode::Miri);
                if cell.failure.is_none() && is_comparable {
                    let expected = answers.entry(cell.percent).or_insert_with(|| answer.clone());
                    cell.failure = (*expected != answer).then(|| "another result".to_owned());
                }
                cell.samples.push(total);
            }
        }
        Ok(cells)
    }
}

/// What every mode must agree on: a program's checksum, or a suite's counts of tests.
fn answer_in(stdout: &str, group: Group) -> Vec<String> {
    let lines = stdout.lines().filter_map(|line| match group {
        Group::Crates => Some(line.strip_prefix("test result: ")?.split_once("; finished in")?.0),
        _ => Some(line),
    });
    lines.map(str::to_owned).collect()
}

impl Package {
    fn modes(&self) -> impl Iterator<Item = Mode> {
        self.programs.iter().flat_map(|program| program.modes.iter().copied())
    }

    fn build(&self, builder: &Builder) -> Builds {
        let mut builds = Builds::new();
        for mode in self.modes().map(built_as) {
            builds
                .entry(mode)
                .or_insert_with(|| builder.build(&self.target, mode, self.times_builds));
        }
        builds
    }
}

impl Cell {
    fn wants_more(&self) -> bool {
        let spent: f64 = self.samples.iter().map(|sample| sample.wall_seconds).sum();
        self.failure.is_none() && spent < ENOUGH_SECONDS
    }

    fn into_run(self, program: &Program) -> Run {
        let outcome = match self.failure {
            Some(failure) => Outcome::Failed(failure),
            None => Outcome::Measured(Cost::of(&self.samples)),
        };
        let Self { mode, percent, .. } = self;
        Run { group: program.group, program: program.name.clone(), mode, percent, outcome }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_suite_answers_with_its_counts_and_not_its_time() {
        let stdout =
            "running 2 tests\n..\ntest result: ok. 2 passed; 0 failed; finished in 0.31s\n";
        assert_eq!(answer_in(stdout, Group::Crates), ["ok. 2 passed; 0 failed"]);
    }
}
