//! The suite of rustc's own `run-pass` programs, from Debian's source package.

mod select;
mod trial;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread;

use anyhow::{Context, Result, ensure};

use self::select::Program;
use self::trial::Trial;
use super::harness::Verdict;
use super::options::Options;
use super::results::{self, Results, Run};
use crate::debian::{Apt, Index};

const FOLDER: &str = "tests/ui";
const SHARED_MODULES: &str = "tests/auxiliary";
/// Results have one target, whose tests are the programs.
const TARGET: &str = "ui";
/// Results are saved, and progress is shown, after this many programs.
const STRIDE: usize = 50;

struct Progress<'a> {
    results: &'a mut Results,
    left: std::vec::IntoIter<&'a Program>,
    done: usize,
}

/// Runs the chosen programs that have no result yet.
pub fn complete(results: &mut Results, path: &Path, options: &Options) -> Result<()> {
    let suite = results.suite.clone();
    let sources = &fetch(&suite.version, &options.directory)?;
    let all = select::programs(sources)?;
    let is_skipped = |program: &Program| suite.skip.iter().any(|part| program.name.contains(part));
    let chosen = all.iter().enumerate().filter(|(index, program)| {
        options.shard.has(*index) && program.name.contains(&options.only) && !is_skipped(program)
    });
    let mut chosen: Vec<_> = chosen.map(|(_, program)| program).collect();
    ensure!(!chosen.is_empty(), "none of the {} programs is chosen", all.len());
    if options.again {
        // Forgotten at once, so that a later run without the flag resumes this one.
        for program in &chosen {
            verdicts(&mut results.plain).remove(&program.name);
            verdicts(&mut results.checked).remove(&program.name);
        }
        results::save(path, results)?;
    }
    chosen.retain(|program| !verdicts(&mut results.plain).contains_key(&program.name));
    let total = chosen.len();
    eprintln!("{}: running {total} of {} programs", suite.name, all.len());

    let logs = options.directory.join("logs").join(&suite.name);
    let checker = crate::setup_path("rustc")?;
    // The same compiler for both. This wrapper checks nothing without `--target`.
    let plain_rustc = checker.with_file_name("bsan-target-rustc");
    let trial = |rustc| Trial { rustc, sources, limit: options.limit };
    let progress = Mutex::new(Progress { results, left: chosen.into_iter(), done: 0 });
    let lock = || progress.lock().expect("a worker panicked");
    let work = || -> Result<()> {
        while let Some(program) = { lock().left.next() } {
            let (checked, errors) = trial(&checker).run(program)?;
            // Building each program twice would double the cost.
            let plain = match checked {
                Verdict::Passed => Verdict::Passed,
                _ => trial(&plain_rustc).run(program)?.0,
            };
            let counts = plain == Verdict::Passed;
            if counts && checked != Verdict::Passed {
                eprintln!("{}: {checked:?}", program.name);
                let log = logs.join(&program.name).with_extension("log");
                fs::create_dir_all(log.with_file_name(""))?;
                fs::write(log, errors)?;
            }
            let Progress { results, done, .. } = &mut *lock();
            verdicts(&mut results.plain).insert(program.name.clone(), plain);
            verdicts(&mut results.checked).extend(counts.then(|| (program.name.clone(), checked)));
            *done += 1;
            if done.is_multiple_of(STRIDE) || *done == total {
                results::save(path, results)?;
                eprintln!("{}: {done} of {total}", suite.name);
            }
        }
        Ok(())
    };
    thread::scope(|scope| {
        let workers: Vec<_> = (0..options.jobs).map(|_| scope.spawn(work)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("a worker panicked"))
    })
}

fn verdicts(run: &mut Option<Run>) -> &mut BTreeMap<String, Verdict> {
    let run = run.get_or_insert_with(|| Run { commit: crate::stats::commit(), ..Run::default() });
    run.verdicts.entry(TARGET.to_owned()).or_default()
}

/// Returns the folder of the programs. A copy that exists is kept.
fn fetch(debian_suite: &str, directory: &Path) -> Result<PathBuf> {
    let sources = directory.join("sources");
    let copy = sources.join(format!("rustc-{debian_suite}"));
    if !copy.exists() {
        eprintln!("Fetching the source of rustc from Debian {debian_suite}");
        fs::create_dir_all(&sources)?;
        let scratch = tempfile::tempdir_in(&sources)?;
        let partial = scratch.path().join("copy");
        fs::create_dir(&partial)?;
        let apt = Apt::new(debian_suite, Index::Sources, scratch.path())?;
        let archive = apt
            .unpack_source("rustc", &[FOLDER, SHARED_MODULES], &partial)
            .context("fetching rustc")?;
        eprintln!("Unpacked {FOLDER} from {archive}");
        fs::rename(partial, &copy)?;
    }
    Ok(copy.join(FOLDER))
}
