//! Builds the stand-in for the crate `test`, whose source is in `harness/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::cache::Cache;
use super::kit::Plugin;
use super::rust::Rust;
use crate::instrument::instrument;
use crate::key;
use crate::rustc_args::Args;

const SOURCES: [(&str, &str); 3] = [
    ("lib.rs", include_str!("../../harness/lib.rs")),
    ("apart.rs", include_str!("../../harness/apart.rs")),
    ("captured.rs", include_str!("../../harness/captured.rs")),
];
const LIBRARY: &str = "libtest.rlib";

/// Gives none if libtest has changed too much. Tests then run under libtest itself, still checked.
pub fn build(
    cache: &Cache,
    rust: &Rust,
    plugin: &Plugin,
    sysroot: &Path,
) -> Result<Option<PathBuf>> {
    let key = key::of(&(sysroot.file_name(), SOURCES, include_str!("harness.rs")));
    let folder = cache.entry("harness", &key, |folder| {
        for (name, text) in SOURCES {
            fs::write(folder.join(name), text)?;
        }
        // Under this name and this path, reports take it for part of the standard library.
        let pretended = plugin.library_source.join("test/bsan");
        let mut args = Args::default();
        args.push("--crate-name=test");
        args.push(format!("--remap-path-prefix={}={}", folder.display(), pretended.display()));
        args.push(format!("--sysroot={}", sysroot.display()));
        for arg in ["--crate-type=rlib", "--edition=2024", "-Cmetadata=bsan", "-Copt-level=1"] {
            args.push(arg);
        }
        args.push(folder.join("lib.rs").display().to_string());
        instrument(&mut args);
        let mut rustc = rust.rustc();
        plugin.configure_rustc(&mut rustc, None)?;
        rustc.env_remove(Plugin::LOCALS);
        let errors = fs::File::create(folder.join("errors.txt"))?;
        let status = args.run(rustc.current_dir(folder).stderr(errors))?;
        // Only an error in the code says something of the compiler, and may be remembered.
        let errors = fs::read_to_string(folder.join("errors.txt"))?;
        ensure!(
            status.success() || errors.contains("error[E"),
            "rustc failed ({status}):\n{errors}"
        );
        Ok(())
    })?;
    Ok(Some(folder.join(LIBRARY)).filter(|library| library.exists()))
}
