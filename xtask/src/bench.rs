//! `xb bench`: chooses what to measure, and keeps the results.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bsan_bench::build::{Target, built_as};
use bsan_bench::build_times::{Kind, Subject};
use bsan_bench::campaign::{self, Campaign, Package, Program};
use bsan_bench::edits::Edits;
use bsan_bench::goals::{self, Verdict};
use bsan_bench::process::Limits;
use bsan_bench::results::{Group, Mode, Results};
use bsan_bench::{markdown, statements};
use serde::Deserialize;

use crate::ecosystem;

const USAGE: &str = "\
Usage: ./xb bench [OPTION...] [GROUP | PROGRAM]...

The groups are workloads, applications, shapes, threads, builds, statements and crates. All but
crates run unless you name some. One crate of a list is named as `crates/bytes` or `builds/bytes`.

  --modes A,B       Any of nop, full, no-lazy-trees, no-collector, no-simplify, asan, valgrind and
                    miri, or `all`. plain always runs
  --repeats N       Run each program up to N times (5). With 0, only build
  --reuse-builds    Build nothing afresh, and record no build time
  --time-limit N    Stop a run after N seconds (120)
  --memory-limit N  Stop a run that holds over N MiB (4096)
  --config FILE     The list of programs (bench/programs.toml)
  --json FILE       Where the results go (a new file in bench/results)
  --show FILE       Print earlier results, and measure nothing";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    version: u32,
    #[serde(default)]
    workloads: Vec<String>,
    #[serde(default)]
    applications: Vec<String>,
    #[serde(default)]
    shapes: Vec<String>,
    #[serde(default)]
    crates: Vec<String>,
    #[serde(default)]
    builds: Vec<EditedCrate>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EditedCrate {
    name: String,
    /// In place of the suite's own.
    targets: Option<Vec<String>>,
    edits: Edits,
}

impl Config {
    fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> { Ok(toml::from_str(&fs::read_to_string(path)?)?) };
        let config = read().with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(config.version == 1, "{} must say `version = 1`", path.display());
        Ok(config)
    }

    fn programs(&self) -> Vec<(Group, &str)> {
        let lists = [
            (Group::Workloads, &self.workloads),
            (Group::Applications, &self.applications),
            (Group::Shapes, &self.shapes),
            (Group::Crates, &self.crates),
        ];
        let listed = lists
            .into_iter()
            .flat_map(|(group, names)| names.iter().map(move |name| (group, &**name)));
        listed
            .chain([goals::ONE_THREAD, goals::TWO_THREADS].map(|name| (Group::Threads, name)))
            .chain(self.builds.iter().map(|edited| (Group::CleanBuilds, &*edited.name)))
            .chain(statements::KINDS.map(|(name, _)| (Group::Statements, name)))
            .collect()
    }

    /// The programs that the filters name, by themselves or by their group.
    fn select(&self, filters: &[String]) -> Result<Vec<(Group, &str)>> {
        let names = |filter: &String, &(group, name): &(Group, &str)| {
            let (group, is_prefix) = match group {
                // It also measures the builds after edits.
                Group::CleanBuilds => ("builds".to_owned(), true),
                _ => (group.to_string(), group == Group::Crates),
            };
            let name = if is_prefix { format!("{group}/{name}") } else { name.to_owned() };
            filter.eq_ignore_ascii_case(&name) || filter.eq_ignore_ascii_case(&group)
        };
        let mut programs = self.programs();
        for filter in filters {
            let is_known = programs.iter().any(|program| names(filter, program));
            ensure!(is_known, "`{filter}` names no program in the list, and no group that has one");
        }
        programs.retain(|program| match filters {
            [] => program.0 != Group::Crates,
            _ => filters.iter().any(|filter| names(filter, program)),
        });
        Ok(programs)
    }

    fn subjects(&self, chosen: &[(Group, &str)], modes: Option<&[Mode]>) -> Result<Vec<Subject>> {
        let mut kinds = Vec::new();
        for EditedCrate { name, targets, edits } in &self.builds {
            if chosen.contains(&(Group::CleanBuilds, name)) {
                let (target, _) = test_suite(name, targets.as_deref())?;
                kinds.push(Kind::Edited(Target { name: name.clone(), ..target }, edits.clone()));
            }
        }
        let lengths = statements::KINDS.into_iter();
        let lengths = lengths.filter(|(name, _)| chosen.contains(&(Group::Statements, name)));
        kinds.extend(lengths.map(|(name, source)| Kind::Statements(name, source)));

        let modes = modes.unwrap_or(usual_modes(Group::CleanBuilds)).iter();
        // Miri compiles no code.
        let modes = modes.map(|&mode| built_as(mode)).filter(|&mode| mode != Mode::Miri);
        let modes = Vec::from_iter(BTreeSet::from_iter(modes));
        Ok(kinds.into_iter().map(|kind| Subject { kind, modes: modes.clone() }).collect())
    }
}

