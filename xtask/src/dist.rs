//! `xb dist`. The program carries the sources of all else, so it is a whole package. With `--toolchain`,
//! the archive also holds all that set-up would make.

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Result, bail};

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "-x86_64-unknown-linux-gnu");
#[rustfmt::skip]
const DOCUMENTS: [&str; 7] = [
    "README.md", "CHANGELOG.md", "LICENSE-APACHE", "LICENSE-MIT", "docs", "tests/conformance.md",
    "tests/findings.md",
];

pub fn run(args: &[OsString]) -> Result<()> {
    let archive = match args {
        [] => pack(false)?,
        [flag] if flag == "--toolchain" => pack(true)?,
        _ => bail!("`xb dist` takes only `--toolchain`"),
    };
    println!("{}", archive.display());
    Ok(())
}

pub fn pack(with_toolchain: bool) -> Result<PathBuf> {
    let build = ["build", "--locked", "--release", "--package=cargo-bsan", "--target-dir=target"];
    crate::run(crate::cargo().args(build))?;
    let (root, name) =
        (crate::root(), if with_toolchain { "bsan-toolchain" } else { "cargo-bsan" });
    let (folder, name) = (root.join("target/dist"), format!("{name}-{VERSION}"));
    fs::create_dir_all(&folder)?;

    let scratch = tempfile::tempdir_in(&folder)?;
    let (top, driver) = (scratch.path().join(&name), root.join("target/release/cargo-bsan"));
    if with_toolchain {
        let mut setup = Command::new(driver);
        crate::run(setup.args(["setup", "--pack"]).arg(&top).stdout(Stdio::null()))?;
    } else {
        fs::create_dir(&top)?;
        fs::copy(driver, top.join("cargo-bsan"))?;
    }
    crate::run(
        Command::new("cp")
            .current_dir(&root)
            .args(["--recursive", "--parents"])
            .args(DOCUMENTS)
            .arg(&top),
    )?;

    let archive = folder.join(format!("{name}.tar.gz"));
    let mut tar = Command::new("tar");
    // The best compression would take minutes more, and save an eighth.
    tar.args(["--create", "--use-compress-program=gzip -3", "--file"]).arg(&archive);
    tar.args(["--owner=0", "--group=0", "--mode=go+rX", "--sort=name"]);
    crate::run(tar.arg("--directory").arg(scratch.path()).arg(&name))?;
    Ok(archive)
}
