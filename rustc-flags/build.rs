//! Embeds the sources of the plugin and the runtimes, which are built on the user's machine, and
//! hashes each of them for its cache key.

#[path = "src/key.rs"]
mod key;

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result};
use toml::{Table, Value};
use walkdir::WalkDir;

/// Each embedded package: its constant's name, its name, its folders and its profile.
const PARTS: [(&str, &str, &[&str], &str); 3] = [
    ("PLUGIN", "bsan-pass", &["abi", "llvm-pass"], "plugin"),
    ("WRAPPER", "bsan-wrapper", &["abi", "runtime-wrapper"], "runtime"),
    ("CORE", "bsan-core", &["abi", "runtime-report", "runtime-core"], "runtime"),
];

/// Paths from the workspace's root, with their contents.
type Files = Vec<(String, Vec<u8>)>;

fn main() -> Result<()> {
    let driver = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let root = driver.parent().context("cargo-bsan is built inside its workspace")?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let workspace: Table = read(root, "Cargo.toml")?.parse()?;
    let lock_text = read(root, "Cargo.lock")?;
    let lock: Table = lock_text.parse()?;

    let mut code = String::new();
    for (constant, package, folders, profile) in PARTS {
        let (mut files, mut versions) = (Files::new(), Vec::new());
        for folder in folders {
            let own = package_files(root, folder)?;
            versions.extend(dependency_versions(&lock, &own[0].1)?);
            files.extend(own);
        }
        let key = key::of(&(&files, versions, workspace["profile"][profile].to_string()));

        let mut manifest = workspace.clone();
        manifest["workspace"]["members"] = folders.to_vec().into();
        manifest["workspace"].as_table_mut().context("no [workspace]")?.remove("default-members");
        // The others name packages that are not there, which cargo would warn of.
        manifest["profile"].as_table_mut().context("no [profile]")?.retain(|it, _| it == profile);
        files.push(("Cargo.toml".into(), manifest.to_string().into()));
        files.push(("Cargo.lock".into(), lock_text.clone().into()));

        write!(code, "pub const {constant}: Part = Part {{ package: {package:?}, key: {key:?}, ")?;
        writeln!(code, "profile: {profile:?}, files: &[")?;
        for (path, contents) in files {
            let copy = out.join(package).join(&path);
            fs::create_dir_all(copy.parent().context("a file has a folder")?)?;
            fs::write(&copy, contents)?;
            writeln!(code, "({path:?}, include_bytes!({copy:?})),")?;
        }
        code += "]};\n";
    }
    let driver_key = key::of(&package_files(root, "rustc-flags")?);
    writeln!(code, "pub const DRIVER_KEY: &str = {driver_key:?};")?;
    Ok(fs::write(out.join("sources.rs"), code)?)
}

fn watch(path: &str) {
    println!("cargo::rerun-if-changed=../{path}");
}

fn read(root: &Path, path: &str) -> Result<String> {
    watch(path);
    fs::read_to_string(root.join(path)).with_context(|| format!("cannot read {path}"))
}

/// What a package is built from, its manifest first: not its tests, benchmarks or their dependencies.
fn package_files(root: &Path, folder: &str) -> Result<Files> {
    watch(folder);
    let manifest_path = format!("{folder}/Cargo.toml");
    let mut manifest: Table = read(root, &manifest_path)?.parse()?;
    manifest.retain(|name, _| !matches!(name, "dev-dependencies" | "test" | "bench" | "example"));
    let mut files = vec![(manifest_path, manifest.to_string().into())];

    let walk = WalkDir::new(root.join(folder)).min_depth(1).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        let unbuilt = ["Cargo.toml", "tests", "benches", "examples", "target"].contains(&&*name);
        !(name.starts_with('.') || entry.depth() == 1 && unbuilt)
    }) {
        let entry = entry?;
        if entry.file_type().is_file() {
            let path = entry.path().strip_prefix(root)?.to_string_lossy().into_owned();
            files.push((path, fs::read(entry.path())?));
        }
    }
    Ok(files)
}

/// The locked versions of a package's direct dependencies. What the lock file says of indirect ones
/// varies with the features that unrelated members of the workspace ask for.
fn dependency_versions(lock: &Table, manifest: &[u8]) -> Result<Vec<String>> {
    let manifest: Table = str::from_utf8(manifest)?.parse()?;
    let package = manifest["package"]["name"].as_str().context("a package has a name")?;
    let sections = ["dependencies", "build-dependencies"].map(|section| manifest.get(section));
    let declared: Vec<&String> =
        sections.into_iter().flatten().filter_map(Value::as_table).flat_map(Table::keys).collect();
    let packages = lock["package"].as_array().context("Cargo.lock lists no packages")?;
    let find = |name: &str, version: Option<&str>| {
        let matches = |locked: &&Value| {
            locked["name"].as_str() == Some(name)
                && version.is_none_or(|version| locked["version"].as_str() == Some(version))
        };
        packages.iter().find(matches).with_context(|| format!("Cargo.lock lacks {name}"))
    };
    let mut versions = Vec::new();
    let dependencies = find(package, None)?.get("dependencies").and_then(Value::as_array);
    for dependency in dependencies.into_iter().flatten().filter_map(Value::as_str) {
        let mut words = dependency.split(' ');
        let name = words.next().unwrap_or_default();
        if declared.iter().any(|declared| *declared == name) {
            versions.push(format!("{name} {}", find(name, words.next())?["version"]));
        }
    }
    Ok(versions)
}
