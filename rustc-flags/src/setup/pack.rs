//! `cargo bsan setup --pack FOLDER`: lays out a toolchain archive, for `xb dist --toolchain`.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::apt::LIBRARIES;
use super::archive::{self, Archive};
use super::kit::{Kit, role};
use super::llvm::Llvm;
use super::rust::Rust;
use super::{Mode, Setup, debian, host};
use crate::process::Run;

/// The minor version of the oldest glibc that the archive serves.
const OLDEST_GLIBC: u32 = 34;
const LLVM_TOOLS: [&str; 6] =
    ["clang", "clang++", "ld.lld", "llvm-ar", "llvm-objcopy", "llvm-readelf"];

pub fn run(top: &Path) -> Result<()> {
    ensure!(!top.exists(), "{} exists already", top.display());
    let setup = Setup::new(Mode { nop: false, simplify: true })?;
    let kit = setup.kit()?;
    let is_unpacked = |path: &Path| path.starts_with(&setup.cache.root);
    ensure!(
        is_unpacked(&kit.rust.sysroot)
            && is_unpacked(&kit.llvm.prefix)
            && kit.llvm.clang_flags.is_empty(),
        "an archive is made from the compilers that set-up unpacks on Debian, and not from your own"
    );
    let rust_root = kit.rust.sysroot.parent().context("a sysroot has a folder")?;
    let llvm_root = kit.llvm.libraries.ancestors().nth(3).context("libraries have a root")?;
    for folder in ["bin", "lib", "licences", archive::GLIBC] {
        fs::create_dir_all(top.join(folder))?;
    }
    super::copy_this_program(&top.join("bin").join(role::DRIVER))?;
    let llvm_prefix = Path::new("llvm").join(debian::llvm_prefix(kit.llvm.major));
    copy_rust(rust_root, top)?;
    copy_llvm(&kit.llvm, &top.join(&llvm_prefix), &top.join("llvm").join(LIBRARIES))?;
    let glibc = copy_system(&rust_root.join(debian::SYSTEM), top, &kit.llvm)?;
    copy_borrowed_libraries(&kit, top)?;
    // A build script loads libclang without the archive's loader.
    for file in debian::shared_libraries(&top.join("llvm").join(LIBRARIES))? {
        let mut patchelf = debian::patchelf(&rust_root.join(debian::SYSTEM));
        patchelf.args(["--set-rpath", "$ORIGIN"]).arg(file).read()?;
    }
    for root in [rust_root, &rust_root.join(debian::SYSTEM), llvm_root] {
        copy_licences(&root.join("usr/share/doc"), None, top)?;
    }
    copy_licence_texts(top)?;
    Setup::new(Mode { nop: true, ..setup.mode })
        .and_then(|nop| copy_built(&nop.kit()?, &setup, top))?;
    copy_built(&kit, &setup, top)?;

    let llvm = Llvm {
        prefix: llvm_prefix,
        libraries: Path::new("llvm").join(LIBRARIES),
        ..kit.llvm.clone()
    };
    let libraries = vec!["lib".into(), Path::new("rust").join(LIBRARIES), llvm.libraries.clone()];
    let rust = Rust { sysroot: "rust/usr".into(), ..kit.rust.clone() };
    let description = Archive { root: PathBuf::new(), rust, llvm, glibc, libraries };
    fs::write(top.join(archive::DESCRIPTION), serde_json::to_vec_pretty(&description)?)?;

    let on_the_system = [
        top.join("bin").join(role::DRIVER),
        top.join("rust/usr/bin/cargo"),
        kit.runtime.shared_library(),
    ];
    for file in on_the_system {
        let needed = newest_glibc(&kit.llvm, &file)?;
        ensure!(
            needed <= OLDEST_GLIBC,
            "{} needs glibc 2.{needed}; pack on an older system",
            file.display()
        );
    }
    Ok(())
}

/// Keeps links as they are.
fn copy(from: &Path, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().context("a copy has a folder")?)?;
    Command::new("cp")
        .args(["--archive", "--no-target-directory"])
        .arg(from)
        .arg(to)
        .read()
        .map(drop)
}

/// Puts a link to the driver in a program's place, or beside it if its name is `real` already.
fn link_to_driver(link: &Path, top: &Path) -> Result<()> {
    let depth = link.strip_prefix(top)?.components().count() - 1;
    Ok(symlink(Path::new(&"../".repeat(depth)).join("bin").join(role::DRIVER), link)?)
}

fn copy_rust(root: &Path, top: &Path) -> Result<()> {
    let to = top.join("rust/usr");
    copy(&root.join("usr/lib"), &to.join("lib"))?;
    // The package also has the compiler's own source.
    let (root, link) = (root.canonicalize()?, root.join("usr/lib/rustlib/src/rust/library"));
    let library = link.canonicalize()?;
    copy(&library, &top.join("rust").join(library.strip_prefix(&root)?))?;
    for name in ["rustc", "rustdoc"] {
        let link = to.join("bin").join(name);
        copy(&root.join("usr/bin").join(name), &archive::real(&link))?;
        debian::patchelf(&root.join(debian::SYSTEM))
            .arg("--remove-rpath")
            .arg(archive::real(&link))
            .read()?;
        link_to_driver(&link, top)?;
    }
    let cargo = host::cargo_program()?.canonicalize()?;
    copy(&cargo, &to.join("bin/cargo"))?;
    let licences = cargo.ancestors().nth(2).unwrap_or(&cargo).join("share/doc/cargo");
    copy(&licences, &top.join("licences/cargo")).context("cannot find cargo's licences")
}

