//! Builds the broken parts, in copies of the repository. The standard library stays the sound one.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use bsan_tests::command::run;
use bsan_tests::repository;
use bsan_tests::tools::{self, Tools};
use serde_json::Value;
use walkdir::WalkDir;

use crate::patch::Patched;

/// The switches bring parentheses and dead code with them.
const QUIET: &str = "#![allow(warnings)] ";

pub struct Copy(PathBuf);

impl Copy {
    /// Touches only what differs, so that cargo rebuilds little.
    pub fn update(folder: PathBuf, patched: &Patched) -> Result<Self> {
        let mut git = Command::new("git");
        git.current_dir(repository()).args([
            "ls-files",
            "-z",
            "--cached",
            "--others",
            "--exclude-standard",
        ]);
        let mut wanted = BTreeSet::new();
        for file in String::from_utf8(run(&mut git)?)?
            .split('\0')
            .filter(|file| repository().join(file).is_file())
        {
            let contents = match patched.get(file) {
                Some(text) if file.ends_with("/src/lib.rs") => {
                    format!("{QUIET}{text}").into_bytes()
                }
                Some(text) => text.clone().into_bytes(),
                None => fs::read(repository().join(file))?,
            };
            let path = folder.join(file);
            if !fs::read(&path).is_ok_and(|old| old == contents) {
                fs::create_dir_all(path.with_file_name(""))?;
                fs::write(&path, contents)?;
            }
            wanted.insert(path);
        }
        for entry in
            WalkDir::new(&folder).into_iter().filter_entry(|entry| entry.file_name() != "target")
        {
            let entry = entry?;
            if entry.file_type().is_file() && !wanted.contains(entry.path()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(Self(folder))
    }

    fn cargo(&self, args: &[&str]) -> Command {
        let mut cargo = Command::new("cargo");
        cargo.current_dir(&self.0).args(args).args(["--target-dir", "target"]);
        cargo.stderr(Stdio::inherit());
        cargo
    }

    /// Compilers that link this copy's runtime.
    pub fn tools(&self) -> Result<Tools> {
        run(&mut self.cargo(&["build", "--quiet", "--package", "cargo-bsan"]))?;
        let mut setup = Command::new(self.0.join("target/debug/cargo-bsan"));
        let paths = run(setup.args(["bsan", "setup", "--print", "json"]).stderr(Stdio::inherit()));
        // That made the broken runtime the one of `cargo +bsan`, and this undoes it.
        Tools::get()?;
        Ok(serde_json::from_slice(&paths?)?)
    }

    /// Each executable of the runtime's unit and property tests, with the folder that it runs in.
    pub fn test_executables(&self) -> Result<Vec<(String, PathBuf, PathBuf)>> {
        let mut cargo = self.cargo(&[
            "test",
            "--quiet",
            "--no-run",
            "--package=bsan-core",
            "--package=bsan-wrapper",
        ]);
        let messages = run(cargo.arg("--message-format=json-render-diagnostics"))?;
        let mut executables = Vec::new();
        for message in serde_json::Deserializer::from_slice(&messages).into_iter::<Value>() {
            let message = message?;
            if let [Some(name), Some(executable), Some(manifest)] =
                [&message["target"]["name"], &message["executable"], &message["manifest_path"]]
                    .map(Value::as_str)
            {
                executables.push((
                    name.to_owned(),
                    executable.into(),
                    Path::new(manifest).with_file_name(""),
                ));
            }
        }
        Ok(executables)
    }

    pub fn plugin(&self) -> Result<PathBuf> {
        let mut cargo = self.cargo(&["build", "--quiet", "--package", "bsan-pass"]);
        cargo.env(
            "BSAN_LLVM_INCLUDE",
            Path::new(&tools::setup("llvm-bin")?).with_file_name("include"),
        );
        run(cargo.env("CARGO_PROFILE_DEV_OPT_LEVEL", "1").env("CARGO_PROFILE_DEV_PANIC", "abort"))?;
        Ok(self.0.join("target/debug/libbsan_pass.so"))
    }

    /// The sound compilers, but for their plugin.
    pub fn tools_with(&self, plugin: &Path) -> Result<Tools> {
        let sound = Tools::get()?.driver;
        let (from, to) = (
            sound.ancestors().nth(2).context("a kit has a bin folder")?,
            self.0.join("target/kit"),
        );
        if to.exists() {
            fs::remove_dir_all(&to)?;
        }
        run(Command::new("cp").arg("--archive").arg(from).arg(&to))?;
        let description = to.join("kit.json");
        let mut kit: Value = serde_json::from_slice(&fs::read(&description)?)?;
        for (field, path) in [("/root", &*to), ("/plugin/path", plugin), ("/clang_plugin", plugin)]
        {
            *kit.pointer_mut(field).with_context(|| format!("kit.json has no {field}"))? =
                serde_json::to_value(path)?;
        }
        fs::write(description, kit.to_string())?;
        let paths = tools::setup("json")?.replace(&*from.to_string_lossy(), &to.to_string_lossy());
        let tools: Tools = serde_json::from_str(&paths)?;
        ensure!(tools.rustc.starts_with(&to), "cannot move the compilers to {}", to.display());
        Ok(tools)
    }
}
