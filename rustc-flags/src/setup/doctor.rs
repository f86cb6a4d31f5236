//! `cargo bsan doctor`: goes through set-up with a cache that makes nothing.

use std::fmt::Display;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::Result;

use super::cache::{Cache, NotMade};
use super::kit::Kit;
use super::{Mode, Setup, host, self_test};
use crate::config::{self, Config, Settings};
use crate::process::Run;

const BY_SETUP: &str = "the first checked build, or `cargo bsan setup`,";

pub fn run(
    mode: Mode,
    wants_self_test: bool,
    find_config: impl FnOnce() -> Result<(Config, Settings)>,
) -> Result<ExitCode> {
    let mut findings = Findings::default();
    let cache = Cache { frozen: true, ..Cache::open()? };
    show("found", "cache", cache.root.display());
    let path = |path: &PathBuf| path.display().to_string();
    findings.require("cargo", host::cargo_program(), path);
    // The C++ compiler builds the plugin, which an archive has already.
    let for_plugin = host::ARCHIVED_CARGO.get().is_none().then_some(host::CXX);
    for needed in [host::CC].into_iter().chain(for_plugin) {
        findings.require(needed.0, needed.find(), path);
    }

    let setup = findings.made_by_setup("compilers", Setup::with_cache(mode, cache), |setup| {
        format!("LLVM {} in {}", setup.llvm.version, setup.llvm.prefix.display())
    });
    if let Some(setup) = setup {
        if let Err(why) = setup.c_llvm.clang("clang") {
            show("optional", "clang", why);
        }
        let rust = setup.rust.install(&setup.cache, &setup.llvm.libraries);
        let rust = findings.made_by_setup("rustc", rust, |rust| {
            format!("{} in {}", rust.release(), rust.sysroot.display())
        });
        let what = |_: &Kit| "plugin, runtime and checked standard library".to_owned();
        let kit = rust.and_then(|_| {
            findings.made_by_setup("bsan", setup.untested_kit(Settings::default()), what)
        });
        if let Some(kit) = kit {
            findings.examine_fit(&setup, &kit, wants_self_test);
        }
    }

    let file = find_config().map(|(config, _)| config.path);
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

    fn made_by_setup<T>(
        &mut self,
        name: &str,
        found: Result<T>,
        say: impl Fn(&T) -> String,
    ) -> Option<T> {
        match found {
            Err(error) if error.is::<NotMade>() => {
                show("missing", name, format!("{BY_SETUP} puts what is lacking into the cache"));
                None
            }
            found => self.require(name, found, say),
        }
    }

    /// Says how well bsan knows the compiler.
    fn examine_fit(&mut self, setup: &Setup, kit: &Kit, wants_self_test: bool) {
        let release = kit.rust.release();
        if wants_self_test {
            self.require("self-test", self_test::run(kit), |count| format!("{count} cases passed"));
        } else if setup.mode.nop {
            return;
        } else if !kit.rust.is_tried() {
            let passed = self_test::require(&setup.cache, kit);
            self.made_by_setup("self-test", passed, |()| {
                format!("{release} is new, and has passed")
            });
        } else {
            show("found", "self-test", format!("bsan's own tests have passed with {release}"));
        }
        for name in &kit.rust.probed.missing_names {
            show(
                "changed",
                "rustc",
                format!("it no longer uses `{name}`, so reports may say less"),
            );
        }
        if kit.harness.is_none() && !setup.mode.nop {
            show("changed", "libtest", "tests are checked, but a violation ends their program");
        }
    }
}
