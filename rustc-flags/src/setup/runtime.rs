//! Builds the runtime, and says how to link it.
//!
//! The wrapper and the core each carry a private, unchecked copy of std. Each is linked into one
//! object in which only its C interface is global, so that no copy can meet the program's.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::cache::Cache;
use super::host;
use super::llvm::Llvm;
use super::sources::{self, Part};
use crate::key;
use crate::process::{Run, joined, progress};

pub const NEEDS_SHARED_LIBC: &str = "a checked program must link the C library dynamically";

const SHARED_LIBRARY: &str = "libbsan_rt.so";
const EXPORTS: &str = "exports.list";
const OBJECT: &str = "part.o";
const SYMBOLS: &str = "symbols.txt";

/// Global in a static library, but only for the sake of its own std.
const INTERNAL_PREFIXES: [&str; 7] = ["_R", "_ZN", "rust_", "__rust", "DW.ref.", "anon.", "__llvm"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Linked {
    Executable,
    SharedLibrary,
}

#[derive(Serialize, Deserialize)]
pub struct Runtime {
    pub key: String,
    folder: PathBuf,
    objects: Vec<PathBuf>,
}

impl Runtime {
    pub fn build(cache: &Cache, llvm: &Llvm, linker: &Path, nop: bool) -> Result<Runtime> {
        let recipe = include_str!("runtime.rs");
        let parts = [sources::WRAPPER, sources::CORE];
        let mut folders = Vec::new();
        for part in &parts[..if nop { 1 } else { 2 }] {
            let key = key::of(&(part.key, recipe));
            folders.push(
                cache.entry(part.package, &key, |to| prelink(cache, llvm, linker, part, to))?,
            );
        }
        let key = key::of(&folders.iter().map(|folder| folder.file_name()).collect::<Vec<_>>());
        let folder = cache.entry("runtime", &key, |to| combine(llvm, linker, &folders, to))?;
        Ok(Runtime { key, folder, objects: folders.iter().map(|part| part.join(OBJECT)).collect() })
    }

    pub fn objects(&self) -> &[PathBuf] {
        &self.objects
    }

    pub fn shared_library(&self) -> PathBuf {
        self.folder.join(SHARED_LIBRARY)
    }

    /// Arguments for the C compiler that drives the link.
    pub fn link_args(&self, linked: Linked) -> Vec<OsString> {
        let for_linker = |args: &[OsString]| -> Vec<OsString> {
            args.iter().flat_map(|arg| ["-Xlinker".into(), arg.clone()]).collect()
        };
        match linked {
            Linked::Executable => {
                let mut args: Vec<OsString> = self.objects.iter().map(OsString::from).collect();
                args.extend(["--dynamic-list".into(), self.folder.join(EXPORTS).into()]);
                // The loader then takes the executable for the library that checked libraries
                // ask for, and the process has one runtime.
                args.extend(["-soname".into(), SHARED_LIBRARY.into()]);
                for_linker(&args)
            }
            Linked::SharedLibrary => for_linker(&[
                // It comes before the objects that need it.
                "--push-state".into(),
                "--no-as-needed".into(),
                self.shared_library().into(),
                "--pop-state".into(),
                "-rpath".into(),
                self.folder.clone().into(),
            ]),
        }
    }
}

fn prelink(cache: &Cache, llvm: &Llvm, linker: &Path, part: &Part, folder: &Path) -> Result<()> {
    progress("Building", format_args!("bsan's runtime ({})", part.package));
    let crate_name = part.package.replace('-', "_");
    let archive = folder.join("part.a");
    part.build(cache, |_| {}, &format!("lib{crate_name}.a"), &archive)?;
    let tool = |name| {
        let mut command = Command::new(llvm.tool(name));
        command.current_dir(folder);
        command
    };

    // bsan's own crates define the C interface. The other members are linked only as far as they are used.
    let members = tool("llvm-ar").arg("t").arg(&archive).read()?;
    let own: Vec<&str> = members.lines().filter(|name| name.starts_with("bsan_")).collect();
    ensure!(!own.is_empty(), "the library of {} holds no code of its own", part.package);
    tool("llvm-ar").arg("x").arg(&archive).args(&own).read()?;
    let table = tool("llvm-readelf").args(["--symbols", "--wide"]).args(&own).read()?;
    let symbols: Vec<&str> = table.lines().filter_map(exported_symbol).collect();
    fs::write(folder.join(SYMBOLS), symbols.join("\n") + "\n")?;

    let mut link = Command::new(linker);
    link.current_dir(folder);
    // A section group would be merged with the program's group of the same name. There is no
    // `--gc-sections`, because with `-r` it drops the unwind tables that backtraces need.
    link.args(["-r", "--force-group-allocation", "-o", OBJECT]);
    link.args(&own).arg(&archive).read()?;
    let mut localise = tool("llvm-objcopy");
    // With a list that is empty, objcopy would keep every symbol global.
    localise.args(["--keep-global-symbol=__bsan_start", "--keep-global-symbols", SYMBOLS]);
    localise.args(["--remove-section=.llvmbc", "--remove-section=.llvmcmd", OBJECT]).read()?;

    for scratch in own.iter().map(|name| folder.join(name)).chain([archive]) {
        fs::remove_file(scratch)?;
    }
    Ok(())
}

/// The name on a line of readelf's symbol table, if it belongs to the part's C interface.
fn exported_symbol(line: &str) -> Option<&str> {
    match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, _, _, _, "GLOBAL" | "WEAK", "DEFAULT" | "PROTECTED", section, name] => {
            let internal = INTERNAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
            (section != "UND" && !internal).then_some(name)
        }
        _ => None,
    }
}

/// Makes the list of exports for executables, and the library for processes that are not checked.
fn combine(llvm: &Llvm, linker: &Path, parts: &[PathBuf], folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    let mut link = Command::new(host::CC.find()?);
    link.arg(joined("-B", linker.with_file_name("")))
        .args(["-shared", "-fuse-ld=lld", "-o"])
        .arg(folder.join(SHARED_LIBRARY));
    // Threads and exit handlers may still run its code after a `dlclose`.
    link.arg(format!("-Wl,-soname,{SHARED_LIBRARY},-z,nodelete,-z,now"));
    let mut symbols = BTreeSet::from(["__bsan_*".to_owned()]);
    for (index, part) in parts.iter().enumerate() {
        symbols
            .extend(fs::read_to_string(part.join(SYMBOLS))?.split_whitespace().map(String::from));
        let object = scratch.path().join(format!("{index}.o"));
        let mut objcopy = Command::new(llvm.tool("llvm-objcopy"));
        // Only an executable may have these sections.
        objcopy.args(["--wildcard", "--remove-section=*.preinit_array*"]);
        objcopy.arg(part.join(OBJECT)).arg(&object).read()?;
        link.arg(object);
    }
    link.read()?;
    let list: String = symbols.iter().map(|symbol| format!("  {symbol};\n")).collect();
    Ok(fs::write(folder.join(EXPORTS), format!("{{\n{list}}};\n"))?)
}
