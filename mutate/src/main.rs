//! `xb mutate`: breaks bsan one way at a time, and sees whether a test notices. See `docs/testing.md`.

mod campaign;
mod copy;
mod journal;
mod list;
mod patch;
mod suites;
mod trial;

use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use bsan_tests::repository;

use crate::campaign::Campaign;
use crate::journal::Journal;
use crate::list::{Break, Part};
use crate::patch::Patched;

const USAGE: &str = "\
Usage: ./xb mutate [--check | --build] [FILTER...]

  FILTER   Try only the breaks whose names contain it, such as `wrapper/` or `protector`
  --check  Only see that the breaks still fit the source
  --build  Only build the broken parts, their tests and the UI programs";

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let (mut only_check, mut only_build, mut filters) = (false, false, Vec::new());
    for arg in env::args_os().skip(1) {
        match &*arg.to_string_lossy() {
            "--check" => only_check = true,
            "--build" => only_build = true,
            "--help" | "-h" => {
                println!("{USAGE}");
                return Ok(());
            }
            flag if flag.starts_with('-') => bail!("unknown flag `{flag}`\n\n{USAGE}"),
            filter => filters.push(filter.to_lowercase()),
        }
    }
    let all = list::read_all()?;
    for filter in &filters {
        ensure!(
            all.iter().any(|one| one.name.contains(filter)),
            "no break's name contains `{filter}`"
        );
    }
    let is_chosen =
        |one: &&Break| filters.is_empty() || filters.iter().any(|filter| one.name.contains(filter));
    let breaks: Vec<_> = all.iter().filter(is_chosen).collect();

    // Every break of a build is patched in, so that all filters share it.
    let patches = |parts: &[Part]| -> Result<Patched> {
        let is_needed = breaks.iter().any(|one| parts.contains(&one.part));
        let each = parts.iter().filter(|_| is_needed).map(|&part| patch::part(part, &all));
        Ok(each.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    };
    let (runtime, pass) = (patches(&[Part::Core, Part::Wrapper])?, patches(&[Part::Pass])?);
    if only_check {
        println!("All {} breaks fit the source", breaks.len());
        return Ok(());
    }

    let folder = repository().join("target/mutate");
    fs::create_dir_all(&folder)?;
    let lock = fs::File::create(folder.join("lock"))?;
    lock.try_lock().context("another `xb mutate` is running in this checkout")?;
    env::set_current_dir(repository().join("tests"))?;
    let journal = Journal::open(&folder.join("journal.jsonl"))?;
    let mut campaign = Campaign {
        breaks,
        only_build,
        folder,
        journal,
        caught: Default::default(),
        reached: Default::default(),
    };
    campaign.break_runtime(&runtime)?;
    campaign.break_pass(&pass)?;
    if only_build { Ok(()) } else { summarise(&campaign) }
}

fn summarise(campaign: &Campaign) -> Result<()> {
    let is_caught = |one: &Break| campaign.caught.contains_key(&*one.name);
    let mut unexplained = 0;
    for one in &campaign.breaks {
        match (is_caught(one), &one.harmless) {
            (true, None) => continue,
            (false, Some(reason)) => {
                println!("harmless   {}: {reason}", one.name);
                continue;
            }
            (true, Some(_)) => println!("MISLABELLED {}: it is not harmless", one.name),
            (false, None) if campaign.reached.contains(&*one.name) => {
                println!("SURVIVED   {}", one.name)
            }
            (false, None) => println!("SURVIVED   {}: no test reaches it", one.name),
        }
        unexplained += 1;
    }
    println!("\n| Part | Breaks | Caught | Harmless | Survived |\n|---|---|---|---|---|");
    for part in Part::ALL {
        let own: Vec<_> = campaign.breaks.iter().filter(|one| one.part == part).collect();
        let caught = own.iter().filter(|one| is_caught(one)).count();
        let harmless = own.iter().filter(|one| !is_caught(one) && one.harmless.is_some()).count();
        println!(
            "| {} | {} | {caught} | {harmless} | {} |",
            part.name(),
            own.len(),
            own.len() - caught - harmless
        );
    }
    ensure!(unexplained == 0, "{unexplained} of the breaks need a test, or another label");
    Ok(())
}

/// Compiled here too, so that it is linted.
#[cfg(test)]
mod switch {
    const NAMES: &[&str] = &["core/example"];
    include!("switch.rs");

    #[test]
    fn a_break_is_off_unless_it_is_asked_for() {
        assert!(!is_on(0));
        assert_eq!(STATES[0].load(Relaxed), OFF);
    }
}
