//! Makes a copy of a crate in which its own tests can be built.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bsan_tests::compile::run;
use serde::Deserialize;
use toml::{Table, Value};

use super::list::Suite;

/// Returns the package's folder. A copy that exists is kept, and with it its lock file.
pub fn prepare(suite: &Suite, directory: &Path) -> Result<PathBuf> {
    let sources = directory.join("sources");
    fs::create_dir_all(&sources)?;
    // The library's tests reach into their sibling packages.
    let (copy, inner) = match suite.is_in_toolchain() {
        true => (sources.join("library"), &*suite.name),
        false => (sources.join(format!("{}-{}", suite.name, suite.version)), ""),
    };
    if !copy.exists() {
        let scratch = tempfile::tempdir_in(&sources)?;
        let original = match suite.is_in_toolchain() {
            true => crate::setup_path("library-source")?,
            false => download(suite, scratch.path())?,
        };
        let partial = scratch.path().join("copy");
        run(Command::new("cp").arg("-RL").arg(original).arg(&partial))?;
        // These would keep the crates from sharing builds of their dependencies.
        let pins = ["Cargo.lock", ".cargo", "rust-toolchain", "rust-toolchain.toml"];
        run(Command::new("rm").arg("-rf").args(pins).current_dir(&partial))?;
        fs::rename(partial, &copy)?;
    }

    let package = copy.join(inner).components().collect::<PathBuf>();
    let (manifest, published) = (package.join("Cargo.toml"), package.join("Cargo.published.toml"));
    if !published.exists() {
        fs::copy(&manifest, &published)?;
    }
    let mut table: Table = toml::from_str(&fs::read_to_string(published)?)?;
    trim(&mut table, &suite.without);
    let text = toml::to_string(&table)?;
    // Some build scripts run again whenever a file of their package is touched.
    if fs::read_to_string(&manifest)? != text {
        fs::write(manifest, text)?;
    }
    Ok(package)
}

/// Has cargo fetch the crate from the user's registry.
fn download(suite: &Suite, scratch: &Path) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Metadata {
        packages: Vec<Package>,
    }
    #[derive(Deserialize)]
    struct Package {
        name: String,
        version: String,
        manifest_path: PathBuf,
    }
    let Suite { name, version, .. } = suite;
    let manifest = format!(
        "package = {{ name = 'download', edition = '2024' }}\nlib.path = 'lib.rs'\n[workspace]\n\
         [dependencies]\n{name} = {{ version = '={version}', default-features = false }}\n"
    );
    fs::write(scratch.join("Cargo.toml"), manifest)?;
    let mut cargo = Command::new("cargo");
    cargo.args(["metadata", "--format-version=1", "--filter-platform=host-tuple"]);
    let metadata: Metadata = serde_json::from_slice(&run(cargo.current_dir(scratch))?)?;
    let is_wanted = |package: &Package| (&package.name, &package.version) == (name, version);
    let package = metadata.packages.into_iter().find(is_wanted).context("cargo did not list it")?;
    Ok(package.manifest_path.with_file_name(""))
}

/// Leaves the library and its libtest targets, in the default profile, as a workspace of their own.
fn trim(manifest: &mut Table, without: &[String]) {
    for key in ["bench", "example", "profile", "lints"] {
        manifest.remove(key);
    }
    manifest.insert("workspace".into(), Table::new().into());
    if let Some(Value::Table(package)) = manifest.get_mut("package") {
        package.extend(["autobenches", "autoexamples"].map(|key| (key.into(), false.into())));
    }
    if let Some(Value::Array(tests)) = manifest.get_mut("test") {
        for test in tests.iter_mut().filter_map(Value::as_table_mut) {
            if test.get("harness") == Some(&false.into()) {
                test.insert("test".into(), false.into());
            }
        }
    }
    let drop_unwanted = |section: &mut Table| {
        if let Some(Value::Table(dependencies)) = section.get_mut("dev-dependencies") {
            dependencies.retain(|name, _| !without.iter().any(|unwanted| unwanted == name));
        }
    };
    drop_unwanted(manifest);
    if let Some(Value::Table(targets)) = manifest.get_mut("target") {
        targets
            .iter_mut()
            .filter_map(|(_, section)| section.as_table_mut())
            .for_each(drop_unwanted);
    }
}
