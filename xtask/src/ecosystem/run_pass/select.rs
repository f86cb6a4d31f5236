//! Finds the programs in rustc's `tests/ui` that run, need no special flags and use no network.

use std::fs;
use std::path::Path;

use anyhow::Result;
use walkdir::WalkDir;

/// Directives that ask nothing of the build or the run. Any other leaves a program out.
const HARMLESS: &[&str] = &[
    "run-pass",
    "edition",
    "reference",
    "check-run-results",
    "no-prefer-dynamic",
    "run-rustfix",
    "rustfix-only-machine-applicable",
    "pp-exact",
    "needs-asm-support",
    "needs-subprocess",
    "needs-threads",
    "needs-unwind",
    "only-64bit",
    "only-linux",
    "only-unix",
    "only-x86_64",
    "only-x86_64-unknown-linux-gnu",
];
/// The starts of more such. An `ignore-` names another platform, but for those in `IGNORED_HERE`.
const HARMLESS_STARTS: &[&str] = &["ignore-", "normalize-", "dont-check-"];
const IGNORED_HERE: &[&str] = &["ignore-test", "ignore-linux", "ignore-unix", "ignore-x86_64"];

/// Any of these, even in a comment, is taken for a use of the network.
const NETWORK: &[&str] = &[
    "net::",
    "::net",
    "TcpListener",
    "TcpStream",
    "UdpSocket",
    "socket",
    "getaddrinfo",
    "gethostbyname",
    "localhost",
    "127.0.0.1",
];

pub struct Program {
    /// Its path below `tests/ui`.
    pub name: String,
    pub edition: String,
}

/// In the order of their names.
pub fn programs(root: &Path) -> Result<Vec<Program>> {
    let mut programs = Vec::new();
    for entry in WalkDir::new(root).sort_by_file_name() {
        let entry = entry?;
        let path = entry.path();
        if entry.file_type().is_file()
            && path.extension().is_some_and(|extension| extension == "rs")
            && let Some(edition) = edition_if_plain(&String::from_utf8_lossy(&fs::read(path)?))
            && !uses_network(path, 0)
        {
            let name = path.strip_prefix(root)?.to_string_lossy().into_owned();
            programs.push(Program { name, edition });
        }
    }
    Ok(programs)
}

fn edition_if_plain(source: &str) -> Option<String> {
    let (mut edition, mut runs) = ("2015", false);
    for directive in source.lines().filter_map(|line| line.trim_start().strip_prefix("//@")) {
        let directive = directive.trim();
        let (name, value) = directive.split_once([':', ' ']).unwrap_or((directive, ""));
        let is_harmless =
            HARMLESS.contains(&name) || HARMLESS_STARTS.iter().any(|start| name.starts_with(start));
        if !is_harmless || IGNORED_HERE.contains(&name) {
            return None;
        }
        runs |= name == "run-pass";
        if name == "edition" {
            // A range begins with the oldest edition that will do.
            edition = value.trim_start_matches([':', ' ']).get(..4)?;
        }
    }
    runs.then(|| edition.to_owned())
}

/// Also reads the files that it names as modules or includes.
fn uses_network(path: &Path, depth: usize) -> bool {
    const MAX_DEPTH: usize = 4;
    let Ok(source) = fs::read(path) else { return false };
    let source = String::from_utf8_lossy(&source);
    let quoted = source.split('"').filter(|text| text.ends_with(".rs")).map(String::from);
    let modules = source.split("mod ").skip(1).filter_map(|rest| rest.split_once(';'));
    let modules = modules.flat_map(|(name, _)| [format!("{name}.rs"), format!("{name}/mod.rs")]);
    let mut parts = quoted.chain(modules).map(|name| path.with_file_name(name));
    NETWORK.iter().any(|word| source.contains(word))
        || depth < MAX_DEPTH && parts.any(|part| uses_network(&part, depth + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_offline_programs_are_taken() {
        let root = tempfile::tempdir().unwrap();
        for (name, source) in [
            ("a.rs", "//@ run-pass\n//@ ignore-windows no signals\nmod quiet;"),
            ("b.rs", "//@run-pass\n//@ edition: 2018..2021\n"),
            ("checked_only.rs", "//@ check-pass\n"),
            ("flags.rs", "//@ run-pass\n//@ compile-flags: -O\n"),
            ("revision.rs", "//@ run-pass\n//@[one] edition: 2021\n"),
            ("disabled.rs", "//@ run-pass\n//@ ignore-test broken\n"),
            ("listens.rs", "//@ run-pass\nuse std::net::TcpListener;"),
            ("by_module.rs", "//@ run-pass\nmod talks;"),
            ("by_include.rs", "//@ run-pass\ninclude!(\"talks.rs\");"),
            ("talks.rs", "extern \"C\" { fn socket(); }"),
            ("quiet.rs", ""),
        ] {
            fs::write(root.path().join(name), source).unwrap();
        }
        let found = programs(root.path()).unwrap();
        let found: Vec<_> = found.iter().map(|it| (&*it.name, &*it.edition)).collect();
        assert_eq!(found, [("a.rs", "2015"), ("b.rs", "2018")]);
    }
}