pub fn run(args: &[OsString]) -> Result<()> {
    let root = crate::root();
    let mut config = root.join("bench/programs.toml");
    let (mut modes, mut json, mut filters) = (None, None, Vec::new());
    let (mut repeats, mut times_builds) = (5, true);
    let (mut seconds, mut mib) = (120, 4096);
    let mut args = args.iter();
    while let Some(arg) = args.next() {
        let arg = arg.to_string_lossy();
        let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
        let number = |value: &OsString| {
            value.to_string_lossy().parse().with_context(|| format!("{arg} needs a whole number"))
        };
        match &*arg {
            "--modes" => modes = Some(parse_modes(&value()?.to_string_lossy())?),
            "--repeats" => repeats = number(value()?)?,
            "--reuse-builds" => times_builds = false,
            "--time-limit" => seconds = number(value()?)?,
            "--memory-limit" => mib = number(value()?)?,
            "--config" => config = value()?.into(),
            "--json" => json = Some(PathBuf::from(value()?)),
            "--show" => return show(&Results::read(Path::new(value()?))?),
            "--help" | "-h" => {
                println!("{USAGE}");
                return Ok(());
            }
            flag if flag.starts_with('-') => bail!("unknown flag `{flag}`\n\n{USAGE}"),
            filter => filters.push(filter.to_owned()),
        }
    }

    let config = Config::read(&config)?;
    let times_builds = times_builds && repeats > 0;
    let (built, started): (Vec<_>, Vec<_>) =
        config.select(&filters)?.into_iter().partition(|(group, _)| group.is_of_builds());
    ensure!(
        times_builds || !started.is_empty(),
        "that leaves nothing to measure: `--reuse-builds` and `--repeats 0` time no builds"
    );
    let packages = packages(&started, modes.as_deref(), times_builds)?;
    let subjects = config.subjects(if times_builds { &built } else { &[] }, modes.as_deref())?;
    let driver = PathBuf::from(crate::cargo_bsan().get_program());
    let (repeats, limits) = (usize::try_from(repeats)?, Limits::new(seconds, mib));
    let results =
        Campaign { root: &root, driver: &driver, packages, subjects, repeats, limits }.run()?;
    if repeats == 0 {
        return Ok(());
    }
    // Shown first, so that a file that cannot be written does not lose them.
    let verdict = show(&results);
    let name = format!("{}-{}.json", results.date.replace(':', ""), results.commit);
    let json = json.unwrap_or_else(|| root.join("bench/results").join(name));
    json.parent().map(fs::create_dir_all).transpose()?;
    fs::write(&json, serde_json::to_string(&results)? + "\n")
        .with_context(|| format!("cannot write {}", json.display()))?;
    eprintln!("\nWritten to {}", json.display());
    verdict
}

fn show(results: &Results) -> Result<()> {
    print!("{}", markdown::report(results));
    let failed = goals::judge(results).iter().filter(|goal| goal.verdict == Verdict::Fails).count();
    ensure!(failed == 0, "{failed} of the limits were not kept");
    Ok(())
}

fn parse_modes(list: &str) -> Result<Vec<Mode>> {
    let mut modes = vec![Mode::Plain];
    for name in list.to_lowercase().split(',').map(str::trim) {
        match Mode::ALL.into_iter().find(|mode| mode.to_string() == name) {
            Some(mode) => modes.push(mode),
            None if name == "all" => modes.extend(installed(&Mode::ALL)),
            None => bail!("unknown mode `{name}`\n\n{USAGE}"),
        }
    }
    modes.sort();
    modes.dedup();
    Ok(modes)
}

fn installed(modes: &[Mode]) -> Vec<Mode> {
    let (present, absent): (_, Vec<_>) =
        modes.iter().partition(|&&mode| campaign::is_installed(mode));
    absent.iter().for_each(|mode: &Mode| eprintln!("Leaving out {mode}, which is not installed"));
    present
}

