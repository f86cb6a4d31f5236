//! Makes a copy of a crate in which its own tests can be built.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use bsan_tests::command::run;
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

/// Crates are often published without some files of their tests. Puts comments in place of each
/// file that a build's log misses, so that the other tests build. Returns whether there was one.
pub fn stand_in_for_missing(package: &Path, log: &str) -> Result<bool> {
    let names = log.lines().filter_map(|line| {
        let data = || line.strip_prefix("error: couldn't read `")?.split_once("`: No such file");
        data().or_else(|| line.split_once(", create file \"")?.1.split_once('"'))
    });
    let mut is_changed = false;
    for path in names.filter_map(|(name, _)| inside(package, Path::new(name))) {
        if !path.exists() {
            fs::create_dir_all(path.with_file_name(""))?;
            let line = |number| format!("// Line {number} stands in for what was not published.\n");
            fs::write(path, (0..1000).map(line).collect::<String>())?;
            is_changed = true;
        }
    }
    Ok(is_changed)
}

/// None if the name leads out of the package.
fn inside(package: &Path, name: &Path) -> Option<PathBuf> {
    let mut path = PathBuf::new();
    for component in name.components() {
        match component {
            Component::Normal(part) => path.push(part),
            Component::ParentDir if path.pop() => {}
            Component::CurDir => {}
            _ => return None,
        }
    }
    Some(package.join(path))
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
    if let Some(Value::Table(features)) = manifest.get_mut("features") {
        let is_unwanted = |item: &str| {
            without.iter().any(|name| item == name || item.split(['/', '?']).next() == Some(name))
        };
        for items in features.iter_mut().filter_map(|(_, items)| items.as_array_mut()) {
            items.retain(|item| !item.as_str().is_some_and(is_unwanted));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_files_inside_the_package_get_stand_ins() {
        let directory = tempfile::tempdir().unwrap();
        let package = &directory.path().join("package");
        let missing = |name| format!("error: couldn't read `{name}`: No such file or directory\n");
        let log = missing("src/../assets/a.txt") + &missing("src/../../b.txt");
        assert!(stand_in_for_missing(package, &log).unwrap());
        assert!(package.join("assets/a.txt").exists());
        assert!(!directory.path().join("b.txt").exists());
        assert!(!stand_in_for_missing(package, &log).unwrap());
    }

    #[test]
    fn features_lose_what_is_left_out() {
        let text = "features.all = ['std', 'a/x', 'a?/y', 'ab/x', 'b/x', 'b/y']";
        let mut manifest: Table = toml::from_str(text).unwrap();
        trim(&mut manifest, &["a".into(), "b/x".into()]);
        assert_eq!(manifest["features"]["all"], vec!["std", "ab/x", "b/y"].into());
    }
}
