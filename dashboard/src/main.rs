//! Makes one page, with no script and no other file, from the results of `xb bench` and `xb stats`.

mod charts;
mod commit;
mod page;
mod statistics;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use bsan_bench::results::Results;

use crate::statistics::Statistics;

const USAGE: &str = "\
Usage: ./xb dashboard [--stats FILE] [--out FILE] [RESULTS...]

  RESULTS       Files that `xb bench` wrote, or folders of them (bench/results)
  --stats FILE  What `xb stats` wrote (target/stats.json, if it exists)
  --out FILE    The page (dashboard/index.html)";

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    let existing = |path| Some(root.join(path)).filter(|path: &PathBuf| path.exists());
    let (mut statistics, mut out) =
        (existing("target/stats.json"), root.join("dashboard/index.html"));
    let mut sources = Vec::new();
    let mut args = env::args_os().skip(1);
    while let Some(arg) = args.next() {
        let mut file = || args.next().with_context(|| format!("{} needs a file", arg.display()));
        match &*arg.to_string_lossy() {
            "--stats" => statistics = Some(file()?.into()),
            "--out" => out = file()?.into(),
            "--help" | "-h" => {
                println!("{USAGE}");
                return Ok(());
            }
            flag if flag.starts_with('-') => bail!("unknown flag `{flag}`\n\n{USAGE}"),
            _ => sources.push(PathBuf::from(&arg)),
        }
    }
    if sources.is_empty() {
        sources.extend(existing("bench/results"));
    }

    let mut history = Vec::new();
    for source in sources {
        for file in json_files(source)? {
            history.push(Results::read(&file)?);
        }
    }
    history.sort_by(|a, b| a.date.cmp(&b.date));
    let statistics = statistics.as_deref().map(Statistics::read).transpose()?;
    fs::write(&out, page::render(&history, statistics.as_ref()).0 + "\n")
        .with_context(|| format!("cannot write {}", out.display()))?;
    println!("Written to {}", out.display());
    Ok(())
}

fn json_files(source: PathBuf) -> Result<Vec<PathBuf>> {
    if !source.is_dir() {
        return Ok(vec![source]);
    }
    let paths = fs::read_dir(source)?.map(|entry| Ok(entry?.path()));
    let mut files = paths.collect::<Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")));
    files.sort();
    Ok(files)
}
