//! The command line of rustc or rustdoc.

use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, anyhow};

use crate::process::Run;

/// The options that bsan reads or changes, and that take a value.
const SHORT_OPTIONS: [&str; 2] = ["-C", "-Z"];
const LONG_OPTIONS: [&str; 8] = [
    "--check-cfg",
    "--crate-name",
    "--crate-type",
    "--emit",
    "--out-dir",
    "--print",
    "--sysroot",
    "--target",
];

/// Arguments in one spelling: `-Cname=value` and `--name=value`, with no `@file` left.
#[derive(Default)]
pub struct Args {
    list: Vec<String>,
    came_in_file: bool,
}

impl Args {
    pub fn parse(raw: Vec<OsString>) -> Result<Args> {
        let mut args = Args::default();
        let mut expanded = Vec::new();
        for arg in raw {
            let arg = arg.into_string().map_err(|arg| anyhow!("{arg:?} is not valid Unicode"))?;
            if let Some(path) = arg.strip_prefix('@') {
                let text = fs::read_to_string(path)
                    .with_context(|| format!("cannot read the argument file {path}"))?;
                expanded.extend(text.lines().map(str::to_owned));
                args.came_in_file = true;
            } else {
                expanded.push(arg);
            }
        }
        let mut expanded = expanded.into_iter();
        while let Some(mut arg) = expanded.next() {
            if let Some(rest) = arg.strip_prefix("--codegen") {
                arg = format!("-C{}", rest.trim_start_matches('='));
            }
            if SHORT_OPTIONS.contains(&&*arg) {
                arg.extend(expanded.next());
            } else if LONG_OPTIONS.contains(&&*arg) {
                arg.extend(expanded.next().map(|value| format!("={value}")));
            }
            args.list.push(match &*arg {
                "-O" => "-Copt-level=3".to_owned(),
                "-g" => "-Cdebuginfo=2".to_owned(),
                // rustc takes `_` for `-` in these options' names.
                _ if SHORT_OPTIONS.iter().any(|option| arg.starts_with(option)) => {
                    let (name, value) = arg.split_at(arg.find('=').unwrap_or(arg.len()));
                    name.replace('_', "-") + value
                }
                _ => arg,
            });
        }
        Ok(args)
    }

    /// Each value of an option. One that is given without a value yields an empty string.
    pub fn values<'a>(&'a self, option: &'a str) -> impl Iterator<Item = &'a str> {
        self.list.iter().filter_map(move |arg| value_of(arg, option))
    }

    /// The value that rustc would use.
    pub fn last<'a>(&'a self, option: &'a str) -> Option<&'a str> {
        self.values(option).last()
    }

    pub fn has(&self, option: &str) -> bool {
        self.last(option).is_some()
    }

    /// Whether a comma-separated option lists an item.
    pub fn lists(&self, option: &str, item: &str) -> bool {
        self.values(option).flat_map(|list| list.split(',')).any(|listed| listed == item)
    }

    /// Whether it asks for code in a file, which several code-generation units would make several.
    pub fn emits_one_file(&self) -> bool {
        let mut items = self.values("--emit").flat_map(|list| list.split([',', '=']));
        items.any(|item| ["asm", "llvm-bc", "llvm-ir", "obj"].contains(&item))
    }

    pub fn remove(&mut self, option: &str) {
        self.list.retain(|arg| value_of(arg, option).is_none());
    }

    pub fn push(&mut self, arg: impl Into<String>) {
        self.list.push(arg.into());
    }

    pub fn as_slice(&self) -> &[String] {
        &self.list
    }

    pub fn run(&self, compiler: &mut Command) -> Result<ExitStatus> {
        if !self.came_in_file {
            return compiler.args(&self.list).wait();
        }
        // They may be too long for a command line.
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(self.list.join("\n").as_bytes())?;
        compiler.arg(crate::process::joined("@", file.path())).wait()
    }
}

fn value_of<'a>(arg: &'a str, option: &str) -> Option<&'a str> {
    let rest = arg.strip_prefix(option)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix('=') }
}

#[cfg(test)]
impl From<&str> for Args {
    fn from(line: &str) -> Args {
        Args::parse(line.split_whitespace().map(OsString::from).collect()).unwrap()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_an_option_is_read() {
        for line in [
            "-O",
            "-Copt-level=3",
            "-C opt-level=3",
            "-Copt_level=3",
            "--codegen opt-level=3",
            "--codegen=opt-level=3",
            "-Copt-level=0 -O",
        ] {
            assert_eq!(Args::from(line).last("-Copt-level"), Some("3"), "{line}");
        }
    }

    #[test]
    fn a_longer_name_is_another_option() {
        let args = Args::from("-Ctarget-cpu=a_b -Clto-other");
        assert!(!args.has("-Clto"));
        assert_eq!(args.last("-Ctarget-cpu"), Some("a_b"));
    }

    #[test]
    fn argument_files_are_expanded() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        file.write_all(b"--sysroot\r\n/a b\r\n").unwrap();
        let args = Args::parse(vec![crate::process::joined("@", file.path())]).unwrap();
        assert_eq!(args.last("--sysroot"), Some("/a b"));
    }
}
