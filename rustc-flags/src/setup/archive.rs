//! The toolchain archive as it is used: a folder that holds all that set-up would make, wherever it lies.
//! [`super::pack`] writes it.
//!
//! Its compilers need a newer C library than the system may have, and a program names its loader by an
//! absolute path. So each is a link to this program, which starts the real one through a loader.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::debian::LOADER;
use super::llvm::Llvm;
use super::rust::Rust;
use crate::process::Run;

pub const DESCRIPTION: &str = "toolchain.json";
/// A kit has a link of this name to the archive that it was made from.
pub const LINK: &str = "toolchain";
/// The entries of a cache, which is never written.
pub const CACHE: &str = "cache";
pub const GLIBC: &str = "glibc";
/// Ends the name of the program behind a link.
pub const REAL: &str = ".real";

/// Its paths start from the archive's top.
#[derive(Serialize, Deserialize)]
pub struct Archive {
    #[serde(skip)]
    pub root: PathBuf,
    pub rust: Rust,
    pub llvm: Llvm,
    /// The minor version of its C library.
    pub glibc: u32,
    /// The folders of the other libraries that its programs need.
    pub libraries: Vec<PathBuf>,
}

impl Archive {
    /// The one that this program belongs to, if any.
    pub fn find() -> Result<Option<Archive>> {
        let program = env::current_exe().unwrap_or_default();
        let top = program.ancestors().nth(2).unwrap_or(&program);
        let roots = [top.to_owned(), top.join(LINK)];
        let Some(root) = roots.iter().find(|root| root.join(DESCRIPTION).exists()) else {
            return Ok(None);
        };
        let (root, path) = (root.canonicalize()?, root.join(DESCRIPTION));
        let mut archive: Archive = serde_json::from_slice(&fs::read(&path)?)
            .with_context(|| format!("{} is damaged", path.display()))?;
        let Archive { rust, llvm, libraries, .. } = &mut archive;
        for path in
            [&mut rust.sysroot, &mut llvm.prefix, &mut llvm.libraries].into_iter().chain(libraries)
        {
            *path = root.join(&*path);
        }
        Ok(Some(Archive { root, ..archive }))
    }

    pub fn cargo(&self) -> PathBuf {
        self.rust.sysroot.join("bin/cargo")
    }

    /// The search path with its cargo first, unless a cargo has started this program.
    pub fn path_with_cargo(&self) -> Result<Option<OsString>> {
        if env::var_os("CARGO").is_some() {
            return Ok(None);
        }
        let search = env::var_os("PATH").unwrap_or_default();
        Ok(Some(env::join_paths(
            [self.rust.sysroot.join("bin")].into_iter().chain(env::split_paths(&search)),
        )?))
    }

    /// Returns only if this program was not started as one of the compilers.
    pub fn start_real_program(&self, args: &[OsString]) -> Option<Result<ExitCode>> {
        // SAFETY: the kernel leaves there the C string that was given to `execve`.
        let started_as = unsafe { CStr::from_ptr(libc::getauxval(libc::AT_EXECFN) as *const _) };
        let started_as = PathBuf::from(OsStr::from_bytes(started_as.to_bytes()));
        let followed = |link: &PathBuf| Some(link.parent()?.join(fs::read_link(link).ok()?));
        let mut links = std::iter::successors(Some(started_as), followed);
        let link = links.find(|link| real(link).exists())?;
        // Clang must find its headers from its link, and start itself again through that.
        let is_clang = link.file_name()?.as_bytes().starts_with(b"clang");
        let is_driver =
            is_clang && !args.first().is_some_and(|it| it.as_bytes().starts_with(b"-cc1"));
        Some(self.loader().and_then(|mut loader| {
            loader.arg("--argv0").arg(std::path::absolute(&link)?).arg(real(&link));
            loader.args(is_driver.then_some("-no-canonical-prefixes")).args(args).replace_process()
        }))
    }

    /// The newer of the system's and the archive's. A proc macro may need all of the system's C library.
    fn loader(&self) -> Result<Command> {
        // SAFETY: it returns a static C string.
        let version = unsafe { CStr::from_ptr(libc::gnu_get_libc_version()) }.to_string_lossy();
        let own = minor_version(&version).is_none_or(|system| system < self.glibc);
        let glibc = own.then(|| self.root.join(GLIBC));
        let mut loader = Command::new(glibc.as_deref().unwrap_or(Path::new("/lib64")).join(LOADER));
        // The option takes the variable's place, and rustc finds the plugin by that.
        let inherited = env::var_os("LD_LIBRARY_PATH").filter(|list| !list.is_empty());
        let folders = glibc
            .into_iter()
            .chain(self.libraries.clone())
            .chain(inherited.iter().flat_map(env::split_paths));
        let search = env::join_paths(folders).context("the toolchain's path must hold no colon")?;
        loader.arg("--library-path").arg(search);
        Ok(loader)
    }
}

pub fn real(link: &Path) -> PathBuf {
    let mut path = link.as_os_str().to_owned();
    path.push(REAL);
    path.into()
}

/// Of a version of glibc, such as `2.36`.
pub fn minor_version(version: &str) -> Option<u32> {
    version.strip_prefix("2.")?.split(|it: char| !it.is_ascii_digit()).next()?.parse().ok()
}
