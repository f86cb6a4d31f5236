//! Finds, installs or builds each thing that a checked build needs, once per user.

mod apt;
pub mod archive;
pub mod cache;
mod conda;
mod debian;
pub mod doctor;
mod harness;
pub mod host;
pub mod kit;
pub mod llvm;
pub mod pack;
mod packages;
mod probe;
pub mod runtime;
pub mod rust;
mod self_test;
pub mod shared_std;
mod sources;
pub mod sysroot;

use std::hash::Hash;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, panic, thread};

use anyhow::{Context, Result, bail};

use self::archive::Archive;
use self::cache::Cache;
use self::kit::{Kit, Plugin, role};
use self::llvm::Llvm;
use self::packages::Wanted;
use self::rust::{Choice, Rust};
use crate::config::Settings;
use crate::process::{Run, progress};
use crate::{flags, key};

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
    rust: Choice,
    /// That of the Rust compiler.
    llvm: Llvm,
    /// That of clang. Only bsan's own tests make it another.
    pub c_llvm: Llvm,
    cache: Cache,
    archive: Option<PathBuf>,
}

impl Setup {
    pub fn new(mode: Mode) -> Result<Setup> {
        Setup::with_cache(mode, Cache::open()?)
    }

    fn with_cache(mode: Mode, mut cache: Cache) -> Result<Setup> {
        let (rust, llvm, archive) = match Archive::find()? {
            Some(Archive { root, rust, llvm, .. }) => (Choice::Present(rust), llvm, Some(root)),
            None => {
                let rust = Choice::make(&cache)?;
                let llvm = Llvm::find_or_install(&cache, rust.llvm_major())?;
                (rust, llvm, None)
            }
        };
        cache.seed = archive.as_ref().map(|root| root.join(archive::CACHE));
        let c_llvm = match env::var_os("BSAN_C_LLVM").filter(|it| !it.is_empty()) {
            None => llvm.clone(),
            Some(text) => {
                let major = probe::LLVM_MAJORS.into_iter().find(|major| text == *major.to_string());
                let choices = || format!("BSAN_C_LLVM must be one of {:?}", probe::LLVM_MAJORS);
                Llvm::of_version(&cache, major.with_context(choices)?)?
            }
        };
        Ok(Setup { mode, rust, llvm, c_llvm, cache, archive })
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

    pub fn plugin(&self, llvm: &Llvm) -> Result<PathBuf> {
        let folder = self.cache.entry("plugin", &plugin_key(llvm), |folder| {
            progress("Building", format_args!("bsan's plugin for LLVM {}", llvm.major));
            host::CXX.find()?;
            let configure = |cargo: &mut Command| {
                cargo.args(["--no-default-features", &format!("--features=llvm{}", llvm.major)]);
                cargo.env("BSAN_LLVM_INCLUDE", llvm.include());
            };
            sources::PLUGIN.build(
                &self.cache,
                configure,
                flags::PLUGIN_FILE,
                &folder.join(flags::PLUGIN_FILE),
            )
        })?;
        Ok(folder.join(flags::PLUGIN_FILE))
    }

    fn linker(&self, rust: &Rust) -> Result<PathBuf> {
        let of_llvm = Some(self.llvm.tool("ld.lld")).filter(|path| path.is_file());
        of_llvm.or_else(|| rust.own_linker()).or_else(|| host::on_path("ld.lld")).with_context(
            || {
                format!(
                    "lld was not found. Install it with {}",
                    packages::advice(Wanted::Clang(self.llvm.major))
                )
            },
        )
    }

    pub fn kit(&self) -> Result<Kit> {
        self.kit_with(Settings::default())
    }

    pub fn kit_with(&self, settings: Settings) -> Result<Kit> {
        let is_plain = settings == Settings::default();
        let kit = self.untested_kit(settings)?;
        // Suppressions and scopes would let its faulty cases pass.
        if !kit.rust.is_tried() && !self.mode.nop {
            let plain = (!is_plain).then(|| self.untested_kit(Settings::default())).transpose()?;
            self_test::require(&self.cache, plain.as_ref().unwrap_or(&kit))?;
        }
        if self.mode.is_default() && is_plain && self.c_llvm.major == self.llvm.major {
            cache::point(&self.current_kit(), &kit.root)?;
        }
        Ok(kit)
    }

    fn untested_kit(&self, settings: Settings) -> Result<Kit> {
        let (rust, path) = side_by_side(
            || self.rust.install(&self.cache, &self.llvm.libraries),
            || self.plugin(&self.llvm),
        )?;
        let linker = self.linker(&rust)?;
        let mut plugin = Plugin {
            path,
            library_source: rust.recorded_source.clone(),
            simplify: self.mode.simplify,
            scope: settings.scope.of_standard_library(),
        };
        let sysroot_key = sysroot::key(&rust, &plugin, &plugin_key(&self.llvm));
        // The standard library is the longest job, and mostly uses one core. Started any earlier,
        // the runtime would only hold up the plugin, which that job waits for.
        let (runtime, (sysroot, harness)) = side_by_side(
            || runtime::Runtime::build(&self.cache, &self.llvm, &linker, self.mode.nop),
            || {
                let build = |folder: &Path| sysroot::build(&rust, &plugin, folder);
                let sysroot = self.cache.entry("sysroot", &sysroot_key, build)?;
                let harness =
                    (!self.mode.nop).then(|| harness::build(&self.cache, &rust, &plugin, &sysroot));
                Ok((sysroot, harness.transpose()?.flatten()))
            },
        )?;
        let suppressions = settings.suppressions.filter(|_| !self.mode.nop);
        let object = suppressions.as_ref().map(|list| self.suppressions_object(list));
        plugin.scope = settings.scope;

        let compile_key =
            key::of(&(sysroot_key, sources::DRIVER_KEY, &plugin.scope, &self.c_llvm.version));
        // Programs hold the paths of the shared runtime and standard library.
        let link_key = key::of(&(&runtime.key, suppressions, &self.archive));
        let places = (&self.c_llvm.prefix, &linker, &self.cache.root);
        let kit_key = key::of(&(&compile_key, &link_key, places));
        let kit = Kit {
            root: self.cache.path("kit", &kit_key),
            rust,
            llvm: self.c_llvm.clone(),
            clang_plugin: self.plugin(&self.c_llvm)?,
            plugin,
            sysroot,
            runtime,
            harness,
            suppressions: object.transpose()?,
            compile_key,
            link_key,
        };
        self.cache.entry("kit", &kit_key, |_| lay_out(&kit, &linker, self.archive.as_deref()))?;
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
            Command::new(host::CC.find()?)
                .args(["-c", "-fPIC", "list.c"])
                .current_dir(folder)
                .read()
                .map(drop)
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

fn plugin_key(llvm: &Llvm) -> String {
    key::of(&(sources::PLUGIN.key, &llvm.version))
}

fn lay_out(kit: &Kit, linker: &Path, archive: Option<&Path>) -> Result<()> {
    // rustup knows a toolchain by `bin` and `lib`.
    for folder in ["bin", "include", "lib", "linker"] {
        fs::create_dir(kit.root.join(folder))?;
    }
    copy_this_program(&kit.tool(role::DRIVER))?;
    for name in role::LINKS {
        symlink(role::DRIVER, kit.tool(name))?;
    }
    symlink(linker, kit.linker_folder().join("ld.lld"))?;
    archive.map(|root| symlink(root, kit.root.join(archive::LINK))).transpose()?;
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
