//! Holds the tests against the breaks that none has caught yet.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Result, ensure};
use bsan_tests::program::Program;
use bsan_tests::tools::Tools;

use crate::copy::Copy;
use crate::journal::{Journal, key};
use crate::list::{Break, Part};
use crate::patch::Patched;
use crate::suites::{self, UnitTests};
use crate::trial::{Baseline, Kind, Trial};

pub struct Campaign<'a> {
    pub breaks: Vec<&'a Break>,
    pub only_build: bool,
    pub folder: PathBuf,
    pub journal: Journal,
    /// By the break's name: the test that failed.
    pub caught: BTreeMap<&'a str, String>,
    pub reached: BTreeSet<&'a str>,
}

impl<'a> Campaign<'a> {
    pub fn break_runtime(&mut self, patched: &Patched) -> Result<()> {
        let is_runtime = |one: &Break| one.part != Part::Pass;
        if self.open(is_runtime).is_empty() {
            return Ok(());
        }
        eprintln!("Building the broken runtime and its tests");
        let copy = Copy::update(self.folder.join("runtime"), patched)?;
        let tools = copy.tools()?;
        let UnitTests { brief, long } = suites::unit_tests(&copy)?;
        // What caught a break before most likely does again.
        let earlier = self.earlier_catchers(is_runtime);
        self.hold(brief.iter().filter(|trial| earlier.contains(&trial.name)), is_runtime)?;
        self.hold(&brief, is_runtime)?;
        for program in self.programs(is_runtime)? {
            if !self.open(is_runtime).is_empty() {
                self.hold(
                    &suites::cases(program, &tools, &self.folder.join("programs"))?,
                    is_runtime,
                )?;
            }
        }
        self.hold(&long, is_runtime)
    }

    /// Each UI program must be built again for each break, so only those that it names are tried.
    pub fn break_pass(&mut self, patched: &Patched) -> Result<()> {
        let is_pass = |one: &Break| one.part == Part::Pass;
        if self.open(is_pass).is_empty() {
            return Ok(());
        }
        eprintln!("Building the broken pass");
        let copy = Copy::update(self.folder.join("pass"), patched)?;
        let plugin = copy.plugin()?;
        self.hold(&suites::ir_tests(&plugin, &self.folder)?, is_pass)?;
        let tools = Rc::new(copy.tools_with(&plugin)?);
        let code = key((Tools::get()?.rustc, fs::read(&plugin)?));
        let programs = self.programs(is_pass)?;
        let is_in =
            |part: &String, program: &Program| program.path.to_string_lossy().contains(part);
        for one in self.open(is_pass) {
            for part in &one.programs {
                let exists = programs.iter().any(|program| is_in(part, program));
                ensure!(
                    exists,
                    "{} says to try `{part}`, which is in no UI program's path",
                    one.name
                );
            }
        }
        for program in programs {
            let names_it =
                |one: &Break| is_pass(one) && one.programs.iter().any(|part| is_in(part, &program));
            let trial =
                suites::whole_program(program.clone(), &tools, code, &self.folder.join("rebuilt"))?;
            self.hold([&trial], names_it)?;
        }
        Ok(())
    }

    fn open(&self, applies: impl Fn(&Break) -> bool) -> Vec<&'a Break> {
        let breaks = self.breaks.iter().copied();
        breaks.filter(|one| applies(one) && !self.caught.contains_key(&*one.name)).collect()
    }

    fn earlier_catchers(&self, applies: impl Fn(&Break) -> bool) -> BTreeSet<String> {
        self.open(applies).iter().filter_map(|one| self.journal.get(key(&one.name))).collect()
    }

    /// Those that have caught one of the open breaks before come first.
    fn programs(&self, applies: impl Fn(&Break) -> bool) -> Result<Vec<Rc<Program>>> {
        let (mut programs, earlier) = (suites::programs()?, self.earlier_catchers(applies));
        programs.sort_by_key(|program| {
            !earlier.iter().any(|test| test.starts_with(&*program.path.to_string_lossy()))
        });
        Ok(programs)
    }

    /// Tries each open break on the tests that reach it, quickest first.
    fn hold<'t>(
        &mut self,
        trials: impl IntoIterator<Item = &'t Trial>,
        applies: impl Fn(&Break) -> bool,
    ) -> Result<()> {
        let open = self.open(|one| applies(one) && !self.only_build);
        let mut passing: Vec<(&Trial, Baseline)> = Vec::new();
        for trial in trials.into_iter().filter(|_| !open.is_empty()) {
            let log = self.folder.join("reached.log");
            let baseline = self.journal.remember(trial.key, || trial.baseline(&log))?;
            match &baseline.failure {
                Some(failure) => {
                    eprintln!("Leaving out {}, which fails unbroken: {failure}", trial.name)
                }
                None => passing.push((trial, baseline)),
            }
        }
        passing.sort_by(|(_, a), (_, b)| a.cpu_seconds.total_cmp(&b.cpu_seconds));

        for one in open {
            let earlier = self.journal.get::<String>(key(&one.name));
            let mut reaching: Vec<_> =
                passing.iter().filter(|(_, sound)| sound.reached.contains(&one.name)).collect();
            reaching.sort_by_key(|(trial, _)| Some(&trial.name) != earlier.as_ref());
            for (trial, baseline) in reaching {
                self.reached.insert(&one.name);
                let failure = self.journal.remember(key((trial.key, &one.name)), || {
                    let Some(failure) = trial.failure_with(&one.name, baseline)? else {
                        return Ok(None);
                    };
                    // A program that fails now and then proves nothing. Other tests have fixed seeds.
                    let is_unsteady = matches!(trial.kind, Kind::Case { .. })
                        && trial.failure_with("nothing", baseline)?.is_some();
                    Ok((!is_unsteady).then_some(failure))
                })?;
                if let Some(failure) = failure {
                    println!("caught     {}: {} ({failure})", one.name, trial.name);
                    self.journal.put(key(&one.name), &trial.name)?;
                    self.caught.insert(&one.name, trial.name.clone());
                    break;
                }
            }
        }
        Ok(())
    }
}
