//! Builds many programs into one executable, and runs each in a process of its own.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Output};
use std::{fmt, fs};

use anyhow::{Context, Result, ensure};
use bsan_tests::command::run;
use bsan_tests::compile::Compiler;

pub const RUST_FILE: &str = "programs.rs";
pub const C_FILE: &str = "helpers.c";
pub const UNCHECKED_FILE: &str = "unchecked.c";
/// Panics pass through the unchecked code, and its pointers may stray and come back.
const UNCHECKED_FLAGS: &[&str] =
    &["-fexceptions", "-fwrapv-pointer", "-fno-delete-null-pointer-checks"];

pub struct Sources {
    /// Program `N` is `fn pN::run(input: usize) -> u64`.
    pub programs: usize,
    pub rust: String,
    pub c: Option<String>,
    /// C for `gcc`.
    pub unchecked: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct Mode {
    pub collects_constantly: bool,
    /// Whether debug information is removed. Reports must keep their lines.
    pub is_stripped: bool,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let pace = if self.collects_constantly { "constant" } else { "usual" };
        write!(f, "{pace} collection{}", if self.is_stripped { ", stripped" } else { "" })
    }
}

pub struct Executable {
    whole: PathBuf,
    stripped: PathBuf,
}

impl Executable {
    /// Leaves the sources in the compiler's directory.
    pub fn build(compiler: &Compiler, sources: &Sources) -> Result<Self> {
        let path = |name| compiler.directory.join(name);
        let (rust, whole, stripped) = (path(RUST_FILE), path("programs"), path("stripped"));
        let entries: String =
            (0..sources.programs).map(|index| format!("p{index}::run, ")).collect();
        let list = format!("const PROGRAMS: &[fn(usize) -> u64] = &[{entries}];\n");
        fs::create_dir_all(compiler.directory)?;
        fs::write(&rust, [&sources.rust, &list, include_str!("../support/main.rs")].concat())?;
        let mut rustc = compiler.compiler_for(&rust, true);
        for (source, is_checked) in [(&sources.c, true), (&sources.unchecked, false)] {
            let Some(source) = source else { continue };
            let (c, flags) = match is_checked {
                true => (path(C_FILE), &[][..]),
                false => (path(UNCHECKED_FILE), UNCHECKED_FLAGS),
            };
            let object = c.with_extension("o");
            fs::write(&c, source)?;
            let mut cc = compiler.compiler_for(&c, is_checked);
            run(cc.args(flags).args(["-w", "-c", "-o"]).arg(&object))?;
            rustc.arg(format!("-Clink-arg={}", object.display())).arg("-Clink-arg=-lc");
        }
        run(rustc.args(["-Ccodegen-units=1", "-o"]).arg(&whole))?;
        run(Command::new("strip").args(["--strip-debug", "-o"]).args([&stripped, &whole]))?;
        Ok(Self { whole, stripped })
    }

    /// Each run is a program and its input. One that returns prints `@sum` and its result.
    pub fn run(&self, runs: &[(usize, usize)], mode: Mode) -> Result<Vec<Output>> {
        let path = if mode.is_stripped { &self.stripped } else { &self.whole };
        let interval = if mode.collects_constantly { "1" } else { "auto" };
        let mut command = Command::new(path);
        command.args(runs.iter().map(|(program, input)| format!("{program}:{input}")));
        command.env(
            "BSAN_OPTIONS",
            format!(
                "{}:backtrace=off:color=never:collect_interval={interval}",
                std::env::var("BSAN_OPTIONS").unwrap_or_default()
            ),
        );
        let output =
            command.output().with_context(|| format!("cannot start {}", path.display()))?;
        let (mut outputs, mut stderr) = (Vec::new(), Vec::new());
        for line in String::from_utf8_lossy(&output.stderr).split_inclusive('\n') {
            match line.strip_prefix("@status ") {
                Some(status) => outputs.push(Output {
                    status: ExitStatus::from_raw(status.trim_end().parse()?),
                    stdout: Vec::new(),
                    stderr: std::mem::take(&mut stderr),
                }),
                None => stderr.extend(line.bytes()),
            }
        }
        let is_complete = output.status.success() && outputs.len() == runs.len();
        let last_words = String::from_utf8_lossy(&stderr);
        ensure!(is_complete, "{} ended early ({}):\n{last_words}", path.display(), output.status);
        Ok(outputs)
    }
}
