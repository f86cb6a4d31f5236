//! `bsan.toml`, at the root of a workspace or of a project that cargo does not build.

pub mod baseline;
mod scope;
mod suppressions;
pub mod words;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use bsan_abi::checks::Switch;
use toml::{Table, Value};

use self::baseline::Baseline;
pub use self::scope::{Paths, Scope};
pub use self::suppressions::Suppression;
use self::words::refuse_unknown_keys;
use crate::workspace::Workspace;

pub const FILE: &str = "bsan.toml";

/// A file that names no version is of the first.
const VERSION: i64 = 1;

#[derive(Debug, Default, PartialEq)]
pub struct Config {
    /// The file, if there is one.
    pub path: Option<PathBuf>,
    pub scope: Scope,
    pub suppressions: Vec<Suppression>,
    pub baseline: Baseline,
    /// The checks that it switches on or off, by name.
    pub switches: BTreeMap<&'static str, bool>,
}

/// What a configuration comes to in one workspace. It is part of the kit.
#[derive(Clone, Default, Hash, PartialEq)]
pub struct Settings {
    pub scope: Paths,
    /// In the runtime's form, if there are any.
    pub suppressions: Option<String>,
}

impl Config {
    pub fn load(workspace: &Workspace) -> Result<Config> {
        refuse_misplaced(workspace)?;
        // Another workspace's file is that workspace's own.
        let is_own = |it: &PathBuf| *it == workspace.root || !it.join("Cargo.toml").exists();
        let Some(folder) = Config::nearest_folder(&workspace.root).filter(is_own) else {
            return Ok(Config { baseline: Baseline::load(&workspace.root)?, ..Config::default() });
        };
        let path = folder.join(FILE);
        let text =
            fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let config =
            Config::parse(&text).with_context(|| format!("{} is invalid", path.display()))?;
        Ok(Config { path: Some(path), baseline: Baseline::load(&folder)?, ..config })
    }

    /// Where the file is or would be, and the baseline with it.
    pub fn folder<'a>(&'a self, workspace_root: &'a Path) -> &'a Path {
        self.path.as_deref().and_then(Path::parent).unwrap_or(workspace_root)
    }

    /// The first that has the file, from a folder upwards.
    pub fn nearest_folder(start: &Path) -> Option<PathBuf> {
        start.ancestors().find(|folder| folder.join(FILE).exists()).map(PathBuf::from)
    }

    fn parse(text: &str) -> Result<Config> {
        let mut table: Table = text.parse()?;
        // A later version's keys would only seem mistyped.
        match table.remove("version") {
            None | Some(Value::Integer(VERSION)) => {}
            Some(Value::Integer(later)) if later > VERSION => {
                bail!("it has version {later}, but this bsan reads only {VERSION}; update bsan")
            }
            Some(other) => bail!("`version` must be {VERSION}, not {other}"),
        }
        let names = Switch::ALL.map(Switch::name);
        refuse_unknown_keys(&table, &[&["version", "scope", "suppress"], &names[..]].concat())?;
        let switches = names.into_iter().filter_map(|name| {
            let is_on = table.get(name)?.as_bool();
            Some(
                is_on
                    .map(|is_on| (name, is_on))
                    .with_context(|| format!("`{name}` must be true or false")),
            )
        });
        let scope = table.get("scope").map(Scope::parse).transpose()?.unwrap_or_default();
        let entries = match table.get("suppress") {
            None => &[][..],
            Some(Value::Array(entries)) => entries,
            Some(_) => bail!("each suppression must begin with `[[suppress]]`"),
        };
        let suppressions = entries.iter().zip(1..).map(|(entry, number)| {
            Suppression::parse(entry).with_context(|| format!("in suppression {number}"))
        });
        Ok(Config {
            scope,
            switches: switches.collect::<Result<_>>()?,
            suppressions: suppressions.collect::<Result<_>>()?,
            ..Config::default()
        })
    }

