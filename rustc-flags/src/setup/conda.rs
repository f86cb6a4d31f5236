//! Takes LLVM from conda-forge, for a system whose own packages are out of reach.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::host;
use crate::process::Run;

/// Where pixi puts a project's environment. micromamba is told to do likewise.
pub const PREFIX: &str = ".pixi/envs/default";

/// conda-forge's clang would look for conda's own C library.
pub const CLANG_FLAGS: [&str; 2] = ["--target=x86_64-unknown-linux-gnu", "--no-default-config"];

pub fn manager() -> Option<PathBuf> {
    host::on_path("micromamba").or_else(|| host::on_path("pixi"))
}

pub fn install(root: &Path, major: u32) -> Result<()> {
    let manager = manager().context("neither micromamba nor pixi is installed")?;
    let packages = ["llvmdev=#", "clang-#", "lld=#", "libclang=#"];
    let packages = packages.map(|name| name.replace('#', &major.to_string()));
    let command = |verb| {
        let mut command = Command::new(&manager);
        command.arg(verb).current_dir(root);
        command
    };
    let prefix = root.join(PREFIX);
    if manager.ends_with("pixi") {
        command("init").args(["--channel", "conda-forge"]).run()?;
        command("add").args(packages).run()?;
    } else {
        let channel = ["--override-channels", "--channel", "conda-forge"];
        command("create")
            .args(["--yes", "--quiet", "--prefix"])
            .arg(&prefix)
            .args(channel)
            .args(packages)
            .run()?;
    }
    // The package with the usual names would bring a whole C toolchain.
    for name in ["clang", "clang++"].map(|name| prefix.join("bin").join(name)) {
        if !name.exists() {
            symlink(format!("clang-{major}"), name)?;
        }
    }
    Ok(())
}
