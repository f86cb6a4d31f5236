//! The tests that a break must get past, in stages from the cheapest to build to the dearest.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;

use anyhow::Result;
use bsan_tests::command::run;
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::program::{self, Program, SUITE};
use bsan_tests::repository;
use bsan_tests::tools::{self, Tools};
use walkdir::WalkDir;

use crate::copy::Copy;
use crate::journal::key;
use crate::trial::{Kind, Trial};

/// Most breaks that a comparison with the model catches at all, it catches in this share of its traces.
const BRIEF_PERCENT: u32 = 5;

#[derive(Default)]
pub struct UnitTests {
    /// The comparisons with the model are cut short here.
    pub brief: Vec<Trial>,
    /// Those comparisons in full.
    pub long: Vec<Trial>,
}

pub fn unit_tests(copy: &Copy) -> Result<UnitTests> {
    let mut tests = UnitTests::default();
    for (target, executable, folder) in copy.test_executables()? {
        let code = key(fs::read(&executable)?);
        let list =
            String::from_utf8(run(Command::new(&executable).args(["--list", "--format=terse"]))?)?;
        for test in list.lines().filter_map(|line| line.strip_suffix(": test")) {
            let trial = |percent, suffix| Trial {
                name: format!("{target} {test}{suffix}"),
                key: key((code, test, percent)),
                kind: Kind::Unit {
                    executable: executable.clone(),
                    folder: folder.clone(),
                    test: test.into(),
                    percent,
                },
            };
            if target == "model" && !test.contains("::") {
                tests.brief.push(trial(BRIEF_PERCENT, ""));
                tests.long.push(trial(100, " in full"));
            } else {
                tests.brief.push(trial(100, ""));
            }
        }
    }
    Ok(tests)
}

/// Builds the program, unless it is in `folder` already.
pub fn cases(program: Rc<Program>, tools: &Tools, folder: &Path) -> Result<Vec<Trial>> {
    // The compilers' path holds a hash of all that they are made of.
    let code = key((&tools.rustc, sources_of(&program)?));
    let directory = &folder.join(&program.path);
    let (executable, stamp) =
        (directory.join(program.path.file_stem().unwrap_or_default()), directory.join("stamp"));
    if !fs::read_to_string(&stamp).is_ok_and(|old| old == code.to_string()) {
        fs::create_dir_all(directory)?;
        fs::write(&stamp, "")?;
        if let Err(error) = (Compiler { tools, profile: Profile::Debug, directory }).build(&program)
        {
            eprintln!(
                "Leaving out {}, which does not build unbroken: {error:#}",
                program.path.display()
            );
            return Ok(Vec::new());
        }
        fs::write(&stamp, code.to_string())?;
    }
    let trials = program.cases.iter().enumerate().map(|(index, case)| Trial {
        name: format!("{} {}", program.path.display(), case.name),
        key: key((code, &case.name)),
        kind: Kind::Case { executable: executable.clone(), program: program.clone(), case: index },
    });
    Ok(trials.collect())
}

pub fn ir_tests(plugin: &Path, folder: &Path) -> Result<Vec<Trial>> {
    let (code, llvm) = (key(fs::read(plugin)?), PathBuf::from(tools::setup("llvm-bin")?));
    let mut trials = Vec::new();
    for entry in WalkDir::new(repository().join("llvm-pass/tests")).sort_by_file_name() {
        let path = entry?.into_path();
        if path.extension().is_some_and(|extension| extension == "ll") {
            let (name, key) = (
                path.strip_prefix(repository())?.display().to_string(),
                key((code, fs::read(&path)?)),
            );
            let kind = Kind::Ir {
                path,
                plugin: plugin.into(),
                llvm: llvm.clone(),
                scratch: folder.join("output.ll"),
            };
            trials.push(Trial { name, key, kind });
        }
    }
    Ok(trials)
}

/// `code` stands for the compilers.
pub fn whole_program(
    program: Rc<Program>,
    tools: &Rc<Tools>,
    code: u64,
    folder: &Path,
) -> Result<Trial> {
    let (name, key) = (program.path.display().to_string(), key((code, sources_of(&program)?)));
    let folder = folder.join(&program.path);
    Ok(Trial { name, key, kind: Kind::Program { program, tools: tools.clone(), folder } })
}

/// Smallest first. The current folder must be `tests`.
pub fn programs() -> Result<Vec<Rc<Program>>> {
    let mut programs = program::read_all(Path::new(SUITE))?;
    programs.sort_by_cached_key(|program| {
        let is_c = program.path.extension().is_some_and(|extension| extension == "c");
        (!is_c, fs::metadata(&program.path).map_or(0, |file| file.len()))
    });
    Ok(programs.into_iter().map(Rc::new).collect())
}

fn sources_of(program: &Program) -> Result<Vec<Vec<u8>>> {
    let mut paths = vec![program.path.clone()];
    paths.extend(program.companions.iter().map(|companion| companion.path.clone()));
    for entry in WalkDir::new("support").sort_by_file_name() {
        paths.extend(Some(entry?.into_path()).filter(|path| path.is_file()));
    }
    Ok(paths.iter().map(fs::read).collect::<Result<_, _>>()?)
}