fn copy_llvm(llvm: &Llvm, prefix: &Path, libraries: &Path) -> Result<()> {
    let top = prefix.ancestors().nth(4).context("the prefix is in the archive")?;
    copy(&llvm.libraries, libraries)?;
    copy(&llvm.prefix.join("lib/clang"), &prefix.join("lib/clang"))?;
    // Debian keeps some of the libraries under the prefix, with links to them.
    for file in debian::shared_libraries(&llvm.prefix.join("lib"))? {
        copy(&file, &prefix.join("lib").join(file.file_name().unwrap_or_default()))?;
    }
    for name in LLVM_TOOLS {
        let link = prefix.join("bin").join(name);
        copy(&llvm.tool(name).canonicalize()?, &archive::real(&link))?;
        link_to_driver(&link, top)?;
    }
    Ok(())
}

/// The C library goes apart, since a newer system uses its own. Returns its minor version.
fn copy_system(system: &Path, top: &Path, llvm: &Llvm) -> Result<u32> {
    for entry in fs::read_dir(system.join(LIBRARIES))? {
        let (path, name) = entry.map(|entry| (entry.path(), entry.file_name()))?;
        let is_glibc =
            !["libstdc++", "libjemalloc"].iter().any(|it| name.to_string_lossy().starts_with(it));
        if !path.is_dir() {
            copy(&path, &top.join(if is_glibc { archive::GLIBC } else { "lib" }).join(name))?;
        }
    }
    newest_glibc(llvm, &top.join(archive::GLIBC).join("libc.so.6"))
}

/// The libraries of this system that the compilers load, and that another may lack.
fn copy_borrowed_libraries(kit: &Kit, top: &Path) -> Result<()> {
    let programs = LLVM_TOOLS.map(|name| kit.llvm.tool(name));
    let mut files = BTreeSet::new();
    for program in programs {
        let list = Command::new(program).env("LD_TRACE_LOADED_OBJECTS", "1").read()?;
        let found = list.lines().filter_map(|line| line.split_once(" => ")?.1.rsplit_once(" ("));
        files.extend(found.map(|(path, _)| PathBuf::from(path)));
    }
    for file in files {
        let name = file.file_name().unwrap_or_default();
        let folders = [archive::GLIBC.into(), "lib".into(), Path::new("llvm").join(LIBRARIES)];
        // A C toolchain has libgcc, and a newer system's may be needed by its C library.
        if name == "libgcc_s.so.1" || folders.iter().any(|it| top.join(it).join(name).exists()) {
            continue;
        }
        copy(&file.canonicalize()?, &top.join(&folders[2]).join(name))?;
        let owner =
            Command::new("dpkg").arg("--search").arg(format!("*/{}", name.display())).read()?;
        copy_licences(Path::new("/usr/share/doc"), owner.split(':').next(), top)?;
    }
    Ok(())
}

/// Of one package, or of all in the folder.
fn copy_licences(documents: &Path, package: Option<&str>, top: &Path) -> Result<()> {
    for entry in fs::read_dir(documents)? {
        let (file, name) =
            entry.map(|entry| (entry.path().join("copyright"), entry.file_name()))?;
        if package.is_none_or(|package| name == package) && file.exists() {
            copy(&file.canonicalize()?, &top.join("licences").join(name).join("copyright"))?;
        }
    }
    Ok(())
}

/// Debian's notices refer to these.
fn copy_licence_texts(top: &Path) -> Result<()> {
    copy(Path::new("/usr/share/common-licenses"), &top.join("licences/common-licenses"))
}

/// The entries of the cache that a kit is made from.
fn copy_built(kit: &Kit, setup: &Setup, top: &Path) -> Result<()> {
    let files = [&kit.plugin.path, &kit.sysroot, &kit.runtime.shared_library()];
    for file in files.into_iter().chain(&kit.harness).chain(kit.runtime.objects()) {
        let entry: PathBuf = file.strip_prefix(&setup.cache.root)?.components().take(2).collect();
        let to = top.join(archive::CACHE).join(&entry);
        if !to.exists() {
            copy(&setup.cache.root.join(entry), &to)?;
        }
    }
    Ok(())
}

/// The minor version of the newest glibc that a file names and cannot do without.
fn newest_glibc(llvm: &Llvm, file: &Path) -> Result<u32> {
    let table = Command::new(llvm.tool("llvm-readelf")).arg("--version-info").arg(file).read()?;
    let lines = table.lines().filter(|line| !line.contains("WEAK"));
    let versions =
        lines.filter_map(|line| archive::minor_version(line.split_once("Name: GLIBC_")?.1));
    Ok(versions.max().unwrap_or_default())
}
