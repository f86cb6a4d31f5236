//! The file that a run leaves. Every later release must read it, so a new version reads the old.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::process::Sample;

pub const VERSION: u32 = 2;
/// The usual size of a program, and the smaller one of shapes and statements, in percent.
pub const WHOLE: u32 = 100;
pub const TENTH: u32 = 10;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Results {
    pub version: u32,
    /// RFC 3339, in UTC.
    pub date: String,
    /// Ends in `-dirty` if tracked files had changed.
    pub commit: String,
    pub machine: Machine,
    /// The version of each compiler and checker.
    pub tools: BTreeMap<String, String>,
    pub runs: Vec<Run>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Machine {
    pub architecture: String,
    pub processor: String,
    pub cores: usize,
    /// The average over the minute before the run. Near zero on a quiet machine.
    pub load: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    Plain,
    Nop,
    Full,
    NoLazyTrees,
    NoCollector,
    NoSimplify,
    Asan,
    Valgrind,
    Miri,
}

impl Mode {
    pub const ALL: [Self; 9] = [
        Self::Plain,
        Self::Nop,
        Self::Full,
        Self::NoLazyTrees,
        Self::NoCollector,
        Self::NoSimplify,
        Self::Asan,
        Self::Valgrind,
        Self::Miri,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Group {
    Workloads,
    Shapes,
    Threads,
    Crates,
    Applications,
    /// From an empty target folder, with the crates fetched and bsan set up.
    CleanBuilds,
    /// One call of rustc in a clean build.
    SingleCrates,
    TestAdded,
    LineChanged,
    Statements,
}

impl Group {
    pub const ALL: [Self; 10] = [
        Self::Workloads,
        Self::Applications,
        Self::Shapes,
        Self::Threads,
        Self::Crates,
        Self::CleanBuilds,
        Self::SingleCrates,
        Self::TestAdded,
        Self::LineChanged,
        Self::Statements,
    ];

    /// Whether its figures are those of building, and not of running.
    pub fn is_of_builds(self) -> bool {
        use Group::{CleanBuilds, LineChanged, SingleCrates, Statements, TestAdded};
        matches!(self, CleanBuilds | SingleCrates | TestAdded | LineChanged | Statements)
    }

    /// The time that it is judged by. A build's wall time depends on the number of cores.
    pub fn time(self) -> Quantity {
        if self.is_of_builds() { CPU } else { WALL }
    }

    /// The quantities that are shown, with their names and units. The first is [`Self::time`].
    pub fn quantities(self) -> Vec<(&'static str, Quantity, Unit)> {
        if self.is_of_builds() {
            return vec![("CPU time", CPU, ("s", 1.0)), ("wall time", WALL, ("s", 1.0))];
        }
        let ms = ("ms", 1e3);
        vec![("wall time", WALL, ms), ("CPU time", CPU, ms), ("peak memory", MEMORY, ("MiB", 1.0))]
    }

    /// Whether its programs are also measured at a tenth of their size.
    pub fn has_growth(self) -> bool {
        matches!(self, Self::Shapes | Self::Statements)
    }
}

/// Users type and read the names that the file holds.
impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// Version 1 kept its clean builds apart from the runs, and without their memory.
#[derive(Deserialize)]
struct FirstVersion {
    builds: Vec<FirstBuild>,
}

#[derive(Deserialize)]
struct FirstBuild {
    package: String,
    mode: Mode,
    wall_seconds: f64,
    cpu_seconds: f64,
}

impl From<FirstBuild> for Run {
    fn from(FirstBuild { package, mode, wall_seconds, cpu_seconds }: FirstBuild) -> Self {
        let outcome = Outcome::Measured(Sample { wall_seconds, cpu_seconds, peak_mib: 0.0 }.into());
        Self { group: Group::CleanBuilds, program: package, mode, percent: WHOLE, outcome }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub group: Group,
    pub program: String,
    pub mode: Mode,
    pub percent: u32,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Measured(Cost),
    /// Why there is no figure, in a few words.
    Failed(String),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Cost {
    pub repeats: usize,
    pub wall_seconds: Spread,
    pub cpu_seconds: Spread,
    pub peak_mib: Spread,
}

impl Cost {
    /// There must be a sample.
    pub fn of(samples: &[Sample]) -> Self {
        let spread = |quantity: fn(&Sample) -> f64| Spread::of(samples.iter().map(quantity));
        Self {
            repeats: samples.len(),
            wall_seconds: spread(|sample| sample.wall_seconds),
            cpu_seconds: spread(|sample| sample.cpu_seconds),
            peak_mib: spread(|sample| sample.peak_mib),
        }
    }
}

impl From<Sample> for Cost {
    fn from(sample: Sample) -> Self {
        Self::of(&[sample])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spread {
    pub least: f64,
    pub median: f64,
    pub most: f64,
}

impl Spread {
    /// There must be a sample.
    pub fn of(samples: impl Iterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = samples.collect();
        sorted.sort_by(f64::total_cmp);
        let last = sorted.len() - 1;
        let median = sorted[last / 2].midpoint(sorted[sorted.len() / 2]);
        Self { least: sorted[0], median, most: sorted[last] }
    }
}

impl Run {
    pub fn cost(&self) -> Option<&Cost> {
        match &self.outcome {
            Outcome::Measured(cost) => Some(cost),
            Outcome::Failed(_) => None,
        }
    }
}

/// Picks one quantity of a cost.
pub type Quantity = fn(&Cost) -> Spread;
/// A name, and how many of it make one of the file's.
pub type Unit = (&'static str, f64);
pub const WALL: Quantity = |cost| cost.wall_seconds;
pub const CPU: Quantity = |cost| cost.cpu_seconds;
pub const MEMORY: Quantity = |cost| cost.peak_mib;

impl Results {
    pub fn read(path: &Path) -> Result<Self> {
        let read = || Self::parse(&fs::read_to_string(path)?);
        read().with_context(|| format!("cannot read the results in {}", path.display()))
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let Header { version } = serde_json::from_str(text)?;
        ensure!(version <= VERSION, "they have version {version}, from a later release of bsan");
        let mut results: Self = serde_json::from_str(text)?;
        if version < 2 {
            let FirstVersion { builds } = serde_json::from_str(text)?;
            results.runs.extend(builds.into_iter().map(Run::from));
        }
        Ok(results)
    }

    /// The whole-sized runs of a group in one mode.
    pub fn runs_of(&self, group: Group, mode: Mode) -> impl Iterator<Item = &Run> {
        self.runs
            .iter()
            .filter(move |run| (run.group, run.mode, run.percent) == (group, mode, WHOLE))
    }

    /// The modes in which anything of a group was run.
    pub fn modes_of(&self, group: Group) -> Vec<Mode> {
        Mode::ALL.into_iter().filter(|&mode| self.runs_of(group, mode).next().is_some()).collect()
    }

    /// The same program in another mode or at another size.
    pub fn beside(&self, run: &Run, mode: Mode, percent: u32) -> Option<&Run> {
        let wanted = (run.group, &run.program, mode, percent);
        self.runs.iter().find(|run| (run.group, &run.program, run.mode, run.percent) == wanted)
    }

    /// A quantity, as multiples of the plain build's median.
    pub fn ratio(&self, run: &Run, quantity: Quantity) -> Option<Spread> {
        let plain = quantity(self.beside(run, Mode::Plain, run.percent)?.cost()?).median;
        let Spread { least, median, most } = quantity(run.cost()?);
        let ratio = Spread { least: least / plain, median: median / plain, most: most / plain };
        (plain > 0.0).then_some(ratio)
    }

    /// The geometric mean of a group's ratios. A failed run leaves none, since the rest would flatter.
    pub fn mean_ratio(&self, group: Group, mode: Mode, quantity: Quantity) -> Option<f64> {
        let logarithm = |run| Some(self.ratio(run, quantity)?.median.ln());
        let logarithms: Vec<_> = self.runs_of(group, mode).map(logarithm).collect::<Option<_>>()?;
        let count = logarithms.len() as f64;
        (count > 0.0).then(|| (logarithms.iter().sum::<f64>() / count).exp())
    }

    /// How many times as long ten times the work takes.
    pub fn growth(&self, run: &Run) -> Option<f64> {
        let (tenth, time) = (self.beside(run, run.mode, TENTH)?.cost()?, run.group.time());
        Some(time(run.cost()?).median / time(tenth).median)
    }
}

/// About three digits, which is more than any timing here is good for.
pub fn figure(value: f64) -> String {
    let decimals = [10.0, 100.0].iter().filter(|&&bound| value < bound).count();
    format!("{value:.decimals$}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_median_of_an_even_number_of_samples_lies_between_two() {
        let spread = |samples: &[f64]| Spread::of(samples.iter().copied());
        assert_eq!(spread(&[9.0, 1.0, 2.0]), Spread { least: 1.0, median: 2.0, most: 9.0 });
        assert_eq!(spread(&[9.0, 1.0, 2.0, 4.0]).median, 3.0);
    }

    /// Never edit this text: it stands for the files that users have kept.
    const FIRST_VERSION: &str = r#"{"version": 1, "date": "2026-01-01T00:00:00Z", "commit": "abc",
        "machine": {"architecture": "x86_64", "processor": "p", "cores": 2, "load": 0.0},
        "tools": {"rustc": "1"},
        "builds": [{"package": "workloads", "mode": "plain", "wall_seconds": 1, "cpu_seconds": 2}],
        "runs": [
          {"group": "shapes", "program": "a", "mode": "no-collector", "percent": 10, "failed": "why"},
          {"group": "crates", "program": "b", "mode": "full", "percent": 100, "measured": {"repeats": 1,
            "wall_seconds": {"least": 1, "median": 2, "most": 3},
            "cpu_seconds": {"least": 1, "median": 1, "most": 1},
            "peak_mib": {"least": 1, "median": 1, "most": 1}}}]}"#;

    #[test]
    fn the_first_version_opens_as_editors_save_it() {
        let results = Results::parse(&format!("\u{feff}{}", FIRST_VERSION.replace('\n', "\r\n")));
        let runs = results.unwrap().runs;
        assert!(runs[0].cost().is_none());
        assert_eq!(runs[1].cost().unwrap().wall_seconds.median, 2.0);
    }

    #[test]
    fn the_builds_of_the_first_version_become_runs() {
        let results = Results::parse(FIRST_VERSION).unwrap();
        let build = results.runs_of(Group::CleanBuilds, Mode::Plain).next().unwrap();
        let cost = build.cost().unwrap();
        assert_eq!((&*build.program, WALL(cost).median, CPU(cost).median), ("workloads", 1.0, 2.0));
    }

    #[test]
    fn a_later_version_is_refused_by_name() {
        let error = Results::parse(r#"{"version": 3, "runs": "changed"}"#).unwrap_err();
        assert!(error.to_string().contains("version 3"), "{error}");
    }
}
