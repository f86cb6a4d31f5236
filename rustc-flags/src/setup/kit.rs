//! A kit is all that a checked build needs, described in a file beside the wrappers.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::llvm::Llvm;
use super::runtime::{Linked, Runtime};
use super::rust::Rust;
use crate::config::Paths;

/// The names that this program answers to.
pub mod role {
    pub const DRIVER: &str = "cargo-bsan";
    pub const RUSTC: &str = "bsan-rustc";
    pub const TARGET_RUSTC: &str = "bsan-target-rustc";
    pub const TARGET_RUSTDOC: &str = "bsan-target-rustdoc";
    pub const RUSTUP_CARGO: &str = "cargo";
    pub const RUSTUP_RUSTC: &str = "rustc";
    pub const RUSTUP_RUSTDOC: &str = "rustdoc";
    pub const CC: &str = "bsan-cc";
    pub const CXX: &str = "bsan-c++";
    pub const SYSROOT_RUSTC: &str = "bsan-sysroot-rustc";

    /// The links in a kit's `bin` folder.
    pub const LINKS: [&str; 8] =
        [RUSTC, TARGET_RUSTC, TARGET_RUSTDOC, RUSTUP_CARGO, RUSTUP_RUSTC, RUSTUP_RUSTDOC, CC, CXX];
}

pub const DESCRIPTION: &str = "kit.json";

/// The plugin, with what it reads from the compiler's environment.
#[derive(Serialize, Deserialize)]
pub struct Plugin {
    pub path: PathBuf,
    pub library_source: PathBuf,
    pub simplify: bool,
    pub scope: Paths,
}

impl Plugin {
    /// The variable that leaves a crate of the standard library unchecked.
    pub const FOR_SYMBOLISER: &str = "BSAN_FOR_SYMBOLISER";

    /// The variable that keeps local variables for a debugger.
    pub const LOCALS: &str = "BSAN_LOCALS";

    /// rustc splits a plugin's path at spaces and commas, so the loader finds it by name instead.
    pub fn configure_rustc(&self, rustc: &mut Command, crate_name: Option<&str>) -> Result<()> {
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let own = self.path.parent().map(PathBuf::from);
        let folders = own.into_iter().chain(inherited.iter().flat_map(env::split_paths));
        rustc.env("LD_LIBRARY_PATH", env::join_paths(folders)?);
        self.configure(rustc);
        self.scope.configure(rustc, crate_name);
        Ok(())
    }

    /// Tells the plugin whether fast code matters more than a quick build.
    pub fn choose_effort(compiler: &mut Command, is_optimised: bool) {
        compiler.env("BSAN_OPTIMISED", if is_optimised { "1" } else { "0" });
    }

    pub fn configure(&self, compiler: &mut Command) {
        compiler.env_remove(Self::FOR_SYMBOLISER);
        Self::choose_effort(compiler, false);
        compiler.env("BSAN_LIBRARY_SOURCE", &self.library_source);
        compiler.env("BSAN_SIMPLIFY", if self.simplify { "1" } else { "0" });
    }
}

#[derive(Serialize, Deserialize)]
pub struct Kit {
    pub root: PathBuf,
    pub rust: Rust,
    /// That of clang, and the plugin that goes with it.
    pub llvm: Llvm,
    pub clang_plugin: PathBuf,
    pub plugin: Plugin,
    pub sysroot: PathBuf,
    pub runtime: Runtime,
    /// The stand-in for the crate `test`, unless there is no checker for it to talk to, or it did not
    /// build.
    pub harness: Option<PathBuf>,
    /// The object that gives the runtime the workspace's suppressions.
    pub suppressions: Option<PathBuf>,
    /// Changes whenever compiled code would.
    pub compile_key: String,
    /// Changes whenever what is linked in would.
    pub link_key: String,
}

impl Kit {
    pub fn of_this_program() -> Result<Kit> {
        let program = env::current_exe().context("cannot find this program's own path")?;
        let root = program.ancestors().nth(2).unwrap_or(&program);
        let path = root.join(DESCRIPTION);
        let text = fs::read(&path).with_context(|| {
            format!(
                "cannot read {}; use the wrappers that `cargo bsan setup` makes",
                path.display()
            )
        })?;
        serde_json::from_slice(&text).with_context(|| format!("{} is damaged", path.display()))
    }

    /// Arguments for the C compiler that drives a link.
    pub fn link_args(&self, linked: Linked) -> Vec<OsString> {
        let mut args = self.runtime.link_args(linked);
        args.extend(self.suppressions.iter().flat_map(|object| ["-Xlinker".into(), object.into()]));
        args
    }

    /// Holds only `ld.lld`, for a C compiler's `-B`.
    pub fn linker_folder(&self) -> PathBuf {
        self.root.join("linker")
    }

    pub fn gdb_script(&self) -> PathBuf {
        self.root.join("include/bsan.gdb")
    }

    pub fn tool(&self, role: &str) -> PathBuf {
        self.root.join("bin").join(role)
    }
}
