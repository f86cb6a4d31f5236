//! Times builds: from nothing, after an edit, and as a function grows.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::build::{Builder, Built, Target};
use crate::edits::Edits;
use crate::machine::first_line;
use crate::results::{Cost, Group, Mode, Outcome, Run, TENTH, WHOLE};
use crate::statements;

/// A crate is listed by itself if its plain build takes longer than this.
const NOTABLE_SECONDS: f64 = 1.0;

/// Something whose builds are timed, and which is never run.
pub struct Subject {
    pub kind: Kind,
    /// Begins with [`Mode::Plain`].
    pub modes: Vec<Mode>,
}

pub enum Kind {
    Edited(Target, Edits),
    Statements(&'static str, fn(u32) -> String),
}

impl Subject {
    pub(crate) fn measure(&self, builder: &Builder) -> Result<Vec<Run>> {
        let folder = builder.scratch.join("edited");
        let mut runs = Vec::new();
        match &self.kind {
            Kind::Edited(original, edits) => {
                // Makes the lock file, so that every copy has the same one.
                original.fetch()?;
                let copy = Target { folder, ..original.clone() };
                let mut clean = BTreeMap::new();
                for &mode in &self.modes {
                    copy_afresh(&original.folder, &copy.folder)?;
                    clean.insert(mode, builder.build(&copy, mode, true));
                    let mut rebuild = |group| {
                        let built =
                            clean[&mode].as_ref().and_then(|_| builder.build(&copy, mode, false));
                        runs.push(run(group, &copy.name, mode, built.map(|it| it.cost.into())));
                    };
                    edits.add_test(&copy.folder)?;
                    rebuild(Group::TestAdded);
                    edits.change_line(&copy.folder)?;
                    rebuild(Group::LineChanged);
                }
                runs.extend(of_clean_builds(&copy.name, &clean));
            }
            Kind::Statements(name, source) => {
                let target = Target { name: format!("statements/{name}"), folder, tests: None };
                for percent in [TENTH, WHOLE] {
                    remove(&target.folder)?;
                    statements::write_package(*source, percent, &target.folder)?;
                    for &mode in &self.modes {
                        // The compiler alone: cargo's own time would flatter the growth.
                        let built = builder.build(&target, mode, true);
                        let cost =
                            built.and_then(|it| Some((*it.crates.get("statements")?).into()));
                        runs.push(Run { percent, ..run(Group::Statements, name, mode, cost) });
                    }
                }
            }
        }
        Ok(runs)
    }
}

/// The figures of a package's clean builds, and of its notable crates.
pub(crate) fn of_clean_builds(package: &str, builds: &BTreeMap<Mode, Option<Built>>) -> Vec<Run> {
    let plain = builds.get(&Mode::Plain).into_iter().flatten().flat_map(|built| &built.crates);
    let notable = Vec::from_iter(plain.filter(|(_, cost)| cost.cpu_seconds > NOTABLE_SECONDS));
    let mut runs = Vec::new();
    for (&mode, built) in builds {
        runs.push(run(Group::CleanBuilds, package, mode, built.as_ref().map(|it| it.cost.into())));
        for (name, _) in &notable {
            let cost = built.as_ref().and_then(|built| Some((*built.crates.get(*name)?).into()));
            runs.push(run(Group::SingleCrates, &format!("{package}: {name}"), mode, cost));
        }
    }
    runs
}

fn run(group: Group, program: &str, mode: Mode, cost: Option<Cost>) -> Run {
    let outcome = cost.map_or_else(|| Outcome::Failed("did not build".into()), Outcome::Measured);
    Run { group, program: program.to_owned(), mode, percent: WHOLE, outcome }
}

fn copy_afresh(from: &Path, to: &Path) -> Result<()> {
    remove(to)?;
    first_line(Command::new("cp").arg("-R").arg(from).arg(to)).map(drop)
}

fn remove(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
