//! Builds the checked standard library.

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;
use std::{env, fs};

use anyhow::{Context, Result};

use super::kit::{Plugin, role};
use super::rust::Rust;
use super::{host, shared_std};
use crate::config::Paths;
use crate::instrument::instrument;
use crate::process::{Run, exit_code, progress};
use crate::rustc_args::Args;
use crate::{TARGET, key};

/// An empty package, for the sake of its standard library.
const MANIFEST: &str = r#"
[package]
name = "checked-sysroot"
edition = "2024"

[lib]
path = "lib.rs"

[workspace]

[profile.release]
opt-level = 1
"#;

const BUILD_STD: &str = "-Zbuild-std=std,test,proc_macro,panic_unwind,panic_abort";

/// The crates that std uses only to name a backtrace's frames, which goes unchecked.
const FOR_SYMBOLISER: [&str; 6] =
    ["addr2line", "adler2", "gimli", "memchr", "miniz_oxide", "object"];

/// Carries the compiler and the plugin to [`compile_crate`].
const TOOLS_VARIABLE: &str = "BSAN_SYSROOT_TOOLS";

pub fn key(rust: &Rust, plugin: &Plugin, plugin_key: &str) -> String {
    let flags = ["core", "compiler_builtins", "panic_abort"].map(|name| {
        let mut args = Args::default();
        args.push(format!("--crate-name={name}"));
        adapt(&mut args);
        args.as_slice().to_vec()
    });
    let key = key::of(&(
        rust,
        plugin_key,
        plugin.simplify,
        flags,
        MANIFEST,
        BUILD_STD,
        FOR_SYMBOLISER,
        shared_std::FLAGS,
    ));
    if plugin.scope == Paths::default() { key } else { key + "-no-retags" }
}

pub fn build(rust: &Rust, plugin: &Plugin, sysroot: &Path) -> Result<()> {
    let which = if plugin.scope == Paths::default() { "" } else { " for narrower scopes" };
    progress("Building", format_args!("the checked standard library{which} (a few minutes, once)"));
    let scratch = tempfile::tempdir_in(sysroot)?;
    let workspace = scratch.path();
    fs::write(workspace.join("Cargo.toml"), MANIFEST)?;
    fs::write(workspace.join("lib.rs"), "")?;
    let wrapper = workspace.join(role::SYSROOT_RUSTC);
    super::copy_this_program(&wrapper)?;

    let mut cargo = host::cargo_build(workspace)?;
    cargo.args(["--release", BUILD_STD]).env("RUSTC_BOOTSTRAP", "1").env("RUSTC", wrapper);
    cargo.env(TOOLS_VARIABLE, serde_json::to_string(&(rust, plugin))?);
    // Keeps std's dependencies apart from the user's copies of the same crates.
    cargo.env("__CARGO_DEFAULT_LIB_METADATA", "bsan");
    let vendoring = rust.library_source().join(".cargo/config.toml");
    if vendoring.exists() {
        cargo.arg("--config").arg(vendoring);
    }
    cargo.run()?;

    let libraries = shared_std::libraries(sysroot);
    fs::create_dir_all(&libraries)?;
    for entry in walkdir::WalkDir::new(workspace.join("target").join(TARGET)) {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy();
        if name.ends_with(".rlib") && !name.starts_with("libchecked_sysroot") {
            fs::copy(entry.path(), libraries.join(&*name))?;
        }
    }
    // For -Cinstrument-coverage. It is C that depends on no crate, so the compiler's own serves.
    for entry in fs::read_dir(rust.libraries())? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with("libprofiler_builtins-") {
            fs::copy(entry.path(), libraries.join(entry.file_name()))?;
        }
    }
    shared_std::build(rust, sysroot)
}

/// Stands in for rustc during [`build`].
pub fn compile_crate(args: Vec<OsString>) -> Result<ExitCode> {
    let tools = env::var(TOOLS_VARIABLE).context("only `cargo bsan setup` runs this program")?;
    let (rust, plugin): (Rust, Plugin) = serde_json::from_str(&tools)?;
    let mut args = Args::parse(args)?;
    let mut rustc = rust.rustc();
    if args.has("--target") && !args.has("--print") {
        adapt(&mut args);
        let (source, recorded) = (rust.library_source(), &rust.recorded_source);
        if source != *recorded {
            args.push(format!("--remap-path-prefix={}={}", source.display(), recorded.display()));
        }
        plugin.configure_rustc(&mut rustc, None)?;
        rustc.env_remove(Plugin::LOCALS);
        if args.last("--crate-name").is_some_and(|name| FOR_SYMBOLISER.contains(&name)) {
            rustc.env(Plugin::FOR_SYMBOLISER, "1");
        }
    }
    Ok(exit_code(args.run(&mut rustc)?))
}

fn adapt(args: &mut Args) {
    // A user's profile may ask for link-time optimisation.
    args.push("-Cembed-bitcode=yes");
    match args.last("--crate-name").unwrap_or_default() {
        // Code generation calls these after the pass has run.
        "compiler_builtins" => return args.push("-Copt-level=3"),
        "panic_abort" => args.push("-Cpanic=abort"),
        _ => {}
    }
    instrument(args);
}
