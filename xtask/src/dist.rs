//! `xb dist`. The program carries the sources of all else, so it is the whole package.

use std::ffi::OsString;
use std::process::Command;

use anyhow::{Result, ensure};

const NAME: &str = concat!("cargo-bsan-", env!("CARGO_PKG_VERSION"), "-x86_64-unknown-linux-gnu");
const DOCUMENTS: [&str; 7] = [
    "README.md",
    "CHANGELOG.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "docs",
    "tests/conformance.md",
    "tests/findings.md",
];

pub fn run(args: &[OsString]) -> Result<()> {
    ensure!(args.is_empty(), "`xb dist` takes no arguments");
    let build = ["build", "--locked", "--release", "--package=cargo-bsan", "--target-dir=target"];
    crate::run(crate::cargo().args(build))?;

    let folder = crate::root().join("target/dist");
    std::fs::create_dir_all(&folder)?;
    let archive = folder.join(format!("{NAME}.tar.gz"));
    let mut tar = Command::new("tar");
    tar.current_dir(crate::root()).args(["--create", "--gzip", "--file"]).arg(&archive);
    tar.args(["--owner=0", "--group=0", "--sort=name", &format!("--transform=s,^,{NAME}/,")]);
    crate::run(tar.args(DOCUMENTS).args(["--directory=target/release", "cargo-bsan"]))?;
    println!("{}", archive.display());
    Ok(())
}
