//! Violations that are known and let through. They are matched in the running program, by
//! `runtime-report/src/suppressions.rs`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bsan_abi::Kind;
use bsan_abi::checks::Switch;
use serde_json::json;
use toml::Value;

use super::words::{check_path, refuse_unknown_keys, suggestion};
use crate::workspace::{Package, Workspace};

#[derive(Debug, PartialEq)]
pub struct Suppression {
    /// Whether the place is the cause's, and not that of the access.
    is_of_cause: bool,
    /// Empty for all.
    kinds: Vec<Kind>,
    package: Option<String>,
    function: Option<String>,
    file: Option<String>,
    pub reason: String,
}

impl Suppression {
    pub(super) fn parse(entry: &Value) -> Result<Suppression> {
        let table = entry.as_table().context("it must begin with `[[suppress]]`")?;
        if let Some(key) = ["version", "scope"]
            .into_iter()
            .chain(Switch::ALL.map(Switch::name))
            .find(|key| table.contains_key(*key))
        {
            bail!("`{key}` must come before the first `[[suppress]]`");
        }
        refuse_unknown_keys(table, &["match", "kind", "crate", "function", "file", "reason"])?;
        let text = |key| {
            let Some(value) = table.get(key) else { return Ok(None) };
            let text = value.as_str().with_context(|| format!("`{key}` must be a string"))?.trim();
            ensure!(!text.is_empty(), "`{key}` is empty");
            Ok(Some(text.to_owned()))
        };
        let (package, function, file) = (text("crate")?, text("function")?, text("file")?);
        let is_of_cause = match text("match")?.map(|word| word.to_lowercase()).as_deref() {
            None | Some("access") => false,
            Some("cause") => true,
            Some(other) => bail!(r#"`match` must be "access" or "cause", not "{other}""#),
        };
        let kinds = table.get("kind").map(parse_kinds).transpose()?.unwrap_or_default();
        let reason = text("reason")?.context("it needs a `reason`")?;
        let says_where = package.is_some() || function.is_some() || file.is_some();
        ensure!(
            says_where || !kinds.is_empty(),
            "it needs a `crate`, a `function`, a `file` or a `kind`"
        );
        function.as_deref().map(check_path).transpose()?;
        Ok(Suppression { is_of_cause, kinds, package, function, file, reason })
    }

    /// Identifies it to the user, and between the runtime and the summary.
    pub fn name(&self) -> String {
        let kinds: Vec<_> = self.kinds.iter().map(|kind| kind.name()).collect();
        let kinds = (!kinds.is_empty()).then(|| kinds.join("` or `"));
        let keys = [
            ("crate", &self.package),
            ("function", &self.function),
            ("file", &self.file),
            ("kind", &kinds),
        ];
        let keys = keys.map(|(key, value)| Some(format!("{key} `{}`", value.as_ref()?)));
        let keys = keys.into_iter().flatten().collect::<Vec<_>>().join(", ");
        if self.is_of_cause { format!("cause in {keys}") } else { keys }
    }

    fn rule(
        &self,
        folder: &Path,
        workspace: &Workspace,
        packages: &[Package],
    ) -> Result<serde_json::Value> {
        let mut place = json!({"function": self.function});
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
                place["except"] = spellings(others.filter(is_inside).map(PathBuf::from));
                place["package"] = json!(named.first().map(|package| &package.name));
                place["paths"] = spellings(roots.iter().map(PathBuf::from));
            }
        }
        if let Some(file) = &self.file {
            let (paths, line) = find_files(&file.replace('\\', "/"), &roots, &workspace.target)?;
            (place["paths"], place["line"]) = (spellings(paths.into_iter()), json!(line));
        }
        let kinds: Vec<_> = self.kinds.iter().map(|kind| kind.name()).collect();
        let side = if self.is_of_cause { "cause" } else { "access" };
        Ok(json!({"name": self.name(), "kinds": (!kinds.is_empty()).then_some(kinds), side: place}))
    }
}

fn parse_kinds(value: &Value) -> Result<Vec<Kind>> {
    let listed = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ensure!(!listed.is_empty(), "`kind` lists nothing");
    let names = listed.iter().map(|it| it.as_str().context("`kind` must be a string or a list"));
    names.map(|name| parse_kind(name?)).collect()
}

pub(super) fn parse_kind(name: &str) -> Result<Kind> {
    Kind::named(name.trim()).with_context(|| {
        let known = || Kind::ALL.iter().map(|kind| kind.name());
        let list = || format!("; the kinds are `{}`", known().collect::<Vec<_>>().join("`, `"));
        format!("there is no kind `{name}`{}", suggestion(name, known()).unwrap_or_else(list))
    })
}

/// The paths that a `file` stands for, and the line that it may end with.
fn find_files(text: &str, roots: &[&Path], target: &Path) -> Result<(Vec<PathBuf>, Option<u32>)> {
    let literal = |file: &str| roots.iter().map(|root| root.join(file)).collect::<Vec<_>>();
    let any_exists = |paths: &[PathBuf]| paths.iter().any(|path| path.exists());
    // A place may be copied from a report, column and all.
    let mut parts = text.splitn(3, ':');
    let (file, line) = match (parts.next(), parts.next().map(str::parse)) {
        (Some(file), Some(Ok(line))) => (file, Some(line)),
        _ => (text, None),
    };
    let is_pattern = file.contains(['*', '?']);
    let is_generated = literal(file).iter().any(|path| path.starts_with(target));
    if any_exists(&literal(text)) || roots.is_empty() {
        return Ok((literal(text), None));
    }
    let mut paths = literal(file);
    if is_pattern {
        paths.clear();
        for root in roots {
            let pattern = Path::new(&glob::Pattern::escape(&root.to_string_lossy())).join(file);
            let found = glob::glob(&pattern.to_string_lossy())?.flatten();
            paths.extend(found.filter(|path| is_generated || !path.starts_with(target)));
        }
    }
    if !any_exists(&paths) {
        let nested = format!("src/{file}");
        let advice = any_exists(&literal(&nested)).then(|| format!("; did you mean `src/{text}`?"));
        let problem =
            format!("no file in {} is `{file}`{}", roots[0].display(), advice.unwrap_or_default());
        // A plain path may be that of a file which the build has yet to make.
        ensure!(is_generated || !is_pattern && line.is_none(), problem);
        eprintln!("warning: bsan.toml has a suppression that cannot match yet: {problem}");
    }
    Ok((paths, line))
}

/// Compilers record some paths as they were given, and some with their links followed.
fn spellings(paths: impl Iterator<Item = PathBuf>) -> serde_json::Value {
    let both = paths.flat_map(|path| [path.canonicalize().ok(), Some(path.components().collect())]);
    both.flatten().map(|path| path.to_string_lossy().into_owned()).collect()
}

/// `folder` is that of the file.
pub(super) fn rules(
    list: &[Suppression],
    folder: &Path,
    workspace: &Workspace,
) -> Result<Vec<serde_json::Value>> {
    let names_crates = list.iter().any(|suppression| suppression.package.is_some());
    let packages = if names_crates { workspace.all_packages()? } else { vec![] };
    let rule = |(suppression, number): (&Suppression, usize)| {
        let rule = suppression.rule(folder, workspace, &packages);
        rule.with_context(|| format!("suppression {number} in bsan.toml can never match"))
    };
    list.iter().zip(1..).map(rule).collect()
}
