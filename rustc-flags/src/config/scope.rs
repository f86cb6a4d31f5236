//! Whose references are checked. The pass's side is `llvm-pass/src/mark/scope.rs`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use toml::Value;

use super::words::{check_path, suggestion};
use crate::workspace::Workspace;

const VARIABLE: &str = "BSAN_SCOPE";

#[derive(Debug, Default, PartialEq)]
pub enum Scope {
    #[default]
    All,
    AllButStd,
    Workspace,
    Named(Vec<String>),
}

const WORDS: [(&str, Scope); 3] =
    [("all", Scope::All), ("all-but-std", Scope::AllButStd), ("workspace", Scope::Workspace)];

impl Scope {
    pub(super) fn parse(value: &Value) -> Result<Scope> {
        let choices = r#"`scope` must be "all", "all-but-std", "workspace" or a list of paths"#;
        if let Some(word) = value.as_str() {
            let found = WORDS.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(word));
            return found.map(|(_, scope)| scope).with_context(|| {
                let advice = suggestion(word, WORDS.iter().map(|(known, _)| *known));
                format!("{choices}, not {value}{}", advice.unwrap_or_default())
            });
        }
        let mut paths = Vec::new();
        for path in value.as_array().context(choices)? {
            let path = path.as_str().context(choices)?;
            check_path(path)?;
            if let Some("std" | "core" | "alloc") = path.split("::").next() {
                bail!(r#"`{path}` is in the standard library, checked only with `scope = "all"`"#);
            }
            paths.push(path.to_owned());
        }
        ensure!(!paths.is_empty(), "`scope` lists nothing");
        Ok(Scope::Named(paths))
    }

    pub(super) fn paths(&self, workspace: &Workspace) -> Paths {
        let listed = |paths| Paths { listed: Some(paths), members: vec![] };
        match self {
            Scope::All => Paths::default(),
            Scope::AllButStd => listed(vec!["*".into()]),
            // Without cargo, no crate is known to be a dependency.
            Scope::Workspace if workspace.members.is_empty() => Scope::AllButStd.paths(workspace),
            Scope::Named(paths) => listed(paths.clone()),
            Scope::Workspace => Paths {
                members: workspace.members.iter().map(|member| member.folder().into()).collect(),
                ..listed(workspace.members.iter().filter_map(|it| it.library_name()).collect())
            },
        }
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Scope::All => write!(out, "all code"),
            Scope::AllButStd => write!(out, "code outside the standard library"),
            Scope::Workspace => write!(out, "the workspace's own crates"),
            Scope::Named(paths) => write!(out, "`{}`", paths.join("`, `")),
        }
    }
}

/// A scope as the pass needs it. The default is everything.
#[derive(Clone, Default, Hash, PartialEq, Serialize, Deserialize)]
pub struct Paths {
    listed: Option<Vec<String>>,
    /// Each crate of these packages is inside while it is compiled. Tests cannot just be listed,
    /// since they are often named after a dependency.
    members: Vec<PathBuf>,
}

impl Paths {
    /// Any scope but the default leaves the standard library out, so they all share one.
    pub fn of_standard_library(&self) -> Paths {
        Paths { listed: self.listed.as_ref().map(|_| vec![]), members: vec![] }
    }

    pub fn configure(&self, rustc: &mut Command, crate_name: Option<&str>) {
        let Some(listed) = &self.listed else {
            rustc.env_remove(VARIABLE);
            return;
        };
        let mut paths = listed.join(" ");
        let package = env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
        if self.members.iter().any(|member| member == Path::new(&package)) {
            // Only rustdoc names no crate.
            paths.extend([" ", crate_name.unwrap_or("rust_out doctest_bundle_*")]);
        }
        rustc.env(VARIABLE, paths);
    }
}
