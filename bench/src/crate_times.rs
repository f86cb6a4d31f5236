//! Times each of a build's calls of rustc, by standing between cargo and the compiler.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result};

use crate::process::{Sample, cost_of_children};

const LOG_VARIABLE: &str = "BSAN_BENCH_CRATE_LOG";

/// Has cargo start this very program for each crate. Its `main` must begin with [`stand_in`].
pub(crate) fn record(cargo: &mut Command, log: &Path) -> Result<()> {
    cargo.env("RUSTC_WRAPPER", env::current_exe()?).env(LOG_VARIABLE, log);
    Ok(())
}

/// Runs the compiler that the arguments name, if it was cargo that started this program.
pub fn stand_in(args: &[OsString]) -> Option<Result<ExitCode>> {
    let log = env::var_os(LOG_VARIABLE)?;
    let (rustc, args) = args.split_first()?;
    Some(compile(Path::new(rustc), args, Path::new(&log)))
}

fn compile(rustc: &Path, args: &[OsString], log: &Path) -> Result<ExitCode> {
    let start = Instant::now();
    let status = Command::new(rustc).args(args).status();
    let status = status.with_context(|| format!("cannot start {}", rustc.display()))?;
    if let Some(name) = crate_name(args) {
        let line = serde_json::to_string(&(name, cost_of_children(start.elapsed())?))? + "\n";
        // One write, since other compilers are adding their lines.
        fs::File::options().append(true).open(log)?.write_all(line.as_bytes())?;
    }
    Ok(if status.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn crate_name(args: &[OsString]) -> Option<String> {
    let name = args.iter().skip_while(|arg| *arg != "--crate-name").nth(1)?.display();
    let is_test = args.iter().any(|arg| arg == "--test");
    Some(if is_test { format!("{name} (tests)") } else { name.to_string() })
}

/// Of crates with one name, as when one is also built unchecked for a proc macro, the dearest counts.
pub(crate) fn read(log: &str) -> Result<BTreeMap<String, Sample>> {
    let lines = log.lines().map(serde_json::from_str);
    let mut crates: Vec<(String, Sample)> = lines.collect::<Result<_, _>>()?;
    crates.sort_by(|a, b| a.1.cpu_seconds.total_cmp(&b.1.cpu_seconds));
    let mut dearest = BTreeMap::new();
    dearest.extend(crates);
    Ok(dearest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_crate_built_twice_counts_at_its_dearest() {
        let line =
            |cpu| format!(r#"["syn",{{"wall_seconds":1,"cpu_seconds":{cpu},"peak_mib":1}}]"#);
        let crates = read(&[2, 9, 3].map(line).join("\n")).unwrap();
        assert_eq!((crates.len(), crates["syn"].cpu_seconds), (1, 9.0));
    }
}
