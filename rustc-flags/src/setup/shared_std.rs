//! The checked standard library as a shared library, for crates of the type `dylib`.
//!
//! Cargo builds std only as an rlib, which rustc would copy into each dylib and then refuse to link
//! twice. So an empty crate holds the one copy, and each crate that prefers dynamic linking is made
//! to depend on it. Like the usual std, it is an rlib too, so that static linking remains possible.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::rust::Rust;
use crate::TARGET;
use crate::process::Run;
use crate::rustc_args::Args;

const CRATE: &str = "bsan_shared_std";

/// Nextest puts a file in its archives if it is named as the usual shared std is.
const LOADED_NAME: &str = "libstd-bsan.so";

/// The runtime's symbols stay undefined: whatever loads this library has the runtime too.
pub const FLAGS: [&str; 4] =
    ["--crate-type=rlib", "--crate-type=dylib", "--edition=2024", "-Copt-level=1"];

pub fn libraries(sysroot: &Path) -> PathBuf {
    sysroot.join("lib/rustlib").join(TARGET).join("lib")
}

/// Adds it to a sysroot that has the rlibs.
pub fn build(rust: &Rust, sysroot: &Path) -> Result<()> {
    let folder = libraries(sysroot);
    let mut rustc = rust.rustc();
    rustc.args(["-", "--crate-name", CRATE]).args(FLAGS).arg("--sysroot").arg(sysroot);
    rustc
        .arg(format!("-Clink-arg=-Wl,-soname,{LOADED_NAME}"))
        .arg("--out-dir")
        .arg(&folder)
        .run()?;
    Ok(fs::hard_link(folder.join(format!("lib{CRATE}.so")), folder.join(LOADED_NAME))?)
}

/// For a command line that links.
pub fn use_if_preferred(args: &mut Args, sysroot: &Path) {
    let prefers_dynamic = args
        .last("-Cprefer-dynamic")
        .is_some_and(|it| ["", "y", "yes", "on", "true"].contains(&it));
    // It holds the runtime for panics that unwind.
    if prefers_dynamic && args.last("-Cpanic").is_none_or(|strategy| strategy == "unwind") {
        args.push("-Zunstable-options");
        for kind in ["rlib", "so"] {
            let file = libraries(sysroot).join(format!("lib{CRATE}.{kind}"));
            args.push(format!("--extern=force,noprelude,nounused:{CRATE}={}", file.display()));
        }
    }
    // Any dependency may have brought it in.
    for arg in ["-Xlinker", "-rpath", "-Xlinker", &libraries(sysroot).display().to_string()] {
        args.push(format!("-Clink-arg={arg}"));
    }
}
