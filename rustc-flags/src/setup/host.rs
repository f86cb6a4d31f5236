//! The machine's own tools, which build bsan's parts.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};

use crate::TARGET;
use crate::process::Run;

pub fn on_path(program: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// A program that the user must install, and what it is.
pub struct Needed(pub &'static str, &'static str);

pub const CC: Needed = Needed("cc", "a C compiler");
pub const CXX: Needed = Needed("c++", "a C++ compiler");

impl Needed {
    pub fn find(&self) -> Result<PathBuf> {
        on_path(self.0)
            .with_context(|| format!("`{}` was not found; install {}, such as GCC", self.0, self.1))
    }
}

/// Where the cargo of a toolchain archive is, if this program belongs to one.
pub static ARCHIVED_CARGO: OnceLock<PathBuf> = OnceLock::new();

/// A cargo that can build bsan: the one that built this program, or else the user's default.
/// It is never rustup's proxy, which would follow the checked project's choice of toolchain.
pub fn cargo_program() -> Result<PathBuf> {
    let builder = ARCHIVED_CARGO.get().map_or(Path::new(env!("CARGO")), PathBuf::as_path);
    if builder.is_file() {
        return Ok(builder.to_owned());
    }
    if on_path("rustup").is_some() {
        let mut rustup = Command::new("rustup");
        rustup.args(["which", "cargo"]).current_dir("/").env_remove("RUSTUP_TOOLCHAIN");
        return Ok(rustup.read()?.into());
    }
    on_path("cargo").context("`cargo` was not found; install Rust 1.95 or later")
}

/// `cargo build` for a workspace in the cache. The user's settings for reaching the registry hold,
/// but not those for compiling, which are meant for the checked project and are in no cache key.
pub fn cargo_build(workspace: &Path) -> Result<Command> {
    CC.find()?;
    let program = cargo_program()?;
    let mut cargo = Command::new(&program);
    for (name, _) in env::vars_os() {
        let name = name.to_string_lossy();
        let prefixes =
            ["RUSTC", "CARGO_BUILD_", "CARGO_PROFILE_", "CARGO_TARGET_", "CARGO_UNSTABLE_"];
        let c_setting =
            name.split('_').any(|word| ["CC", "CXX", "CFLAGS", "CXXFLAGS"].contains(&word));
        let compiles = c_setting || prefixes.iter().any(|prefix| name.starts_with(prefix));
        if compiles && name != "CARGO_BUILD_JOBS" {
            cargo.env_remove(&*name);
        }
    }
    let rustc = program.with_file_name("rustc");
    if rustc.is_file() {
        cargo.env("RUSTC", rustc);
    }
    // Empty values override the user's configuration files.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env(name, "");
    }
    let target = workspace.join("target");
    cargo.env("CARGO_TARGET_DIR", &target).env("CARGO_BUILD_BUILD_DIR", target);
    cargo
        .env_remove("CARGO_INCREMENTAL")
        .current_dir(workspace)
        .args(["build", "--target", TARGET]);
    Ok(cargo)
}
