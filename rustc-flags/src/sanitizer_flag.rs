//! Whether `cargo +bsan` is to check: `-Zsanitizer=borrow` among rustc's flags.
//!
//! Cargo takes those from the first of several sources and passes over the rest, so only cargo can
//! say whether the flag is in force.

use std::env;
use std::ffi::OsString;
use std::process::Command;

use anyhow::Result;

use crate::TARGET;
use crate::process::Run;

const FLAG: &str = "-Zsanitizer=borrow";

/// The variables that cargo reads, from the strongest, with what separates their flags. The third
/// adds to the `target` tables of the configuration, and the last to its `build` table.
const SOURCES: [(&str, &str); 4] = [
    ("CARGO_ENCODED_RUSTFLAGS", "\x1f"),
    ("RUSTFLAGS", " "),
    ("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS", " "),
    ("CARGO_BUILD_RUSTFLAGS", " "),
];

/// Set for rustdoc, from which cargo keeps rustc's flags.
const IN_FORCE_VARIABLE: &str = "BSAN_FLAG_IN_FORCE";

/// Whether the variables have the flag, or [`settle`] has found it elsewhere.
pub fn is_in_environment() -> bool {
    is_in_variables() || env::var_os(IN_FORCE_VARIABLE).is_some()
}

fn is_in_variables() -> bool {
    let mut values = SOURCES.iter().filter_map(|(name, _)| env::var(name).ok());
    values.any(|flags| flags.contains("sanitizer=borrow"))
}

/// Returns whether `cargo`, which has its environment already, will check. A flag that is in the
/// variables is put in force, since the run would otherwise pass for a checked one.
pub fn settle(cargo: &mut Command, workspace_args: &[OsString]) -> bool {
    // If cargo cannot answer and has something to build, it will say why.
    let answer = is_in_force(cargo, workspace_args).ok();
    if answer == Some(false) && is_in_variables() {
        add_to_strongest_source(cargo);
    }
    let checks = answer == Some(true) || is_in_variables();
    if checks {
        cargo.env(IN_FORCE_VARIABLE, "1");
    } else {
        cargo.env_remove(IN_FORCE_VARIABLE);
    }
    checks
}

fn is_in_force(cargo: &Command, workspace_args: &[OsString]) -> Result<bool> {
    let mut question = Command::new(cargo.get_program());
    question.envs(cargo.get_envs().filter_map(|(name, value)| Some((name, value?))));
    question.args(["rustc", "-Zunstable-options", "--print=cfg", "--target", TARGET]);
    Ok(question.args(workspace_args).read()?.lines().any(|name| name == "bsan"))
}

fn add_to_strongest_source(cargo: &mut Command) {
    // With neither of the first two, what shadows the flag is a `target` table.
    let [encoded, plain, target, _] = SOURCES;
    let is_set = |(name, _): &(&str, &str)| env::var_os(name).is_some();
    let (name, separator) = [encoded, plain].into_iter().find(is_set).unwrap_or(target);
    let mut flags = env::var_os(name).unwrap_or_default();
    if !flags.is_empty() {
        flags.push(separator);
    }
    flags.push(FLAG);
    cargo.env(name, flags);
}
