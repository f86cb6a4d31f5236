//! Finds, installs or builds each thing that a checked build needs, once per user.

mod apt;
pub mod cache;
pub mod doctor;
mod harness;
pub mod host;
pub mod llvm;
pub mod runtime;
pub mod rust;
pub mod shared_std;
mod sources;
pub mod sysroot;

use std::hash::Hash;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, bail};

use self::cache::Cache;
use self::llvm::Llvm;
use crate::config::Settings;
use crate::key;
use crate::kit::{self, Kit, Plugin, role};
use crate::process::{Run, progress};

/// The user's choices that call for another kit.
#[derive(Clone, Copy)]
pub struct Mode {
    pub nop: bool,
    pub simplify: bool,
}

impl Mode {
    pub fn from_environment(nop: bool) -> Result<Mode> {
        let simplify = match env::var_os("BSAN_SIMPLIFY") {
            Some(value) if value == "0" => false,
            Some(value) if value != "1" && !value.is_empty() => {
                bail!("BSAN_SIMPLIFY must be 0 or 1, not `{}`", value.display())
            }
            _ => true,
        };
        Ok(Mode { nop, simplify })
    }

    pub fn is_default(self) -> bool {
        self.simplify && !self.nop
    }
}

pub struct Setup {
    pub mode: Mode,
    pub llvm: Llvm,
    cache: Cache,
}

impl Setup {
    pub fn new(mode: Mode) -> Result<Setup> {
        let cache = Cache::open()?;
        Ok(Setup { mode, llvm: Llvm::find_or_install(&cache)?, cache })
    }

    /// A link to the default kit that was last used. It is the rustup toolchain.
    pub fn current_kit(&self) -> PathBuf {
        self.cache.root.join("current")
    }

    /// A path to the kit that stays the same for one `user` when the kit is replaced. Build
    /// scripts run again, and CMake discards its settings, when the C compiler's path changes.
    pub fn steady_link(&self, kit: &Kit, user: &impl Hash) -> Result<PathBuf> {
        let folder = self.cache.entry("link", &key::of(user), |_| Ok(()))?;
        cache::point(&folder.join("kit"), &kit.root)?;
        Ok(folder.join("kit"))
    }

    pub fn plugin(&self) -> Result<PathBuf> {
        let folder = self.cache.entry("plugin", &self.plugin_key(), |folder| {
            progress("Building", "bsan's compiler plugin");
            host::CXX.find()?;
            let include = [("BSAN_LLVM_INCLUDE", self.llvm.include())];
            sources::PLUGIN.build(&self.cache, &include, Plugin::FILE, &folder.join(Plugin::FILE))
        })?;
        Ok(folder.join(Plugin::FILE))
    }

    fn plugin_key(&self) -> String {
        key::of(&(sources::PLUGIN.key, &self.llvm.version))
    }

    pub fn kit(&self) -> Result<Kit> {
        self.kit_with(Settings::default())
    }

    pub fn kit_with(&self, settings: Settings) -> Result<Kit> {
        let is_default = self.mode.is_default() && settings == Settings::default();
        let (rust, path) = side_by_side(
            || rust::Rust::find_or_install(&self.cache, &self.llvm.libraries),
            || self.plugin(),
        )?;
        let mut plugin = Plugin {
            path,
            library_source: rust.library_source(),
            simplify: self.mode.simplify,
            scope: settings.scope.of_standard_library(),
        };
        let sysroot_key = sysroot::key(&rust, &plugin, &self.plugin_key());
        // The standard library is the longest job, and mostly uses one core. Started any earlier,
        // the runtime would only hold up the plugin, which that job waits for.
        let (runtime, (sysroot, harness)) = side_by_side(
            || runtime::Runtime::build(&self.cache, &self.llvm, self.mode.nop),
            || {
                let build = |folder: &Path| sysroot::build(&rust, &plugin, folder);
                let sysroot = self.cache.entry("sysroot", &sysroot_key, build)?;
                let harness =
                    (!self.mode.nop).then(|| harness::build(&self.cache, &rust, &plugin, &sysroot));
                Ok((sysroot, harness.transpose()?))
            },
        )?;
        let suppressions = settings.suppressions.filter(|_| !self.mode.nop);
        let object = suppressions.as_ref().map(|list| self.suppressions_object(list));
        plugin.scope = settings.scope;

        let compile_key = key::of(&(sysroot_key, sources::DRIVER_KEY, &plugin.scope));
        let link_key = key::of(&(&runtime.key, suppressions));
        let kit_key = key::of(&(&compile_key, &link_key, &self.llvm.prefix, &self.cache.root));
        let kit = Kit {
            root: self.cache.path("kit", &kit_key),
            rust,
            llvm: self.llvm.clone(),
            plugin,
            sysroot,
            runtime,
            harness,
            suppressions: object.transpose()?,
            compile_key,
            link_key,
        };
        self.cache.entry("kit", &kit_key, |_| lay_out(&kit))?;
        if is_default {
            cache::point(&self.current_kit(), &kit.root)?;
        }
        Ok(kit)
    }

    /// Suppressions are linked in, so that they hold wherever the program is run.
    fn suppressions_object(&self, list: &str) -> Result<PathBuf> {
        let text: String = list.bytes().map(|byte| format!("\\{byte:03o}")).collect();
        let source = format!(
            "void __bsan_suppress(const char *);\n\
             __attribute__((constructor(101))) static void add(void) {{ __bsan_suppress(\"{text}\"); }}\n"
        );
        let folder = self.cache.entry("suppressions", &key::of(&source), |folder| {
            fs::write(folder.join("list.c"), &source)?;
            let mut clang = Command::new(self.llvm.tool("clang"));
            clang.args(["-c", "-fPIC", "list.c"]).current_dir(folder).read().map(drop)
        })?;
        Ok(folder.join("list.o"))
    }
}

/// Runs two jobs at once. Each runs to its end, so that its work is kept even if the other fails.
fn side_by_side<A, B: Send>(
    first: impl FnOnce() -> Result<A>,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    thread::scope(|scope| {
        let second = scope.spawn(second);
        let first = first();
        let second = second.join().unwrap_or_else(|payload| panic::resume_unwind(payload));
        Ok((first?, second?))
    })
}

fn lay_out(kit: &Kit) -> Result<()> {
    // rustup knows a toolchain by `bin` and `lib`.
    for folder in ["bin", "include", "lib", "linker"] {
        fs::create_dir(kit.root.join(folder))?;
    }
    copy_this_program(&kit.tool(role::DRIVER))?;
    for name in role::LINKS {
        symlink(role::DRIVER, kit.tool(name))?;
    }
    symlink(kit.llvm.tool("ld.lld"), kit.root.join("linker/ld.lld"))?;
    fs::write(kit.root.join("include/bsan.h"), include_str!("../../include/bsan.h"))?;
    fs::write(kit.gdb_script(), include_str!("../../include/bsan.gdb"))?;
    Ok(fs::write(kit.root.join(kit::DESCRIPTION), serde_json::to_vec_pretty(kit)?)?)
}

fn copy_this_program(to: &Path) -> Result<()> {
    // This path holds good even if the program has been replaced since it started.
    fs::copy("/proc/self/exe", to).with_context(|| format!("cannot write {}", to.display()))?;
    Ok(())
}

pub fn link_rustup_toolchain(kit: &Path) -> Result<()> {
    if host::on_path("rustup").is_none() {
        progress("Skipping", "the toolchain `bsan`, as rustup is not installed");
        return Ok(());
    }
    Command::new("rustup").args(["toolchain", "link", "bsan"]).arg(kit).read()?;
    Ok(())
}
