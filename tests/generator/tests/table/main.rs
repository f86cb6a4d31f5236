//! Every kind of violation, and its legal twin, inside every construct.

mod constructs;
mod rules;

use std::path::Path;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use bsan_generator::executable::{Executable, Mode, RUST_FILE, Sources};
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::outcome::Outcome;
use bsan_tests::program::Fault;
use bsan_tests::tools::Tools;

use crate::constructs::{C, CONSTRUCTS};
use crate::rules::RULES;

static TOOLS: LazyLock<Tools> = LazyLock::new(|| Tools::get().expect("setting up bsan"));

/// What a construct holds.
#[derive(Clone, Copy, Debug)]
enum Inside {
    /// The last step, so that pointers and protectors must reach into the construct.
    Step,
    /// The scene too, so that allocations, references and calls are made there.
    Everything,
}

struct Cell {
    name: String,
    fault: Option<Fault>,
}

fn table(inside: Inside) -> (Sources, Vec<Cell>) {
    let (mut rust, mut cells) =
        (String::from("#![feature(core_intrinsics, custom_mir)]\n"), Vec::new());
    for rule in RULES {
        for (construct, around) in CONSTRUCTS {
            let body = match inside {
                Inside::Step => rule.scene.replace('@', around),
                Inside::Everything => {
                    format!("let (p, q) = (0 as P, 0 as P); {}", around.replace('@', rule.scene))
                }
            };
            let (before, after) = body.split_once('@').expect("each template has a place");
            for (step, title) in [(rule.faulty, Some(rule.title)), (rule.legal, None)] {
                let index = cells.len();
                rust += &format!("mod p{index} {{ use super::*; pub fn run(_: usize) -> u64 {{\n");
                rust += &format!("unsafe {{ {before}\n");
                let line = rust.lines().count() + 1;
                rust += &format!("{step}\nSTEPS += 1; {after} STEPS }} }} }}\n");
                let fault = title.map(|title| Fault {
                    file: RUST_FILE.into(),
                    line,
                    message: title.into(),
                });
                let name = format!("{index}:0, at line {line}: \"{}\" in {construct}", rule.title);
                cells.push(Cell { name, fault });
            }
        }
    }
    rust += include_str!("../../support/table.rs");
    (Sources { programs: cells.len(), rust, c: Some(C.into()), unchecked: None }, cells)
}

fn check(inside: Inside, profile: Profile) -> Result<()> {
    let (sources, cells) = table(inside);
    let name = format!("table/{inside:?}-{}", profile.name());
    let directory = &Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let executable = Executable::build(&Compiler { tools: &TOOLS, profile, directory }, &sources)?;
    let runs: Vec<_> = (0..cells.len()).map(|index| (index, 0)).collect();
    let outputs = executable.run(&runs, Mode { collects_constantly: false, is_stripped: false })?;
    let mut wrong = String::new();
    for (Cell { name, fault }, output) in cells.into_iter().zip(outputs) {
        let found = Outcome::of(&output);
        if !found.is_right_for(fault.as_ref()) {
            let expected = fault.map_or(Outcome::Clean, Outcome::Reported);
            wrong += &format!("{name}: gives {found}, and should give {expected}\n");
        } else if fault.is_none() && output.stderr != b"@sum 1\n" {
            wrong += &format!("{name}: the legal step was not taken once\n");
        }
    }
    ensure!(wrong.is_empty(), "in {}:\n{wrong}", directory.display());
    Ok(())
}

#[test]
fn last_step_inside_debug() -> Result<()> {
    check(Inside::Step, Profile::Debug)
}

#[test]
fn last_step_inside_release() -> Result<()> {
    check(Inside::Step, Profile::Release)
}

#[test]
fn everything_inside_debug() -> Result<()> {
    check(Inside::Everything, Profile::Debug)
}

#[test]
fn everything_inside_release() -> Result<()> {
    check(Inside::Everything, Profile::Release)
}
