//! A throwaway project, and what to expect of the commands run in it.

use std::ffi::OsStr;
use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use tempfile::TempDir;

pub const REPORT: &str = "error: Undefined Behavior:";

/// Defines `violate`, whose violation is on line 5 and does no harm unchecked.
pub const VIOLATE_RS: &str = "\
pub fn violate() {
    let mut value = 0;
    let first = &raw mut *std::hint::black_box(&mut value);
    *std::hint::black_box(&mut value) = 1;
    unsafe { *first = 2 };
    std::hint::black_box(value);
}
";

pub struct Project {
    folder: TempDir,
}

impl Project {
    /// Every project's path has a space in it.
    pub fn empty() -> Project {
        Project { folder: TempDir::with_prefix("bsan test ").unwrap() }
    }

    /// A package named `demo`, with more text for its manifest.
    pub fn package(manifest: &str) -> Project {
        let project = Project::empty();
        project.member(".", "demo", manifest);
        project
    }

    pub fn member(&self, folder: &str, name: &str, manifest: &str) {
        let package = format!("[package]\nname = '{name}'\nversion = '0.1.0'\nedition = '2024'\n");
        self.write(&format!("{folder}/Cargo.toml"), &(package + manifest));
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// A command in this project, free of the settings that the tests themselves were built with.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env("CARGO_TERM_COLOR", "never")
            .env_remove("RUST_BACKTRACE");
        for name in ["RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS", "CARGO_TARGET_DIR", "BSAN_OPTIONS"] {
            command.env_remove(name);
        }
        command
    }

    /// `cargo bsan`, with arguments split at spaces.
    pub fn bsan(&self, args: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_cargo-bsan"));
        command.arg("bsan").args(args.split_whitespace());
        command
    }

    /// A path from `cargo bsan setup --print`.
    pub fn tool(&self, name: &str) -> PathBuf {
        self.bsan("setup --print").arg(name).passes().trim_end().into()
    }
}

pub trait Expect {
    /// Expects success and no report. Returns standard output.
    fn passes(&mut self) -> String;
    /// Expects failure, with each of `texts` on standard error.
    fn fails_with(&mut self, texts: &[&str]) -> Output;

    /// Expects a failure with a report that names `place`.
    #[track_caller]
    fn reports(&mut self, place: &str) -> Output {
        self.fails_with(&[REPORT, place])
    }
}

impl Expect for Command {
    #[track_caller]
    fn passes(&mut self) -> String {
        let output = self.output().unwrap();
        let (out, errors) = (text(&output.stdout), text(&output.stderr));
        let clean = output.status.success() && !errors.contains(REPORT);
        assert!(clean, "{self:?}: {}\n{out}\n{errors}", output.status);
        out
    }

    #[track_caller]
    fn fails_with(&mut self, texts: &[&str]) -> Output {
        let output = self.output().unwrap();
        let (out, errors) = (text(&output.stdout), text(&output.stderr));
        let expected = !output.status.success() && texts.iter().all(|text| errors.contains(text));
        assert!(
            expected,
            "{self:?} should fail with {texts:?}: {}\n{out}\n{errors}",
            output.status
        );
        output
    }
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Standard output, and then standard error.
pub fn both(output: &Output) -> String {
    text(&output.stdout) + &text(&output.stderr)
}