    pub fn settings(&self, workspace: &Workspace) -> Result<Settings> {
        let mut rules =
            suppressions::rules(&self.suppressions, self.folder(&workspace.root), workspace)?;
        rules.extend(self.baseline.rules());
        // With no kinds, it suppresses nothing.
        let switches = serde_json::json!({"switches": self.switches, "kinds": []});
        rules.extend((!self.switches.is_empty()).then_some(switches));
        Ok(Settings {
            scope: self.scope.paths(workspace),
            suppressions: (!rules.is_empty()).then(|| serde_json::Value::from(rules).to_string()),
        })
    }

    pub fn lets_any_pass(&self) -> bool {
        !self.suppressions.is_empty() || !self.baseline.entries.is_empty()
    }
}

/// A file that would be ignored must not seem to be in force.
fn refuse_misplaced(workspace: &Workspace) -> Result<()> {
    let wanted = workspace.root.join(FILE);
    let is_config = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.trim_start_matches('.').eq_ignore_ascii_case(FILE)
    };
    let of_tools = [".cargo", ".config"].map(|name| workspace.root.join(name));
    let folders = workspace.members.iter().map(|member| member.folder());
    for folder in folders.chain([&*workspace.root, &of_tools[0], &of_tools[1]]) {
        let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        if let Some(other) = paths.filter(is_config).find(|path| *path != wanted) {
            bail!("{} would be ignored; move it to {}", other.display(), wanted.display());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str =
        "version = 1\nscope = 'workspace'\n[[suppress]]\ncrate = 'old'\nreason = 'Reported'\n";

    #[test]
    fn a_file_from_windows_is_the_same() {
        let config = Config::parse(SAMPLE).unwrap();
        assert_eq!((&config.scope, config.suppressions.len()), (&Scope::Workspace, 1));
        let saved = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
        assert_eq!(Config::parse(&saved).unwrap(), config);
        assert_eq!(Config::parse("").unwrap(), Config::default());
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message) in [
            ("version = 2\nnew = 1", "it has version 2, but this bsan reads only 1"),
            ("version = '1'", "`version` must be 1"),
            ("scoep = 'all'", "there is no key `scoep`; did you mean `scope`?"),
            ("[[suppressions]]", "did you mean `suppress`?"),
            ("zzz = 1", "the keys here are `version`, `scope`, `suppress`"),
            ("[suppress]\ncrate = 'a'", "must begin with `[[suppress]]`"),
            ("scope = 'workspce'", "did you mean `workspace`?"),
            ("detect_leaks = 1", "`detect_leaks` must be true or false"),
            ("detect_leak = true", "did you mean `detect_leaks`?"),
            ("[[suppress]]\ndetect_leaks = true", "`detect_leaks` must come before"),
            ("scope = []", "`scope` lists nothing"),
            ("scope = ['my-crate::f']", "has `_` for `-` here"),
            ("scope = ['crate::f']", "must begin with the crate's own name"),
            ("scope = ['std::vec']", "only with `scope = \"all\"`"),
            ("[[suppress]]\ncrate = 'a'", "in suppression 1: it needs a `reason`"),
            ("[[suppress]]\ncrate = 'a'\nreason = ' '", "`reason` is empty"),
            ("[[suppress]]\nreason = 'r'", "it needs a `crate`, a `function`, a `file` or a"),
            ("[[suppress]]\nkind = 'out-of-bound'", "did you mean `out-of-bounds`?"),
            ("[[suppress]]\nkind = []", "`kind` lists nothing"),
            ("[[suppress]]\nmatch = 'caller'", "must be \"access\" or \"cause\""),
            ("[[suppress]]\nfuncton = 'f'", "did you mean `function`?"),
            ("[[suppress]]\nfile = 3", "`file` must be a string"),
            ("[[suppress]]\nscope = 'all'", "`scope` must come before"),
        ] {
            let error = format!("{:#}", Config::parse(text).unwrap_err());
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
