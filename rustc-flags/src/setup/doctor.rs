//! `cargo bsan doctor`: goes through set-up with a cache that makes nothing.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;

use super::cache::{Cache, NotMade};
use super::llvm::Llvm;
use super::rust::{Rust, users_sysroots};
use super::{Mode, Setup, apt, host};
use crate::process::Run;
use crate::{cargo, config};

const BY_SETUP: &str = "the first checked build, or `cargo bsan setup`,";

pub fn run(mode: Mode) -> Result<ExitCode> {
    let mut findings = Findings::default();
    let cache = Cache { frozen: true, ..Cache::open()? };
    show("found", "cache", cache.root.display());
    let path = |path: &PathBuf| path.display().to_string();
    findings.require("cargo", host::cargo_program(), path);
    for needed in [host::CC, host::CXX] {
        findings.require(needed.0, needed.find(), path);
    }

    let llvm = findings.installable("LLVM", Llvm::find_or_install(&cache), |llvm| {
        format!("{} in {}", llvm.version, llvm.prefix.display())
    });
    let libraries = llvm.as_ref().map(|llvm| llvm.libraries.clone()).unwrap_or_default();
    let rust = Rust::find_or_install(&cache, &libraries);
    let rust = findings.installable("rustc", rust, |rust| {
        format!("{} in {}", rust.release(), rust.sysroot.display())
    });
    if rust.is_none() {
        for sysroot in users_sysroots() {
            if let Err(why) = Rust::examine(&cache, &sysroot) {
                show("unsuitable", "rustc", format!("{}: {}", sysroot.display(), why));
            }
        }
    }

    if let (Some(llvm), Some(_)) = (llvm, rust) {
        let what = "plugin, runtime and checked standard library";
        match (Setup { mode, llvm, cache }).kit() {
            Err(error) if error.is::<NotMade>() => {
                show("missing", "bsan", format!("{BY_SETUP} builds what it lacks of the {what}"));
            }
            kit => _ = findings.require("bsan", kit, |_| what.to_owned()),
        }
    }

    let file = cargo::config_here().map(|(config, _)| config.path);
    if let Some(file) = file.transpose() {
        findings.require(config::FILE, file, |file| format!("{} is valid", file.display()));
    }

    let mut rustup = Command::new("rustup");
    match rustup
        .args(["which", "--toolchain", "bsan", "rustc"])
        .env("RUSTUP_AUTO_INSTALL", "0")
        .read()
    {
        Ok(rustc) => show("found", "cargo +bsan", rustc),
        Err(_) => show("optional", "cargo +bsan", "needs rustup, then `cargo bsan setup`"),
    }
    match host::on_path("cargo-nextest") {
        Some(nextest) => show("found", "nextest", nextest.display()),
        None => show("optional", "nextest", "`cargo bsan nextest` needs cargo-nextest"),
    }
    Ok(if findings.needs_the_user { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn show(state: &str, name: &str, detail: impl Display) {
    println!("{state:>10}  {name:<12} {detail}");
}

#[derive(Default)]
struct Findings {
    /// Something is wrong that set-up cannot mend.
    needs_the_user: bool,
}

impl Findings {
    fn require<T>(
        &mut self,
        name: &str,
        found: Result<T>,
        say: impl Fn(&T) -> String,
    ) -> Option<T> {
        match &found {
            Ok(thing) => show("found", name, say(thing)),
            Err(error) => show("error", name, format!("{error:#}")),
        }
        self.needs_the_user |= found.is_err();
        found.ok()
    }

    fn installable<T>(
        &mut self,
        name: &str,
        found: Result<T>,
        say: impl Fn(&T) -> String,
    ) -> Option<T> {
        match found {
            Err(advice) if advice.is::<NotMade>() => {
                let Err(obstacle) = apt::mirrors() else {
                    show("missing", name, format!("{BY_SETUP} unpacks it into the cache"));
                    return None;
                };
                self.require(name, Err(obstacle.context(advice.to_string())), say)
            }
            found => self.require(name, found, say),
        }
    }
}
