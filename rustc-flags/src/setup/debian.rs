//! Unpacks Debian's compilers into the cache, and makes them find their libraries there.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::apt::{Apt, LIBRARIES};
use crate::process::{Run, progress};

/// The release whose backports have a suitable Rust.
pub const RELEASE: &str = "trixie";
const BACKPORTS: &str = "trixie-backports";

/// The package and the library. Official compilers have it built in, and it spares a twentieth of a build.
pub const ALLOCATOR: (&str, &str) = ("libjemalloc2", "libjemalloc.so.2");

/// Holds the C library and others of a release that is not the system's.
pub const SYSTEM: &str = "system";
pub const LOADER: &str = "ld-linux-x86-64.so.2";

/// `#` is the major version.
#[rustfmt::skip]
pub const LLVM_PACKAGES: [&str; 10] = [
    "libllvm#", "libclang-cpp#", "libclang1-#", "libclang-common-#-dev", "libclang-rt-#-dev", "clang-#",
    "lld-#", "llvm-#", "llvm-#-dev", "llvm-#-tools",
];

/// The last two serve only the project's own tests.
pub const LLVM_TOOLS: [&str; 8] =
    ["clang", "clang++", "ld.lld", "llvm-ar", "llvm-objcopy", "llvm-readelf", "opt", "FileCheck"];

pub fn llvm_prefix(major: u32) -> String {
    format!("usr/lib/llvm-{major}")
}

/// The name of the package with the compiler's libraries holds its version.
fn rust_libraries(apt: &Apt) -> Result<String> {
    apt.dependency(&format!("libstd-rust-dev/{BACKPORTS}"), "libstd-rust-")
}

/// The LLVM that [`install_rust`]'s compiler would need today.
pub fn llvm_of_rust(scratch_in: &Path) -> Result<u32> {
    let apt = Apt::for_suites(scratch_in, &[RELEASE, BACKPORTS])?;
    let package = apt.dependency(&format!("{}/{BACKPORTS}", rust_libraries(&apt)?), "libllvm")?;
    package["libllvm".len()..].parse().with_context(|| format!("{package} names no version"))
}

pub fn install_rust(root: &Path, llvm_libraries: &Path) -> Result<()> {
    progress("Installing", format_args!("a Rust compiler into {}", root.display()));
    let apt = Apt::for_suites(root, &[RELEASE, BACKPORTS])?;
    let packages = ["rustc", "libstd-rust-dev", "rust-src", &rust_libraries(&apt)?];
    apt.unpack(&packages.map(|name| format!("{name}/{BACKPORTS}")), root)?;
    let system = root.join(SYSTEM);
    let packages = ["libc6", "libstdc++6", ALLOCATOR.0, "patchelf"];
    apt.unpack(&packages.map(|name| format!("{name}/{RELEASE}")), &system)?;

    let search = [&*system.join(LIBRARIES), &root.join(LIBRARIES), llvm_libraries];
    for program in ["rustc", "rustdoc"].map(|name| root.join("usr/bin").join(name)) {
        use_own_system(&program, &system, &env::join_paths(search)?)?;
        patchelf(&system).args(["--add-needed", ALLOCATOR.1]).arg(&program).read()?;
    }
    Ok(())
}

/// The one in `system`, which needs that release's libraries too.
pub fn patchelf(system: &Path) -> Command {
    let libraries = system.join(LIBRARIES);
    let mut patchelf = Command::new(libraries.join(LOADER));
    patchelf.arg("--library-path").arg(libraries).arg(system.join("usr/bin/patchelf"));
    patchelf
}

fn use_own_system(program: &Path, system: &Path, search: &OsStr) -> Result<()> {
    patchelf(system)
        .arg("--set-interpreter")
        .arg(system.join(LIBRARIES).join(LOADER))
        .arg(program)
        .read()?;
    // Unlike a RUNPATH, an RPATH also serves the libraries that the program loads.
    patchelf(system)
        .args(["--force-rpath", "--set-rpath"])
        .arg(search)
        .arg(program)
        .read()
        .map(drop)
}

/// Takes the system's own packages if it has that version, and otherwise a later release's.
pub fn install_llvm(root: &Path, major: u32) -> Result<()> {
    progress("Installing", format_args!("LLVM {major} into {}", root.display()));
    let packages = LLVM_PACKAGES.map(|name| name.replace('#', &major.to_string()));
    let (library, prefix) = (&packages[0], root.join(llvm_prefix(major)));
    let tools = || -> Result<Vec<PathBuf>> {
        let mut all: Vec<_> = LLVM_TOOLS
            .iter()
            .map(|name| prefix.join("bin").join(name).canonicalize())
            .collect::<Result<_, _>>()?;
        all.dedup();
        Ok(all)
    };
    let own = Apt::for_this_system(root)?;
    if own.has(library) {
        own.unpack(&packages, root)?;
        own.unpack_missing_dependencies(library, root)?;
        use_unpacked_libraries(&own.patchelf()?, tools()?, &root.join(LIBRARIES))?;
    } else {
        let later = [&[RELEASE, BACKPORTS][..], &["sid"]].into_iter();
        let mut later = later.filter_map(|suites| Apt::for_suites(root, suites).ok());
        let apt = later
            .find(|apt| apt.has(library))
            .with_context(|| format!("Debian has no {library}"))?;
        apt.unpack(&packages, root)?;
        let system = root.join(SYSTEM);
        apt.unpack_all_dependencies(&[library, "patchelf"], &system)?;
        apt.unpack(&["patchelf".into()], &system)?;
        let search = env::join_paths([system.join(LIBRARIES), root.join(LIBRARIES)])?;
        tools()?.iter().try_for_each(|tool| use_own_system(tool, &system, &search))?;
        // A library's own RUNPATH would hide the program's RPATH.
        for file in shared_libraries(&root.join(LIBRARIES))? {
            patchelf(&system).arg("--remove-rpath").arg(file).read()?;
        }
    }

    // The plugin takes LLVM from the compiler, so the static libraries are dead weight.
    for entry in fs::read_dir(prefix.join("lib"))? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "a") {
            fs::remove_file(path)?;
        }
    }
    Command::new(prefix.join("bin/clang")).arg("--version").read().map(drop)
}

/// A RUNPATH serves only direct dependencies, so each library needs its own.
fn use_unpacked_libraries(patchelf: &Path, tools: Vec<PathBuf>, libraries: &Path) -> Result<()> {
    for file in tools.into_iter().chain(shared_libraries(libraries)?) {
        Command::new(patchelf).arg("--set-rpath").arg(libraries).arg(file).read()?;
    }
    Ok(())
}

pub fn shared_libraries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_file() && entry.file_name().to_string_lossy().contains(".so") {
            files.push(entry.path());
        }
    }
    Ok(files)
}
