//! The edits after which a crate's tests are built again.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

const TEST: &str = r#"
#[test]
fn added_by_the_benchmark() {
    let words: std::vec::Vec<&str> = "one more test".split(' ').collect();
    assert_eq!(words, ["one", "more", "test"]);
}
"#;

/// Paths are from the package's folder.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Edits {
    /// The file that gains a test.
    add_test_to: PathBuf,
    /// The file in which the first `from` becomes `to`.
    change: PathBuf,
    from: String,
    to: String,
}

impl Edits {
    pub(crate) fn add_test(&self, package: &Path) -> Result<()> {
        edit(&package.join(&self.add_test_to), |text| Ok(text + TEST))
    }

    pub(crate) fn change_line(&self, package: &Path) -> Result<()> {
        edit(&package.join(&self.change), |text| {
            ensure!(text.contains(&self.from), "it has no `{}`", self.from);
            Ok(text.replacen(&self.from, &self.to, 1))
        })
    }
}

fn edit(path: &Path, change: impl FnOnce(String) -> Result<String>) -> Result<()> {
    let edit = || anyhow::Ok(fs::write(path, change(fs::read_to_string(path)?)?)?);
    edit().with_context(|| format!("cannot edit {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_changes_and_an_edit_that_would_change_nothing_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("lib.rs");
        let (from, to) = ("a < b".into(), "b > a".into());
        let edits = Edits { add_test_to: "lib.rs".into(), change: "lib.rs".into(), from, to };
        fs::write(&file, "a < b\na < b\n").unwrap();
        edits.change_line(folder.path()).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "b > a\na < b\n");
        fs::write(&file, "").unwrap();
        let error = format!("{:#}", edits.change_line(folder.path()).unwrap_err());
        assert!(error.contains("lib.rs: it has no `a < b`"), "{error}");
    }
}
