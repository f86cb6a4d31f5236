//! Finds or installs LLVM: its headers for the plugin, clang, lld and the binary tools.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::apt::{Apt, LIBRARIES};
use super::cache::Cache;
use super::host;
use crate::process::{Run, progress};

/// The major version that the plugin is written for.
pub const MAJOR: &str = "22";

const TOOLS: [&str; 8] =
    ["clang", "clang++", "ld.lld", "llvm-ar", "llvm-objcopy", "llvm-readelf", "opt", "FileCheck"];

/// The last two serve only the project's own tests.
const NEEDED_TOOLS: usize = 6;

#[derive(Clone, Serialize, Deserialize)]
pub struct Llvm {
    pub prefix: PathBuf,
    pub version: String,
    /// Holds `libLLVM`.
    pub libraries: PathBuf,
}

impl Llvm {
    pub fn find_or_install(cache: &Cache) -> Result<Llvm> {
        if let Some(prefix) = env::var_os("BSAN_LLVM") {
            return Llvm::at(&std::path::absolute(prefix)?).context("BSAN_LLVM is unsuitable");
        }
        // Once installed it stays in use, since the installed rustc may rely on it.
        if cache.existing("llvm", MAJOR).is_none()
            && let Some(found) = system_prefixes().find_map(|prefix| Llvm::at(&prefix).ok())
        {
            return Ok(found);
        }
        let root = cache.entry("llvm", MAJOR, install).with_context(|| {
            format!(
                "LLVM {MAJOR} was not found and could not be installed. Install its headers, \
                 clang and lld (Debian: llvm-{MAJOR}-dev clang-{MAJOR} lld-{MAJOR}), or set \
                 BSAN_LLVM to their prefix"
            )
        })?;
        let llvm = Llvm::at(&root.join(debian_prefix()))?;
        Ok(Llvm { libraries: root.join(LIBRARIES), ..llvm })
    }

    fn at(prefix: &Path) -> Result<Llvm> {
        let header = prefix.join("include/llvm/Config/llvm-config.h");
        let text = fs::read_to_string(&header)
            .with_context(|| format!("cannot read {}", header.display()))?;
        let version = text
            .lines()
            .find_map(|line| line.strip_prefix("#define LLVM_VERSION_STRING "))
            .with_context(|| format!("{} names no version", header.display()))?
            .trim_matches('"');
        ensure!(version.split('.').next() == Some(MAJOR), "it is LLVM {version}, not {MAJOR}");
        let llvm =
            Llvm { prefix: prefix.into(), version: version.into(), libraries: prefix.join("lib") };
        for name in &TOOLS[..NEEDED_TOOLS] {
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
}

fn debian_prefix() -> String {
    format!("usr/lib/llvm-{MAJOR}")
}

fn system_prefixes() -> impl Iterator<Item = PathBuf> {
    [format!("llvm-config-{MAJOR}"), "llvm-config".to_owned()].into_iter().filter_map(|name| {
        let program = host::on_path(&name)?.canonicalize().ok()?;
        program.ancestors().nth(2).map(Path::to_owned)
    })
}

/// Unpacks the system's own packages into `root`.
fn install(root: &Path) -> Result<()> {
    progress("Installing", format_args!("LLVM {MAJOR} into {}", root.display()));
    let apt = Apt::for_this_system(root)?;
    let packages = [
        "libllvm#",
        "libclang-cpp#",
        "libclang-common-#-dev",
        "libclang-rt-#-dev",
        "clang-#",
        "lld-#",
        "llvm-#",
        "llvm-#-dev",
        "llvm-#-tools",
    ];
    apt.unpack(&packages.map(|name| name.replace('#', MAJOR)), root)?;
    apt.unpack_missing_dependencies(&format!("libllvm{MAJOR}"), root)?;

    // The plugin takes LLVM from the compiler, so the static libraries are dead weight.
    let prefix = root.join(debian_prefix());
    for entry in fs::read_dir(prefix.join("lib"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "a") {
            fs::remove_file(path)?;
        }
    }

    let patchelf = apt.patchelf()?;
    let libraries = root.join(LIBRARIES);
    let mut files = TOOLS.map(|name| prefix.join("bin").join(name)).to_vec();
    // A RUNPATH serves only direct dependencies, so each library needs its own.
    for entry in fs::read_dir(&libraries)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().to_string_lossy().contains(".so") {
            files.push(entry.path());
        }
    }
    for file in files {
        Command::new(&patchelf)
            .arg("--set-rpath")
            .arg(&libraries)
            .arg(file.canonicalize()?)
            .read()?;
    }
    Command::new(prefix.join("bin/clang")).arg("--version").read()?;
    Ok(())
}
