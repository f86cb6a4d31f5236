//! `xb glibc`: runs the UI programs that depend on libc against the glibc of other Debian suites.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use bsan_tests::command::run as output_of;
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::glibc::{Glibc, LIBRARIES, VARIABLE};
use bsan_tests::program::KNOWN_MISSES;
use bsan_tests::tools::Tools;

use crate::debian::{Apt, Index};

const PACKAGES: &[&str] = &["libc6", "libc6-dev", "linux-libc-dev", "libgcc-s1"];
/// What the compilers look for in a sysroot, and may take from this system.
const BORROWED: &[&str] = &["usr/lib/gcc", "usr/include/c++", "usr/include/x86_64-linux-gnu/c++"];
const TOPICS: &[&str] = &["ui/libc/", "ui/allocation/", "ui/cpp/", "ui/stale/", "ui/unchecked/"];

/// Prints the versions of the headers and of the library that is loaded.
const PROBE: &str = r#"#include <gnu/libc-version.h>
#include <stdio.h>
int main(void) { printf("%d.%d %s", __GLIBC__, __GLIBC_MINOR__, gnu_get_libc_version()); }
"#;

pub fn run(args: &[OsString]) -> Result<()> {
    let (mut suites, mut filters) = (Vec::new(), Vec::new());
    let mut args = args.iter().map(|arg| arg.to_string_lossy().into_owned());
    while let Some(arg) = args.next() {
        match &*arg {
            "--only" => filters.push(args.next().context("--only needs a part of a path")?),
            flag if flag.starts_with('-') => bail!("unknown flag {flag}"),
            _ => suites.push(arg),
        }
    }
    ensure!(!suites.is_empty(), "name a Debian suite, such as trixie");
    if filters.is_empty() {
        filters.extend(TOPICS.iter().map(|&topic| topic.to_owned()));
    }

    let (mut lines, mut is_right) = (Vec::new(), true);
    for suite in suites {
        let root = fetch(&suite).with_context(|| format!("fetching the glibc of {suite}"))?;
        let version = version_in_use(&root)?;
        eprintln!("{suite}: glibc {version}");
        let mut records = crate::suite::run_with(&filters, &[(VARIABLE, root.as_os_str())])?;
        records.retain(|record| !record.program.starts_with(KNOWN_MISSES));
        ensure!(!records.is_empty(), "no program matches {filters:?}");
        let wrong: Vec<_> = records.iter().filter(|record| !record.is_right()).collect();
        for record in &wrong {
            println!("{suite}: {}, {}", record.program.display(), crate::suite::describe(record));
        }
        let (passed, failed) = (records.len() - wrong.len(), wrong.len());
        lines.push(format!("{suite}, with glibc {version}: {passed} passed, {failed} failed"));
        is_right &= wrong.is_empty();
    }
    println!("{}", lines.join("\n"));
    ensure!(is_right, "some cases get the wrong verdict");
    Ok(())
}

/// Returns a sysroot. One that exists is kept.
fn fetch(suite: &str) -> Result<PathBuf> {
    let all = crate::root().join("target/glibc");
    let root = all.join(suite);
    if root.join(LIBRARIES).exists() {
        return Ok(root);
    }
    fs::create_dir_all(&all)?;
    let scratch = tempfile::tempdir_in(&all)?;
    let partial = scratch.path().join("root");
    Apt::new(suite, Index::Binaries, scratch.path())?.unpack(PACKAGES, &partial)?;
    // The linker script `libc.so` names both.
    for folder in ["lib", "lib64"] {
        symlink(Path::new("usr").join(folder), partial.join(folder))
            .context("only suites with a merged /usr are supported, which began with trixie")?;
    }
    for folder in BORROWED {
        symlink(Path::new("/").join(folder), partial.join(folder))?;
    }
    fs::rename(partial, &root)?;
    Ok(root)
}

/// Makes sure that a checked program gets the sysroot's headers and library, and not the system's.
fn version_in_use(root: &Path) -> Result<String> {
    let directory = tempfile::tempdir()?;
    let (source, program) = (directory.path().join("probe.c"), directory.path().join("probe"));
    fs::write(&source, PROBE)?;
    let tools = &Tools { glibc: Some(Glibc { root: root.to_owned() }), ..Tools::get()? };
    let compiler = Compiler { tools, profile: Profile::Debug, directory: directory.path() };
    output_of(compiler.compiler_for(&source, true).arg("-o").arg(&program))?;
    let printed = String::from_utf8(output_of(&mut Command::new(program))?)?;
    let (headers, library) = printed.split_once(' ').context("the probe printed no versions")?;
    let features = fs::read_to_string(root.join("usr/include/features.h"))?;
    let minor = features.lines().find_map(|line| line.strip_prefix("#define\t__GLIBC_MINOR__"));
    let own = format!("2.{}", minor.context("features.h gives no version")?.trim());
    ensure!(
        headers == own && library == own,
        "a program for glibc {own} got the headers of {headers} and the library of {library}"
    );
    Ok(own)
}
