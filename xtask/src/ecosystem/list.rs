//! The pinned crates.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

const LIST: &str = "tests/ecosystem.toml";

/// The list's opening comment explains each field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Suite {
    pub name: String,
    pub version: String,
    pub run_pass: bool,
    pub cargo: Vec<String>,
    pub targets: Vec<String>,
    pub skip: Vec<String>,
    pub without: Vec<String>,
    pub findings: Vec<String>,
}

impl Suite {
    pub fn is_in_toolchain(&self) -> bool {
        self.version == "toolchain"
    }

    /// Whether results of the other still stand for this one.
    pub fn runs_like(&self, other: &Suite) -> bool {
        *self == Suite { findings: self.findings.clone(), ..other.clone() }
    }
}

/// The suites with these names, or all of them.
pub fn select(names: &[String]) -> Result<Vec<Suite>> {
    let suites = parse(&fs::read_to_string(crate::root().join(LIST))?).context(LIST)?;
    if names.is_empty() {
        return Ok(suites);
    }
    let find = |name: &String| suites.iter().find(|suite| suite.name == *name).cloned();
    names.iter().map(|name| find(name).with_context(|| format!("{LIST} has no `{name}`"))).collect()
}

fn parse(text: &str) -> Result<Vec<Suite>> {
    #[derive(Deserialize)]
    struct List {
        suites: Vec<Suite>,
    }
    let List { suites } = toml::from_str(text)?;
    let mut names = BTreeSet::new();
    for Suite { name, version, .. } in &suites {
        anyhow::ensure!(
            !name.is_empty() && !version.is_empty(),
            "`{name}` lacks a name or version"
        );
        anyhow::ensure!(names.insert(name), "`{name}` is listed twice");
    }
    Ok(suites)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_crate_with_findings_is_documented() {
        let findings = include_str!("../../../tests/findings.md");
        for suite in parse(include_str!("../../../tests/ecosystem.toml")).unwrap() {
            let heading = format!("## {} ", suite.name);
            assert_eq!(findings.contains(&heading), !suite.findings.is_empty(), "{}", suite.name);
        }
    }
}
