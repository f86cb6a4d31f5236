//! The compilers and the plugin, as `xb` builds them.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::Result;
use serde::Deserialize;

use crate::command::run;
use crate::glibc::Glibc;
use crate::repository;

#[derive(Debug, Deserialize)]
pub struct Tools {
    /// Stands in for rustc, and always checks.
    pub rustc: PathBuf,
    pub cc: PathBuf,
    pub cxx: PathBuf,
    /// `cargo-bsan`.
    pub driver: PathBuf,
    /// Takes the place of the system's.
    #[serde(skip, default = "Glibc::from_environment")]
    pub glibc: Option<Glibc>,
}

impl Tools {
    /// Builds whatever is missing or stale, the checked standard library included.
    pub fn get() -> Result<Self> {
        Ok(serde_json::from_str(&setup("json")?)?)
    }
}

/// Builds one thing that `cargo bsan setup --print` can name, and returns what it prints.
pub fn setup(what: &str) -> Result<String> {
    let mut command = Command::new(repository().join("xb"));
    let printed = run(command.args(["bsan", "setup", "--print", what]).stderr(Stdio::inherit()))?;
    Ok(String::from_utf8(printed)?.trim_end().to_owned())
}
