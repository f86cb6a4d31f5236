//! Installed copies of `cargo bsan`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::cargo::faulty_program;
use crate::project::{Expect, Project};

fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The copy must build the runtime's wrapper from the sources that it carries, so the cache is a new
/// one. It borrows the slow entries from the usual cache.
fn assert_checks(project: &Project, installed_in: PathBuf) {
    let sysroot = project.tool("sysroot");
    let usual = sysroot.ancestors().nth(2).unwrap();
    let cache = project.path("cache");
    for kind in ["llvm", "plugin", "bsan-core"].into_iter().filter(|kind| usual.join(kind).exists())
    {
        fs::create_dir_all(&cache).unwrap();
        std::os::unix::fs::symlink(usual.join(kind), cache.join(kind)).unwrap();
    }
    std::os::unix::fs::symlink(usual.join("sysroot"), cache.join("sysroot")).unwrap();
    let library = project.tool("library-source");
    let rustc = library.ancestors().nth(5).unwrap().join("bin/rustc");

    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths([installed_in].into_iter().chain(env::split_paths(&path))).unwrap();
    let mut cargo = project.command("cargo");
    cargo.env("PATH", path).env("BSAN_CACHE", &cache).env("BSAN_RUSTC", rustc);
    cargo.args(["bsan", "run"]).reports("fault.rs:5:");
    assert!(cache.join("build/bsan-wrapper").exists());
}

#[test]
#[ignore = "builds bsan afresh, from the last commit"]
fn a_copy_from_git_works_without_its_repository() {
    let project = faulty_program();
    let repository = tempfile::tempdir().unwrap();
    project
        .command("git")
        .args(["clone", "--quiet"])
        .arg(checkout())
        .arg(repository.path())
        .passes();
    let mut install = project.command("cargo");
    install.args(["install", "--locked", "--debug", "--root", "installed", "cargo-bsan", "--git"]);
    install.arg(format!("file://{}", repository.path().display())).passes();
    drop(repository);
    assert_checks(&project, project.path("installed/bin"));
}

#[test]
#[ignore = "builds bsan afresh"]
fn the_archive_works() {
    let project = faulty_program();
    let archive = project.command(checkout().join("xb")).arg("dist").passes();
    fs::create_dir(project.path("unpacked")).unwrap();
    let mut tar = project.command("tar");
    tar.args(["--extract", "--strip-components=1", "--directory=unpacked", "--file"]);
    tar.arg(archive.trim_end()).passes();
    assert!(project.path("unpacked/docs/guide.md").exists());
    assert_checks(&project, project.path("unpacked"));
}
