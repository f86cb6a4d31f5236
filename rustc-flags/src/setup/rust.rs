//! Finds or installs a Rust compiler that emits retags.

use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::llvm::Llvm;
use super::probe::{self, Probed};
use super::{apt, debian, host};
use crate::process::Run;
use crate::{TARGET, key};

/// The arguments with which rustup installs the release that bsan was made for.
const RUSTUP_INSTALL: [&str; 7] =
    ["toolchain", "install", "1.99", "--profile", "minimal", "--component", "rust-src"];

/// The newest release that bsan's own tests have passed with.
pub const NEWEST_TRIED: (u32, u32) = (1, 99);
const TRIED_LLVM: u32 = 22;

#[derive(Clone, Serialize, Deserialize)]
pub struct Rust {
    pub sysroot: PathBuf,
    pub probed: Probed,
    /// Where the checked standard library says that its source is. An archive may have moved it since.
    pub recorded_source: PathBuf,
}

/// What is built with it stays valid when an archive moves it.
impl Hash for Rust {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.probed.version, &self.recorded_source).hash(state);
    }
}

/// The compiler to use. Which LLVM it needs is known before it is installed.
pub enum Choice {
    Present(Rust),
    Debians { llvm_major: u32 },
}

impl Choice {
    pub fn make(cache: &Cache) -> Result<Choice> {
        if let Some(rustc) = env::var_os("BSAN_RUSTC") {
            let ask = Command::new(&rustc).args(["--print", "sysroot"]).read();
            let rust = ask.and_then(|sysroot| Rust::examine(cache, Path::new(&sysroot)));
            let why = || format!("BSAN_RUSTC ({}) is unsuitable", rustc.display());
            return rust.map(Choice::Present).with_context(why);
        }
        let (mut refusals, mut suitable) = (String::new(), Vec::new());
        // Once Debian's is installed it stays in use, and no other is examined.
        for sysroot in if cache.has_any("compiler") { vec![] } else { users_sysroots() } {
            match Rust::examine(cache, &sysroot) {
                Ok(rust) => suitable.push(rust),
                Err(why) => refusals += &format!("\n  {}: {why}", sysroot.display()),
            }
        }
        suitable.sort_by_key(|rust| {
            (!Llvm::may_be_of(rust.probed.llvm_major), !rust.is_tried(), !rust.is_from_install())
        });
        // An untried one is taken only if it was asked for, or Debian's cannot be had.
        let is_best =
            |rust: &Rust| rust.is_tried() || rust.is_from_install() || apt::mirrors().is_err();
        if let Some(rust) = suitable.into_iter().find(is_best) {
            return Ok(Choice::Present(rust));
        }
        let chosen = || {
            if cache.existing("debian", debian::RELEASE).is_none() {
                apt::mirrors()?;
            }
            let folder = cache.entry("debian", debian::RELEASE, |folder| {
                let major = debian::llvm_of_rust(folder)?;
                ensure!(
                    probe::LLVM_MAJORS.contains(&major),
                    "Debian's rustc now uses LLVM {major}"
                );
                Ok(fs::write(folder.join("llvm"), major.to_string())?)
            })?;
            anyhow::Ok(fs::read_to_string(folder.join("llvm"))?.parse()?)
        };
        Ok(Choice::Debians { llvm_major: chosen().with_context(|| advice() + &refusals)? })
    }

    pub fn llvm_major(&self) -> u32 {
        match self {
            Choice::Present(rust) => rust.probed.llvm_major,
            Choice::Debians { llvm_major } => *llvm_major,
        }
    }

    pub fn install(&self, cache: &Cache, llvm_libraries: &Path) -> Result<Rust> {
        if let Choice::Present(rust) = self {
            return Ok(rust.clone());
        }
        // The installed compiler holds these paths.
        let key = key::of(&(debian::RELEASE, debian::ALLOCATOR, llvm_libraries, &cache.root));
        let installed = cache.entry("compiler", &key, |root| {
            debian::install_rust(root, llvm_libraries)?;
            probe::run(|| tool(&root.join("usr"), "rustc")).map(drop)
        });
        Rust::examine(cache, &installed.with_context(advice)?.join("usr"))
    }
}

fn advice() -> String {
    let command = format!("rustup {}", RUSTUP_INSTALL.join(" "));
    let how = match host::on_path("rustup") {
        Some(_) => format!("Run `cargo bsan setup --install`, which runs `{command}`"),
        None => format!(
            "Install rustup and run `{command}`, or set BSAN_RUSTC to a Rust 1.99 or later that has \
             rust-src. A toolchain archive of bsan needs neither"
        ),
    };
    format!("no suitable rustc was found, and none could be installed. {how}")
}

