//! Checks many batches, counts what was checked, and shrinks the programs that disagree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::{fmt, fs, thread};

use anyhow::{Context, Result};
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::tools::Tools;

use crate::batch::{Batch, Disagreement};
use crate::executable::Mode;
use crate::features::Theme;
use crate::memory::Violation;
use crate::program::{Form, Program};
use crate::{grow, shrink};

const PROGRAMS_PER_BATCH: u64 = 60;
/// Reading debug information takes a report longer than building its program took, so only one batch
/// in this many runs with it.
const UNSTRIPPED_EVERY: u64 = 4;

pub struct Campaign {
    /// That of the first program. The others follow in order.
    pub seed: u64,
    /// Without one, each seed draws its own.
    pub theme: Option<Theme>,
    /// Programs are added until there are this many.
    pub cases: usize,
    pub profiles: Vec<Profile>,
    pub jobs: usize,
    /// How many failing programs to shrink.
    pub shrink: usize,
    /// Receives a folder for each of those.
    pub failures: PathBuf,
}

#[derive(Default)]
pub struct Summary {
    pub programs: u64,
    pub with_c: u64,
    pub with_unchecked: u64,
    /// Cases, by their violation or the lack of one.
    pub cases: BTreeMap<Option<Violation>, usize>,
    /// The first disagreement of each failing program, by seed.
    failures: BTreeMap<u64, Disagreement>,
}

impl Campaign {
    pub fn run(&self) -> Result<Summary> {
        let tools = Tools::get()?;
        let summary = Mutex::new(Summary::default());
        thread::scope(|scope| {
            let start = |_| scope.spawn(|| self.work(&tools, &summary));
            let workers: Vec<_> = (0..self.jobs).map(start).collect();
            workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
        })?;
        let summary = summary.into_inner()?;
        for (&seed, failure) in summary.failures.iter().take(self.shrink) {
            let directory = self.failures.join(seed.to_string());
            let shrunk = shrink_into(&tools, grow::program(seed, self.theme), failure, &directory)?;
            eprintln!("seed {seed}, shrunk in {}:\n  {shrunk}", directory.display());
        }
        Ok(summary)
    }

    /// The sources of the first program, without what all programs share, and its verdicts.
    pub fn show(&self) -> String {
        Batch::new(&[&grow::program(self.seed, self.theme)]).to_string()
    }

    fn work(&self, tools: &Tools, summary: &Mutex<Summary>) -> Result<()> {
        let lock = || summary.lock().expect("a worker panicked");
        // The lock is held while a batch is made, so that the seeds do not depend on the jobs.
        while let Some((first_seed, batch)) = { self.next_batch(&mut lock()) } {
            let directory = tempfile::tempdir()?;
            let is_stripped =
                !(first_seed - self.seed).is_multiple_of(UNSTRIPPED_EVERY * PROGRAMS_PER_BATCH);
            let modes = [
                Mode { collects_constantly: false, is_stripped },
                Mode { collects_constantly: true, is_stripped: true },
            ];
            for &profile in &self.profiles {
                let compiler = Compiler { tools, profile, directory: directory.path() };
                let checked = batch.check(&compiler, &modes);
                for failure in
                    checked.with_context(|| format!("in the batch from seed {first_seed}"))?
                {
                    let seed = first_seed + failure.case.program as u64;
                    lock().failures.entry(seed).or_insert_with(|| {
                        eprintln!("seed {seed}, {failure}");
                        failure
                    });
                }
            }
            eprintln!("checked the batch from seed {first_seed}: {} cases", batch.cases.len());
        }
        Ok(())
    }

    fn next_batch(&self, summary: &mut Summary) -> Option<(u64, Batch)> {
        let first_seed = self.seed + summary.programs;
        let mut programs = Vec::new();
        while summary.total() < self.cases && (programs.len() as u64) < PROGRAMS_PER_BATCH {
            let program = grow::program(self.seed + summary.programs, self.theme);
            let alone = Batch::new(&[&program]);
            summary.programs += 1;
            summary.with_c += u64::from(program.calls(Form::C));
            summary.with_unchecked += u64::from(program.calls(Form::Unchecked));
            for case in alone.cases {
                *summary.cases.entry(case.verdict.violation()).or_default() += 1;
            }
            programs.push(program);
        }
        let programs: Vec<_> = programs.iter().collect();
        (!programs.is_empty()).then(|| (first_seed, Batch::new(&programs)))
    }
}

/// Each round builds an executable with every cut alone, and another with more and more of those that
/// kept the failure. It keeps the smallest program that fails.
fn shrink_into(
    tools: &Tools,
    mut program: Program,
    failure: &Disagreement,
    directory: &Path,
) -> Result<String> {
    let failures_of = |programs: &[&Program]| -> Result<Vec<Disagreement>> {
        let compiler = Compiler { tools, profile: failure.profile, directory };
        let all = Batch::new(programs).check(&compiler, &[failure.mode])?;
        Ok(all.into_iter().filter(|other| other.is_like(failure)).collect())
    };
    let failing_among = |programs: &[Program]| -> Result<Vec<usize>> {
        let failures = failures_of(&programs.iter().collect::<Vec<_>>())?;
        let mut indices: Vec<_> = failures.iter().map(|failure| failure.case.program).collect();
        indices.dedup();
        Ok(indices)
    };
    loop {
        let cuts = shrink::cuts(&program);
        let alone: Vec<_> = cuts.iter().map(|&cut| shrink::apply(&program, cut)).collect();
        let mut harmless = failing_among(&alone)?;
        harmless.sort_by_key(|&index| shrink::size(&alone[index]));
        let Some(&best) = harmless.first() else { break };
        let mut together = vec![alone[best].clone()];
        for &index in &harmless[1..] {
            let last = &together[together.len() - 1];
            let next = shrink::apply(last, cuts[index]);
            if shrink::size(&next) < shrink::size(last) {
                together.push(next);
            }
        }
        let smallest = if together.len() > 1 { failing_among(&together)?.pop() } else { None };
        program = together.swap_remove(smallest.unwrap_or(0));
    }
    fs::remove_dir_all(directory)?;
    let Some(last) = failures_of(&[&program])?.into_iter().next() else {
        return Ok("it fails only beside the other programs of its batch".into());
    };
    fs::write(directory.join("outcome.txt"), format!("{last}\n\n{}", last.stderr))?;
    Ok(last.to_string())
}

impl Summary {
    pub fn total(&self) -> usize {
        self.cases.values().sum()
    }

    pub fn failing_seeds(&self) -> Vec<u64> {
        self.failures.keys().copied().collect()
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (violation, count) in &self.cases {
            writeln!(f, "{count:>8}  {}", violation.map_or("Correct".into(), Violation::name))?;
        }
        let Self { programs, with_c, with_unchecked, failures, .. } = self;
        let (cases, failures) = (self.total(), failures.len());
        write!(
            f,
            "{cases} cases of {programs} programs ({with_c} with checked C, {with_unchecked} with \
             unchecked); {failures} programs disagree"
        )
    }
}
