//! Finds or installs a Rust compiler that emits retags.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::apt::{Apt, LIBRARIES};
use super::cache::Cache;
use super::host;
use super::llvm;
use crate::process::{Run, progress};
use crate::{TARGET, key};

/// The Debian release whose backports have a suitable compiler.
const RELEASE: &str = "trixie";

/// The package and the library. Official compilers have it built in, and it spares a twentieth of a build.
const ALLOCATOR: (&str, &str) = ("libjemalloc2", "libjemalloc.so.2");

/// The form of the call that the pass understands: pointer, size, flags, cell and pin ranges.
const RETAG: &str = "declare ptr @__rust_retag_reg(ptr, i64, i8, ptr, ptr)";

#[derive(Hash, Serialize, Deserialize)]
pub struct Rust {
    pub sysroot: PathBuf,
    /// The output of `rustc -vV`.
    version: String,
}

impl Rust {
    pub fn find_or_install(cache: &Cache, llvm_libraries: &Path) -> Result<Rust> {
        if let Some(rustc) = env::var_os("BSAN_RUSTC") {
            let ask = Command::new(&rustc).args(["--print", "sysroot"]).read();
            return ask
                .and_then(|sysroot| Rust::examine(cache, Path::new(&sysroot)))
                .with_context(|| format!("BSAN_RUSTC ({}) is unsuitable", rustc.display()));
        }
        // The installed compiler holds these paths.
        let key = key::of(&(RELEASE, ALLOCATOR, llvm_libraries, &cache.root));
        if cache.existing("compiler", &key).is_none()
            && let Some(found) =
                users_sysroots().iter().find_map(|it| Rust::examine(cache, it).ok())
        {
            return Ok(found);
        }
        let installed = cache.entry("compiler", &key, |root| {
            install(root, llvm_libraries)?;
            probe(&root.join("usr")).map(drop)
        });
        let root = installed.with_context(|| {
            format!(
                "no suitable rustc was found, and none could be installed. Install Rust 1.99 or \
                 later, built on LLVM {}, with the rust-src component; if rustup does not manage \
                 it, set BSAN_RUSTC to its rustc",
                llvm::MAJOR
            )
        })?;
        Rust::examine(cache, &root.join("usr"))
    }

    /// Probes a compiler, unless this very file has passed before.
    pub fn examine(cache: &Cache, sysroot: &Path) -> Result<Rust> {
        let about = fs::metadata(sysroot.join("bin/rustc"))?;
        let modified = about.modified()?.duration_since(SystemTime::UNIX_EPOCH)?;
        let key = key::of(&(sysroot, about.len(), modified, RETAG, llvm::MAJOR));
        let version = match cache.existing("probe", &key) {
            Some(folder) => fs::read_to_string(folder.join("version"))?,
            None => {
                let version = probe(sysroot)?;
                if !cache.frozen {
                    cache
                        .entry("probe", &key, |to| Ok(fs::write(to.join("version"), &version)?))?;
                }
                version
            }
        };
        let library = library_source(sysroot);
        let has_source = library.join("std/Cargo.toml").exists();
        ensure!(has_source, "{} is missing; install the rust-src component", library.display());
        Ok(Rust { sysroot: sysroot.into(), version })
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

    pub fn release(&self) -> &str {
        self.version.split(" (").next().unwrap_or_default()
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
pub fn users_sysroots() -> Vec<PathBuf> {
    if host::on_path("rustup").is_none() {
        let sysroot = Command::new("rustc").args(["--print", "sysroot"]).read();
        return sysroot.into_iter().map(PathBuf::from).collect();
    }
    let list = Command::new("rustup").args(["toolchain", "list", "--verbose"]).read();
    let path = |line: &str| line.find('/').map(|start| PathBuf::from(&line[start..]));
    let list = list.unwrap_or_default();
    // The toolchain `bsan` is this program.
    list.lines().filter(|line| !line.starts_with("bsan ")).filter_map(path).collect()
}

/// Returns the compiler's version if it suits the plugin, or else says why it does not.
fn probe(sysroot: &Path) -> Result<String> {
    let version = tool(sysroot, "rustc").arg("-vV").read()?;
    let field = |name| version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("none");
    let (host, llvm) = (field("host: "), field("LLVM version: "));
    ensure!(host == TARGET, "it runs on {host}, and bsan checks only {TARGET}");
    ensure!(
        llvm.split('.').next() == Some(llvm::MAJOR),
        "it uses LLVM {llvm}, not {}",
        llvm::MAJOR
    );

    let scratch = tempfile::tempdir()?;
    fs::write(scratch.path().join("probe.rs"), "#[no_mangle] pub fn set(x: &mut u8) { *x = 1 }")?;
    let mut rustc = tool(sysroot, "rustc");
    rustc.current_dir(&scratch).args(["probe.rs", "--crate-type=lib", "--emit=llvm-ir=-"]);
    // The plugin is not built yet.
    let flags = crate::flags::RUSTC.iter().filter(|flag| !flag.starts_with("-Cpasses="));
    let code = rustc.args(flags).read().context("it cannot emit retags")?;
    ensure!(code.contains(RETAG), "its retags are not of the form that Rust 1.99 introduced");
    Ok(version)
}

/// Unpacks Debian's compiler into `root`, with the newer C and C++ libraries that it needs.
fn install(root: &Path, llvm_libraries: &Path) -> Result<()> {
    progress("Installing", format_args!("a Rust compiler into {}", root.display()));
    let backports = format!("{RELEASE}-backports");
    let apt = Apt::for_suites(root, &[RELEASE, &backports])?;
    let backported = |name: &str| format!("{name}/{backports}");
    // The name of the package with the compiler's libraries holds its version.
    let libraries = apt.dependency(&backported("libstd-rust-dev"), "libstd-rust-")?;
    apt.unpack(&["rustc", "libstd-rust-dev", "rust-src", &libraries].map(backported), root)?;
    let system = root.join("system");
    apt.unpack(
        &["libc6", "libstdc++6", ALLOCATOR.0].map(|name| format!("{name}/{RELEASE}")),
        &system,
    )?;
    apt.unpack(&[format!("patchelf/{RELEASE}")], &system)?;

    let system_libraries = system.join(LIBRARIES);
    let loader = system_libraries.join("ld-linux-x86-64.so.2");
    let search = env::join_paths([&system_libraries, &root.join(LIBRARIES), llvm_libraries])?;
    for name in ["rustc", "rustdoc"] {
        let patch = |changes: &[&OsStr]| {
            // That patchelf needs the newer libraries too.
            let mut patchelf = Command::new(&loader);
            patchelf.arg("--library-path").arg(&system_libraries);
            patchelf.arg(system.join("usr/bin/patchelf")).args(changes);
            patchelf.arg(root.join("usr/bin").join(name)).read()
        };
        patch(&["--set-interpreter".as_ref(), loader.as_ref()])?;
        // Unlike a RUNPATH, an RPATH also serves the libraries that the program loads.
        patch(&["--force-rpath".as_ref(), "--set-rpath".as_ref(), &search])?;
        patch(&["--add-needed".as_ref(), ALLOCATOR.1.as_ref()])?;
    }
    Ok(())
}
