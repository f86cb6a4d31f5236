//! What a run was measured on.

use std::path::Path;
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};

use crate::results::{Machine, Results, VERSION};

/// Results with no measurement yet.
pub fn describe(root: &Path) -> Result<Results> {
    let processors = fs::read_to_string("/proc/cpuinfo")?;
    let model =
        processors.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let loads = fs::read_to_string("/proc/loadavg")?;
    let machine = Machine {
        architecture: env::consts::ARCH.to_owned(),
        processor: model.map_or("an unnamed processor", |(_, name)| name.trim()).to_owned(),
        cores: thread::available_parallelism()?.get(),
        load: loads.split(' ').next().unwrap_or_default().parse()?,
    };
    let mut git = Command::new("git");
    git.current_dir(root).args(["describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]);
    Ok(Results {
        version: VERSION,
        date: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        commit: first_line(&mut git).unwrap_or_else(|_| "unknown".to_owned()),
        machine,
        ..Results::default()
    })
}

pub fn first_line(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).lines().next().unwrap_or_default().to_owned())
}