/// `no-simplify` is left out because it needs a standard library of its own.
fn usual_modes(group: Group) -> &'static [Mode] {
    use Mode::{Asan, Full, Miri, NoCollector, NoLazyTrees, Nop, Plain, Valgrind};
    match group {
        Group::Workloads => &[Plain, Nop, Full, NoLazyTrees, NoCollector, Asan, Valgrind, Miri],
        Group::Threads => &[Plain, Full],
        Group::Crates => &[Plain, Nop, Full, Asan, Valgrind, Miri],
        _ => &[Plain, Full, Asan],
    }
}

fn packages(
    chosen: &[(Group, &str)],
    modes: Option<&[Mode]>,
    times_builds: bool,
) -> Result<Vec<Package>> {
    let mut packages: Vec<Package> = Vec::new();
    for same_group in chosen.chunk_by(|a, b| a.0 == b.0) {
        let group = same_group[0].0;
        let modes = modes.map_or_else(|| installed(usual_modes(group)), Vec::from);
        for &(_, name) in same_group {
            let own = |folder: &str| {
                let (name_of_package, folder) =
                    (folder.into(), crate::root().join("bench").join(folder));
                (Target { name: name_of_package, folder, tests: None }, vec![name.to_owned()])
            };
            let (target, arguments) = match group {
                Group::Crates => test_suite(name, None)?,
                Group::Threads => own("shapes"),
                _ => own(&group.to_string()),
            };
            let times_builds =
                times_builds && matches!(group, Group::Workloads | Group::Applications);
            let index = packages.iter().position(|known| known.target.name == target.name);
            let index = index.unwrap_or_else(|| {
                packages.push(Package { target, times_builds, programs: Vec::new() });
                packages.len() - 1
            });
            let program = Program { group, name: name.to_owned(), arguments, modes: modes.clone() };
            packages[index].programs.push(program);
        }
    }
    Ok(packages)
}

/// A pinned crate, and the arguments of its test executables.
fn test_suite(name: &str, targets: Option<&[String]>) -> Result<(Target, Vec<String>)> {
    let mut suite = ecosystem::list::select(&[name.to_owned()])?.remove(0);
    suite.targets = targets.map_or(suite.targets, Vec::from);
    let folder = ecosystem::source::prepare(&suite, &crate::root().join("target/bench"))?;
    let mut for_cargo = suite.cargo;
    for_cargo.extend(suite.targets.iter().map(|target| match &**target {
        "lib" => "--lib".to_owned(),
        _ => format!("--test={target}"),
    }));
    for_cargo.extend(suite.targets.is_empty().then(|| "--tests".to_owned()));
    let skipped = suite.skip.iter().map(|part| format!("--skip={part}"));
    let target = Target { name: format!("crates/{name}"), folder, tests: Some(for_cargo) };
    Ok((target, skipped.chain(["--test-threads=1".to_owned()]).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIST: &str = include_str!("../../bench/programs.toml");

    #[test]
    fn filters_name_groups_or_programs() {
        let text = "\u{feff}version = 1\r\nworkloads = ['a', 'b']\r\ncrates = ['c']\r\n";
        let config: Config = toml::from_str(text).unwrap();
        let names = |filters: &[&str]| {
            let chosen =
                config.select(&Vec::from_iter(filters.iter().map(|&filter| filter.into())));
            chosen
                .ok()
                .map(|chosen| Vec::from_iter(chosen.iter().map(|program| program.1)).join(" "))
        };
        assert_eq!(
            names(&[]).unwrap(),
            "a b one-thread two-threads assertions pushes match-arms derives"
        );
        assert_eq!(names(&["crates", "B"]).unwrap(), "b c");
        assert_eq!(names(&["crates/c"]).unwrap(), "c");
        assert_eq!(names(&["a", "c"]), None);
    }

    #[test]
    fn a_crate_in_two_lists_is_named_by_its_list() {
        let config: Config = toml::from_str(LIST).unwrap();
        for (filter, group) in
            [("builds/bytes", Group::CleanBuilds), ("crates/bytes", Group::Crates)]
        {
            assert_eq!(config.select(&[filter.into()]).unwrap(), [(group, "bytes")]);
        }
    }

    #[test]
    fn every_shape_is_in_the_list() {
        let source = include_str!("../../bench/shapes/src/main.rs").lines();
        let shapes = source.filter_map(|line| line.strip_prefix("    (\"")?.split('"').next());
        let config: Config = toml::from_str(LIST).unwrap();
        let listed = config.select(&["shapes".into(), "threads".into()]).unwrap();
        assert_eq!(Vec::from_iter(shapes), Vec::from_iter(listed.iter().map(|program| program.1)));
    }
}
