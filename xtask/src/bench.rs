//! `xb bench`: chooses what to measure, and keeps the results.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bsan_bench::campaign::{self, Campaign, Package, Program};
use bsan_bench::goals::{self, Verdict};
use bsan_bench::markdown;
use bsan_bench::process::Limits;
use bsan_bench::results::{Group, Mode, Results};
use serde::Deserialize;

use crate::ecosystem;

const USAGE: &str = "\
Usage: ./xb bench [OPTION...] [GROUP | PROGRAM]...

The groups are workloads, shapes, threads and crates. All but crates run unless you name some.
One crate of the list is named as `crates/smallvec`.

  --modes A,B       Any of nop, full, no-lazy-trees, no-collector, no-simplify, asan, valgrind and
                    miri, or `all`. plain always runs
  --repeats N       Run each program up to N times (5). With 0, only build
  --reuse-builds    Do not build the workloads from nothing, and record no build time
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
    shapes: Vec<String>,
    #[serde(default)]
    crates: Vec<String>,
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
            (Group::Shapes, &self.shapes),
            (Group::Crates, &self.crates),
        ];
        let listed = lists
            .into_iter()
            .flat_map(|(group, names)| names.iter().map(move |name| (group, &**name)));
        listed
            .chain([goals::ONE_THREAD, goals::TWO_THREADS].map(|name| (Group::Threads, name)))
            .collect()
    }

    /// The programs that the filters name, by themselves or by their group.
    fn select(&self, filters: &[String]) -> Result<Vec<(Group, &str)>> {
        let names = |filter: &String, &(group, name): &(Group, &str)| {
            let prefix = if group == Group::Crates { "crates/" } else { "" };
            filter.eq_ignore_ascii_case(&format!("{prefix}{name}"))
                || filter.eq_ignore_ascii_case(&group.to_string())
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
    let packages =
        packages(&config.select(&filters)?, modes.as_deref(), times_builds && repeats > 0)?;
    let driver = PathBuf::from(crate::cargo_bsan().get_program());
    let (repeats, limits) = (usize::try_from(repeats)?, Limits::new(seconds, mib));
    let results = Campaign { root: &root, driver: &driver, packages, repeats, limits }.run()?;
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
        Group::Shapes | Group::Threads => &[Plain, Full],
        Group::Crates => &[Plain, Nop, Full, Asan, Valgrind, Miri],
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
            let own = |name: &str, times_builds| Package {
                name: name.to_owned(),
                folder: crate::root().join("bench").join(name),
                test_arguments: None,
                times_builds,
                programs: Vec::new(),
            };
            let (package, arguments) = match group {
                Group::Workloads => (own("workloads", times_builds), vec![name.to_owned()]),
                Group::Shapes | Group::Threads => (own("shapes", false), vec![name.to_owned()]),
                Group::Crates => test_suite(name)?,
            };
            let index = packages.iter().position(|known| known.name == package.name);
            let index = index.unwrap_or_else(|| {
                packages.push(package);
                packages.len() - 1
            });
            let program = Program { group, name: name.to_owned(), arguments, modes: modes.clone() };
            packages[index].programs.push(program);
        }
    }
    Ok(packages)
}

/// A pinned crate, and the arguments of its test executables.
fn test_suite(name: &str) -> Result<(Package, Vec<String>)> {
    let suite = ecosystem::list::select(&[name.to_owned()])?.remove(0);
    let folder = ecosystem::source::prepare(&suite, &crate::root().join("target/bench"))?;
    let mut for_cargo = suite.cargo;
    for_cargo.extend(suite.targets.iter().map(|target| match &**target {
        "lib" => "--lib".to_owned(),
        _ => format!("--test={target}"),
    }));
    for_cargo.extend(suite.targets.is_empty().then(|| "--tests".to_owned()));
    let skipped = suite.skip.iter().map(|part| format!("--skip={part}"));
    let package = Package {
        name: format!("crates/{name}"),
        folder,
        test_arguments: Some(for_cargo),
        times_builds: false,
        programs: Vec::new(),
    };
    Ok((package, skipped.chain(["--test-threads=1".to_owned()]).collect()))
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
        assert_eq!(names(&[]).unwrap(), "a b one-thread two-threads");
        assert_eq!(names(&["crates", "B"]).unwrap(), "b c");
        assert_eq!(names(&["crates/c"]).unwrap(), "c");
        assert_eq!(names(&["a", "c"]), None);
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
