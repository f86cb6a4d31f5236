//! The embedded sources of the plugin and the runtimes. See the build script.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use walkdir::WalkDir;

use super::cache::Cache;
use super::host;
use crate::TARGET;
use crate::process::Run;

/// A package, in a workspace of its own.
pub struct Part {
    pub package: &'static str,
    /// A hash of what it is built from.
    pub key: &'static str,
    profile: &'static str,
    files: &'static [(&'static str, &'static [u8])],
}

include!(concat!(env!("OUT_DIR"), "/sources.rs"));

impl Part {
    /// Builds the package and copies out one product. All versions of a package take turns in one
    /// workspace, so that cargo rebuilds only what differs.
    pub fn build(
        &self,
        cache: &Cache,
        configure: impl FnOnce(&mut Command),
        product: &str,
        to: &Path,
    ) -> Result<()> {
        let _lock = cache.lock("build", self.package)?;
        let workspace = cache.path("build", self.package);
        self.write_out(&workspace)?;
        let mut cargo = host::cargo_build(&workspace)?;
        cargo.args(["--profile", self.profile, "--package", self.package]);
        // Another job of the set-up may be writing to the same terminal.
        cargo.env("CARGO_TERM_PROGRESS_WHEN", "never");
        configure(&mut cargo);
        cargo.run()?;
        let product = workspace.join("target").join(TARGET).join(self.profile).join(product);
        fs::copy(&product, to).with_context(|| format!("cannot copy {}", product.display()))?;
        Ok(())
    }

    /// Leaves exactly this part's files, touching none that is right already.
    fn write_out(&self, workspace: &Path) -> Result<()> {
        let mut wanted = HashSet::new();
        for (path, contents) in self.files {
            let path = workspace.join(path);
            if !fs::read(&path).is_ok_and(|old| old == *contents) {
                fs::create_dir_all(path.parent().context("a file has a folder")?)?;
                fs::write(&path, contents)?;
            }
            wanted.insert(path);
        }
        let target = workspace.join("target");
        for entry in
            WalkDir::new(workspace).into_iter().filter_entry(|entry| entry.path() != target)
        {
            let entry = entry?;
            if entry.file_type().is_file() && !wanted.contains(entry.path()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
