//! Finds or installs LLVM. Every build needs its headers, for the plugin, and three binary tools. Only C
//! and C++ need clang.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::apt::{self, LIBRARIES};
use super::cache::Cache;
use super::packages::{self, Wanted};
use super::{conda, debian, host};
use crate::key;
use crate::process::{Run, progress};

const BINARY_TOOLS: [&str; 3] = ["llvm-ar", "llvm-objcopy", "llvm-readelf"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Llvm {
    pub prefix: PathBuf,
    pub version: String,
    pub major: u32,
    /// Holds `libLLVM`.
    pub libraries: PathBuf,
    /// What its clang needs in order to act as the system's would.
    pub clang_flags: Vec<String>,
}

impl Llvm {
    pub fn find_or_install(cache: &Cache, major: u32) -> Result<Llvm> {
        if let Some(prefix) = env::var_os("BSAN_LLVM") {
            return Llvm::at(&std::path::absolute(prefix)?, major)
                .context("BSAN_LLVM is unsuitable");
        }
        Llvm::of_version(cache, major)
    }

    pub fn of_version(cache: &Cache, major: u32) -> Result<Llvm> {
        let key = format!("{major}-{}", key::of(&debian::LLVM_PACKAGES));
        let from_debian = || {
            let root = cache.entry("llvm", &key, |root| debian::install_llvm(root, major))?;
            let llvm = Llvm::at(&root.join(debian::llvm_prefix(major)), major)?;
            Ok(Llvm { libraries: root.join(LIBRARIES), ..llvm })
        };
        let from_conda = || {
            let root = cache.entry("conda", &major.to_string(), |root| {
                progress(
                    "Installing",
                    format_args!("conda-forge's LLVM {major} into {}", root.display()),
                );
                conda::install(root, major)
            })?;
            let llvm = Llvm::at(&root.join(conda::PREFIX), major)?;
            Ok(Llvm { clang_flags: conda::CLANG_FLAGS.map(String::from).into(), ..llvm })
        };
        // Once installed it stays in use, since the installed rustc may rely on it.
        if cache.existing("llvm", &key).is_some() {
            return from_debian();
        } else if cache.existing("conda", &major.to_string()).is_some() {
            return from_conda();
        }
        let system = system_prefixes(major).filter_map(|prefix| Llvm::at(&prefix, major).ok());
        let system = system.min_by_key(|llvm| llvm.clang("clang").is_err());
        let installed = match system {
            Some(whole) if whole.clang("clang").is_ok() => return Ok(whole),
            _ if apt::mirrors().is_ok() => from_debian(),
            _ if conda::manager().is_some() => from_conda(),
            Some(without_clang) => return Ok(without_clang),
            None => Err(anyhow!(
                "bsan installs it by itself only on Debian, or with micromamba or pixi"
            )),
        };
        installed.with_context(|| {
            format!(
                "LLVM {major} was not found and could not be installed. Install it with {}, and for C \
                 and C++ also {}. Or set BSAN_LLVM to its prefix",
                packages::advice(Wanted::Llvm(major)),
                packages::advice(Wanted::Clang(major)),
            )
        })
    }

    /// Whether `BSAN_LLVM` leaves room for a compiler of this version.
    pub fn may_be_of(major: u32) -> bool {
        env::var_os("BSAN_LLVM").is_none_or(|prefix| Llvm::at(prefix.as_ref(), major).is_ok())
    }

    fn at(prefix: &Path, major: u32) -> Result<Llvm> {
        let header = prefix.join("include/llvm/Config/llvm-config.h");
        let read = |path: &Path| fs::read_to_string(path);
        // Fedora keeps one for each word size, behind a header that chooses.
        let text = read(&header.with_file_name("llvm-config-64.h")).or_else(|_| read(&header));
        let text = text.with_context(|| format!("cannot read {}", header.display()))?;
        let version = text
            .lines()
            .find_map(|line| line.strip_prefix("#define LLVM_VERSION_STRING "))
            .with_context(|| format!("{} names no version", header.display()))?
            .trim_matches('"');
        let is_same = version.split('.').next() == Some(&major.to_string());
        ensure!(is_same, "it is LLVM {version}, and the Rust compiler uses {major}");
        let libraries = ["lib64", "lib"].map(|name| prefix.join(name));
        let libraries = libraries.iter().find(|it| it.join(format!("libLLVM-{major}.so")).exists());
        let llvm = Llvm {
            prefix: prefix.into(),
            version: version.into(),
            major,
            libraries: libraries.cloned().unwrap_or_else(|| prefix.join("lib")),
            clang_flags: vec![],
        };
        for name in BINARY_TOOLS {
            ensure!(llvm.tool(name).is_file(), "{} is missing", llvm.tool(name).display());
        }
        Ok(llvm)
    }

    pub fn bin(&self) -> PathBuf {
        self.prefix.join("bin")
    }

    pub fn include(&self) -> PathBuf {
        self.prefix.join("include")
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        self.bin().join(name)
    }

    /// `name` is `clang` or `clang++`.
    pub fn clang(&self, name: &str) -> Result<Command> {
        let (program, major) = (self.tool(name), self.major);
        ensure!(
            program.is_file(),
            "checking C and C++ needs {}. Install it with {}",
            program.display(),
            packages::advice(Wanted::Clang(major))
        );
        let mut clang = Command::new(program);
        clang.args(&self.clang_flags);
        Ok(clang)
    }

    /// What build scripts that use bindgen should load, unless the system has one for them to find.
    pub fn libclang_for_bindgen(&self) -> Option<PathBuf> {
        let is_libclang = |name: &str| {
            (name.starts_with("libclang.so")
                || name.starts_with("libclang-") && name.contains(".so"))
                && !name.starts_with("libclang-cpp")
        };
        let own = fs::read_dir(&self.libraries).ok()?.flatten();
        let own = own.map(|entry| entry.path()).find(|path| {
            path.is_file()
                && path.file_name().and_then(|name| name.to_str()).is_some_and(is_libclang)
        })?;
        let known = Command::new("/sbin/ldconfig").arg("-p").read().unwrap_or_default();
        let has_one =
            known.split_whitespace().any(is_libclang) || host::on_path("llvm-config").is_some();
        // It may need newer libraries than a build script has.
        let loads = || {
            Command::new(Path::new("/lib64").join(debian::LOADER)).arg("--list").arg(&own).read()
        };
        (!has_one && loads().is_ok()).then_some(own)
    }
}

/// Where the distributions put it: Debian and Ubuntu, Fedora, Arch, and any for its own version.
fn system_prefixes(major: u32) -> impl Iterator<Item = PathBuf> {
    let on_path =
        [format!("llvm-config-{major}"), "llvm-config".to_owned()].into_iter().filter_map(|name| {
            let program = host::on_path(&name)?.canonicalize().ok()?;
            program.ancestors().nth(2).map(Path::to_owned)
        });
    let usual =
        ["lib/llvm-", "lib64/llvm", "lib/llvm"].map(|start| format!("/usr/{start}{major}").into());
    on_path.chain(usual)
}
