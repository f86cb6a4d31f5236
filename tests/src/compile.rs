//! Builds a test program with its companions.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::command::run;
use crate::glibc::Glibc;
use crate::program::{Companion, Program};
use crate::tools::Tools;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Profile {
    Debug,
    Release,
}

impl Profile {
    pub const ALL: [Self; 2] = [Self::Debug, Self::Release];

    pub fn name(self) -> &'static str {
        match self {
            Self::Debug => "debug",
            Self::Release => "release",
        }
    }

    /// The flags that cargo's profile of this name gives.
    fn rust_flags(self) -> &'static [&'static str] {
        match self {
            Self::Debug => &["-Cdebuginfo=2"],
            Self::Release => &["-Copt-level=3"],
        }
    }

    fn c_flags(self) -> &'static [&'static str] {
        match self {
            Self::Debug => &["-O0", "-g"],
            Self::Release => &["-O2"],
        }
    }
}

pub struct Compiler<'a> {
    pub tools: &'a Tools,
    pub profile: Profile,
    /// Receives the executable and the shared libraries.
    pub directory: &'a Path,
}

impl Compiler<'_> {
    /// Returns the path of the executable.
    pub fn build(&self, program: &Program) -> Result<PathBuf> {
        fs::create_dir_all(self.directory)?;
        let mut objects = Vec::new();
        for companion in &program.companions {
            let built = self.build_companion(companion)?;
            if !companion.shared {
                objects.push(built);
            }
        }

        let executable = self.directory.join(stem(&program.path));
        let mut command = self.compiler_for(&program.path, !program.unchecked_main);
        command.arg("-o").arg(&executable).arg("-L").arg(self.directory);
        for object in objects {
            if is_rust(&program.path) {
                command.arg(format!("-Clink-arg={}", object.display()));
            } else {
                command.arg(object);
            }
        }
        // These follow the objects on the linker's command line, which libraries must.
        let prefix = if is_rust(&program.path) { "-Clink-arg=" } else { "" };
        if program.companions.iter().any(|companion| is_cpp(&companion.path)) {
            command.arg(format!("{prefix}-lstdc++"));
        }
        command.args(["-lm", "-lc"].map(|library| format!("{prefix}{library}")));
        run(command.args(&program.flags))?;
        Ok(executable)
    }

    fn build_companion(&self, companion: &Companion) -> Result<PathBuf> {
        let rust = is_rust(&companion.path);
        ensure!(companion.checked || !rust, "a Rust companion cannot be unchecked");
        let name = stem(&companion.path);
        let (kind, output) = match (rust, companion.shared) {
            (true, true) => ("--crate-type=cdylib", format!("lib{name}.so")),
            (true, false) => ("--crate-type=staticlib", format!("lib{name}.a")),
            (false, true) => ("-shared", format!("lib{name}.so")),
            (false, false) => ("-c", format!("{name}.o")),
        };
        let output = self.directory.join(output);
        let mut command = self.compiler_for(&companion.path, companion.checked);
        run(command.arg(kind).arg("-o").arg(&output).args(&companion.flags))?;
        Ok(output)
    }

    pub fn compiler_for(&self, source: &Path, checked: bool) -> Command {
        let mut command;
        if is_rust(source) {
            command = Command::new(&self.tools.rustc);
            // Lints are off because the programs are faulty on purpose.
            command.args(["--edition=2024", "--cap-lints=allow"]);
            command.args(self.profile.rust_flags());
        } else {
            command = match (checked, is_cpp(source)) {
                (true, false) => Command::new(&self.tools.cc),
                (true, true) => Command::new(&self.tools.cxx),
                (false, false) => Command::new("gcc"),
                (false, true) => Command::new("g++"),
            };
            command.arg("-fPIC").args(self.profile.c_flags());
        }
        let prefix = if is_rust(source) { "-Clink-arg=" } else { "" };
        let flags = self.tools.glibc.iter().flat_map(Glibc::flags);
        command.args(flags.map(|flag| format!("{prefix}{flag}")));
        if self.tools.glibc.is_some() && checked && !is_rust(source) {
            // The linker's flags would be an error under `-c -Werror`.
            command.arg("-Wno-unused-command-line-argument");
        }
        command.arg(source);
        command
    }
}

fn stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_rust(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "rs")
}

fn is_cpp(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "cpp")
}
