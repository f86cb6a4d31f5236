//! `bsan-baseline.toml`: the findings that a team has accepted. An entry names its place by its text,
//! and not by its line, so it holds while the code around it changes.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::suppressions::parse_kind;

pub const FILE: &str = "bsan-baseline.toml";
/// Begins the name of each entry's rule, which the runtime gives back when it matches.
pub const RULE_PREFIX: &str = "baseline ";

const VERSION: u32 = 1;
const HEADING: &str = "# Findings that `cargo bsan test --save-baseline` accepted. Delete an entry once it is mended.\n";

#[derive(Debug, Default, PartialEq)]
pub struct Baseline {
    pub entries: BTreeSet<Accepted>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: u32,
    #[serde(default)]
    accepted: BTreeSet<Accepted>,
}

/// Its fields but the last two describe the cause.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Accepted {
    /// The end of its path.
    pub file: String,
    pub function: Option<String>,
    pub code: Option<String>,
    pub kind: String,
    /// For a memory error, the function and the line of the access. One line may end the memory of many
    /// bugs.
    pub used_in: Option<String>,
    pub used_by: Option<String>,
}

impl Baseline {
    pub fn load(folder: &Path) -> Result<Baseline> {
        let path = folder.join(FILE);
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Baseline::default()),
            text => {
                Baseline::parse(&text.with_context(|| format!("cannot read {}", path.display()))?)
                    .with_context(|| format!("{} is invalid", path.display()))
            }
        }
    }

    fn parse(text: &str) -> Result<Baseline> {
        let table: toml::Table = text.parse()?;
        let version = table.get("version").and_then(toml::Value::as_integer);
        if let Some(later) = version.filter(|version| *version > VERSION.into()) {
            anyhow::bail!(
                "it has version {later}, but this bsan reads only {VERSION}; update bsan"
            );
        }
        let Stored { version, accepted } = toml::from_str(text)?;
        ensure!(version == VERSION, "`version` must be {VERSION}, not {version}");
        let checked = |entry: Accepted| {
            ensure!(!entry.file.trim().is_empty(), "`file` is empty");
            Ok(Accepted { kind: parse_kind(&entry.kind)?.name().into(), ..entry })
        };
        Ok(Baseline { entries: accepted.into_iter().map(checked).collect::<Result<_>>()? })
    }

    pub fn save(self, folder: &Path) -> Result<()> {
        let stored = Stored { version: VERSION, accepted: self.entries };
        let (path, text) = (folder.join(FILE), format!("{HEADING}{}", toml::to_string(&stored)?));
        let draft = path.with_extension("toml.new");
        fs::write(&draft, text)
            .and_then(|()| fs::rename(&draft, &path))
            .with_context(|| format!("cannot write {}", path.display()))
    }

    pub(super) fn rules(&self) -> impl Iterator<Item = Value> {
        self.entries.iter().enumerate().map(|(number, entry)| {
            let is_of_access = entry.used_in.is_some() || entry.used_by.is_some();
            let access = json!({"function": entry.used_in, "code": entry.used_by});
            json!({
                "name": format!("{RULE_PREFIX}{number}"),
                "kinds": [entry.kind],
                "cause": {"path_end": entry.file, "function": entry.function, "code": entry.code},
                "access": is_of_access.then_some(access),
            })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = "version = 1\n[[accepted]]\nfile = 'a.rs'\nkind = 'out-of-bounds'\n";

    #[test]
    fn a_file_is_read_however_it_was_saved_and_mistakes_are_named() {
        let baseline = Baseline::parse(SAMPLE).unwrap();
        assert_eq!(baseline.entries.len(), 1);
        let saved = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n").replace("out-", "Out-"));
        assert_eq!(Baseline::parse(&saved).unwrap(), baseline);
        for (old, new, message) in [
            ("= 1", "= 2\nnew = 1", "update bsan"),
            ("bounds", "bonds", "did you mean `out-of-bounds`?"),
            ("file", "path", "unknown field `path`"),
            ("a.rs", "", "`file` is empty"),
        ] {
            let error = format!("{:#}", Baseline::parse(&SAMPLE.replace(old, new)).unwrap_err());
            assert!(error.contains(message), "{error}");
        }
    }
}
