//! Violations that are known and let through. They are matched in the running program, by
//! `runtime-core/src/report/suppressions.rs`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use toml::Value;

use super::{check_path, refuse_unknown_keys, suggestion};
use crate::workspace::{Package, Workspace};

#[derive(Debug, PartialEq)]
pub struct Suppression {
    package: Option<String>,
    function: Option<String>,
    file: Option<String>,
    pub reason: String,
}

impl Suppression {
    pub(super) fn parse(entry: &Value) -> Result<Suppression> {
        let table = entry.as_table().context("it must begin with `[[suppress]]`")?;
        if let Some(key) = ["version", "scope"].iter().find(|key| table.contains_key(**key)) {
            bail!("`{key}` must come before the first `[[suppress]]`");
        }
        refuse_unknown_keys(table, &["crate", "function", "file", "reason"])?;
        let text = |key| {
            let Some(value) = table.get(key) else { return Ok(None) };
            let text = value.as_str().with_context(|| format!("`{key}` must be a string"))?.trim();
            ensure!(!text.is_empty(), "`{key}` is empty");
            Ok(Some(text.to_owned()))
        };
        let (package, function, file) = (text("crate")?, text("function")?, text("file")?);
        let reason = text("reason")?.context("it needs a `reason`")?;
        let says_where = package.is_some() || function.is_some() || file.is_some();
        ensure!(says_where, "it needs a `crate`, a `function` or a `file`");
        function.as_deref().map(check_path).transpose()?;
        Ok(Suppression { package, function, file, reason })
    }

    /// Identifies it to the user, and between the runtime and the summary.
    pub fn name(&self) -> String {
        let keys = [("crate", &self.package), ("function", &self.function), ("file", &self.file)];
        let keys = keys.map(|(key, value)| Some(format!("{key} `{}`", value.as_ref()?)));
        keys.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    fn rule(
        &self,
        folder: &Path,
        workspace: &Workspace,
        packages: &[Package],
    ) -> serde_json::Value {
        let mut rule = json!({"name": self.name(), "function": self.function});
        let mut roots = vec![folder];
        if let Some(name) = &self.package {
            let named: Vec<_> = packages.iter().filter(|package| package.is_named(name)).collect();
            if named.is_empty() {
                let advice = suggestion(name, packages.iter().map(|package| &*package.name));
                let advice = advice.unwrap_or_default();
                eprintln!(
                    "warning: bsan.toml suppresses `{name}`, which is not a dependency{advice}"
                );
            }
            roots = named.iter().map(|package| package.folder()).collect();
            if self.file.is_none() {
                let others = packages.iter().map(Package::folder).chain([&*workspace.target]);
                let is_inside = |other: &&Path| {
                    roots.iter().any(|root| other.starts_with(root) && other != root)
                };
                rule["except"] = spellings(others.filter(is_inside).map(PathBuf::from));
                rule["package"] = json!(named.first().map(|package| &package.name));
            }
        }
        if self.package.is_some() || self.file.is_some() {
            let file = self.file.as_deref().unwrap_or_default().replace('\\', "/");
            rule["paths"] = spellings(roots.iter().map(|root| root.join(&file)));
        }
        rule
    }
}

/// Compilers record some paths as they were given, and some with their links followed.
fn spellings(paths: impl Iterator<Item = PathBuf>) -> serde_json::Value {
    let both = paths.flat_map(|path| [path.canonicalize().ok(), Some(path.components().collect())]);
    both.flatten().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// `folder` is that of the file.
pub(super) fn for_runtime(
    list: &[Suppression],
    folder: &Path,
    workspace: &Workspace,
) -> Result<Option<String>> {
    let names_crates = list.iter().any(|suppression| suppression.package.is_some());
    let packages = if names_crates { workspace.all_packages()? } else { vec![] };
    let rules: Vec<_> = list.iter().map(|it| it.rule(folder, workspace, &packages)).collect();
    Ok((!rules.is_empty()).then(|| json!(rules).to_string()))
}