/// `cargo bsan setup --install`.
pub fn install_with_rustup() -> Result<()> {
    host::on_path("rustup").context("`--install` needs rustup")?;
    Command::new("rustup").args(RUSTUP_INSTALL).arg("--no-self-update").run()
}

impl Rust {
    /// Probes a compiler, unless this very file has passed before.
    pub fn examine(cache: &Cache, sysroot: &Path) -> Result<Rust> {
        let about = fs::metadata(sysroot.join("bin/rustc"))?;
        let modified = about.modified()?.duration_since(SystemTime::UNIX_EPOCH)?;
        let key = key::of(&(sysroot, about.len(), modified, probe::key()));
        let probed = match cache.existing("probe", &key) {
            Some(folder) => serde_json::from_slice(&fs::read(folder.join("probed.json"))?)?,
            None => {
                let probed = probe::run(|| tool(sysroot, "rustc"))?;
                let text = serde_json::to_string(&probed)?;
                if !cache.frozen {
                    cache
                        .entry("probe", &key, |to| Ok(fs::write(to.join("probed.json"), text)?))?;
                }
                probed
            }
        };
        let library = library_source(sysroot);
        ensure!(
            library.join("std/Cargo.toml").exists(),
            "it lacks the standard library's source; `rustup component add rust-src --toolchain {}` adds that",
            sysroot.file_name().unwrap_or_default().display()
        );
        Ok(Rust { sysroot: sysroot.into(), probed, recorded_source: library })
    }

    /// Whether bsan's own tests have passed with this release, on this LLVM.
    pub fn is_tried(&self) -> bool {
        is_tried(self.release()) && self.probed.llvm_major == TRIED_LLVM
    }

    fn is_from_install(&self) -> bool {
        self.sysroot
            .file_name()
            .is_some_and(|it| it.to_string_lossy().starts_with(RUSTUP_INSTALL[2]))
    }

    pub fn rustc(&self) -> Command {
        tool(&self.sysroot, "rustc")
    }

    pub fn rustdoc(&self) -> Command {
        tool(&self.sysroot, "rustdoc")
    }

    pub fn library_source(&self) -> PathBuf {
        library_source(&self.sysroot)
    }

    pub fn libraries(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(TARGET).join("lib")
    }

    /// The copy of lld that rustup's compilers bring.
    pub fn own_linker(&self) -> Option<PathBuf> {
        Some(self.libraries().with_file_name("bin/gcc-ld/ld.lld")).filter(|path| path.is_file())
    }

    pub fn release(&self) -> &str {
        self.probed
            .version
            .lines()
            .next()
            .unwrap_or_default()
            .split(" (")
            .next()
            .unwrap_or_default()
    }
}

fn library_source(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib/src/rust/library")
}

fn tool(sysroot: &Path, name: &str) -> Command {
    let mut command = Command::new(sysroot.join("bin").join(name));
    command.env("RUSTC_BOOTSTRAP", "1");
    command
}

/// The toolchains that the user has: rustup's, or else the one on the path.
fn users_sysroots() -> Vec<PathBuf> {
    if host::on_path("rustup").is_none() {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).read();
        return sysroot.into_iter().map(PathBuf::from).collect();
    }
    let list = Command::new("rustup").args(["toolchain", "list", "--verbose"]).read();
    let path = |line: &str| line.find('/').map(|start| PathBuf::from(&line[start..]));
    let list = list.unwrap_or_default();
    // The toolchain `bsan` is this program.
    let others = list.lines().filter(|line| !line.starts_with("bsan "));
    others.filter_map(path).collect()
}

fn is_tried(release: &str) -> bool {
    let numbers: Vec<_> = release.trim_start_matches("rustc ").split('.').map(str::parse).collect();
    // A beta or a nightly has a word after its last number.
    matches!(numbers[..], [Ok(major), Ok(minor), Ok(_)] if (major, minor) <= NEWEST_TRIED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_stable_release_that_was_tried_is_spared() {
        assert!(is_tried("rustc 1.99.0") && is_tried("rustc 1.99.7"));
        for release in
            ["rustc 1.100.0", "rustc 2.0.0", "rustc 1.99.0-nightly", "rustc 1.99.0-beta.2", ""]
        {
            assert!(!is_tried(release), "{release}");
        }
    }
}
