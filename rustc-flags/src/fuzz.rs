//! `cargo bsan fuzz`: builds a cargo-fuzz target with checks and coverage, and runs it.
//!
//! The build is a `cargo bsan build` with [`VARIABLE`] set, which the compiler wrappers look for.

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::arguments::{own_count, take_flag, take_values};
use crate::fuzz_build::VARIABLE;
use crate::process::Run;
use crate::setup::Mode;
use crate::workspace::{Package, Workspace};

const USAGE: &str = "\
Runs a cargo-fuzz target under libFuzzer, checked.

Usage: cargo bsan fuzz [run] TARGET [CORPUS or INPUT...] [OPTIONS] [-- LIBFUZZER-OPTIONS]
       cargo bsan fuzz build [TARGET] [OPTIONS]
       cargo bsan fuzz list

  --fuzz-dir DIR   The package with the targets (default: the nearest `fuzz`)
  -j, --jobs N     Fuzz in N processes
  -O, --release    Leave out debug assertions and overflow checks
  -D, --dev        Use the dev profile

Other options, such as --features, go to cargo.";

pub fn run(mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    if take_flag(&mut args, "--help") || take_flag(&mut args, "-h") {
        println!("{USAGE}");
        return Ok(ExitCode::SUCCESS);
    }
    let mut request = Request::parse(args)?;
    request.for_cargo.extend(mode.nop.then(|| "--nop".into()));
    let targets = request.targets()?;
    if let Some(target) = &request.target {
        ensure!(
            targets.contains(target),
            "there is no fuzz target `{target}`; {}",
            choices(&targets)
        );
    }
    match (request.action, &request.target) {
        (Action::List, _) => targets.iter().for_each(|target| println!("{target}")),
        (Action::Build, _) => _ = request.build()?,
        (Action::Run, Some(target)) => return request.fuzz(target),
        (Action::Run, None) => bail!("name a fuzz target; {}\n\n{USAGE}", choices(&targets)),
    }
    Ok(ExitCode::SUCCESS)
}

fn choices(targets: &[String]) -> String {
    match targets {
        [] => "the package has none".into(),
        _ => format!("the package has `{}`", targets.join("`, `")),
    }
}

#[derive(Clone, Copy)]
enum Action {
    Run,
    Build,
    List,
}

struct Request {
    action: Action,
    folder: PathBuf,
    target: Option<String>,
    inputs: Vec<OsString>,
    for_cargo: Vec<OsString>,
    for_fuzzer: Vec<OsString>,
    /// The user's options that a rerun needs.
    repeated: Vec<OsString>,
}

impl Request {
    fn parse(mut args: Vec<OsString>) -> Result<Request> {
        let mut for_fuzzer: Vec<_> = args.split_off(own_count(&args)).into_iter().skip(1).collect();
        for jobs in [take_values(&mut args, "--jobs")?, take_values(&mut args, "-j")?].concat() {
            for_fuzzer.insert(0, format!("-fork={}", jobs.display()).into());
        }
        let mut options = Vec::new();
        for flag in
            ["--fuzz-dir", "--features", "-F", "--target", "--target-dir", "--config", "--color"]
        {
            let values = take_values(&mut args, flag)?;
            options.extend(values.into_iter().flat_map(|value| [flag.into(), value]));
        }
        options.extend(args.extract_if(.., |arg| arg.as_encoded_bytes().starts_with(b"-")));
        let repeated = options.clone();

        let folder = take_values(&mut options, "--fuzz-dir")?.pop();
        let folder = folder.map_or_else(nearest_folder, |folder| Ok(folder.into()))?;
        let mut switch =
            |short, long| take_flag(&mut options, short) | take_flag(&mut options, long);
        let (is_dev, is_release) = (switch("-D", "--dev"), switch("-O", "--release"));
        let asserts = switch("-a", "--debug-assertions") || !is_release;
        options.extend((!is_dev).then(|| "--release".into()));
        for setting in ["debug-assertions", "overflow-checks"].iter().filter(|_| asserts) {
            options.push(format!("--config=profile.release.{setting}=true").into());
        }

        let named = match args.first().and_then(|first| first.to_str()) {
            Some("run") => Some(Action::Run),
            Some("build") => Some(Action::Build),
            Some("list") => Some(Action::List),
            _ => None,
        };
        let mut words = args.into_iter().skip(usize::from(named.is_some()));
        Ok(Request {
            action: named.unwrap_or(Action::Run),
            folder,
            target: words.next().map(|name| name.to_string_lossy().into_owned()),
            inputs: words.collect(),
            for_cargo: options,
            for_fuzzer,
            repeated,
        })
    }

    fn manifest(&self) -> PathBuf {
        self.folder.join("Cargo.toml")
    }

    fn targets(&self) -> Result<Vec<String>> {
        let manifest = self.manifest();
        let manifest = fs::canonicalize(&manifest)
            .with_context(|| format!("cannot find {}", manifest.display()))?;
        let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
        let workspace = Workspace::find(cargo, &["--manifest-path".into(), (&manifest).into()])?;
        let own = workspace.members.iter().filter(|it| Some(it.folder()) == manifest.parent());
        Ok(own.flat_map(Package::programs).map(String::from).collect())
    }

    /// Returns the program, or the last of them.
    fn build(&self) -> Result<PathBuf> {
        #[derive(Deserialize)]
        struct Message {
            executable: Option<PathBuf>,
        }
        let mut build = Command::new(env::current_exe()?);
        build.args(["build", "--message-format=json-render-diagnostics", "--manifest-path"]);
        build.arg(self.manifest()).args(&self.for_cargo).env(VARIABLE, "1");
        match &self.target {
            Some(target) => build.arg("--bin").arg(target),
            None => build.arg("--bins"),
        };
        let output = build.stderr(Stdio::inherit()).output().context("cannot start the build")?;
        ensure!(output.status.success(), "the fuzz target could not be built");
        let lines = output.stdout.split(|byte| *byte == b'\n');
        let mut programs =
            lines.filter_map(|line| serde_json::from_slice::<Message>(line).ok()?.executable);
        programs.next_back().context("cargo built no program")
    }

    fn fuzz(&self, target: &str) -> Result<ExitCode> {
        let mut fuzzer = Command::new(self.build()?);
        let made = |kind: &str| {
            let folder = self.folder.join(kind).join(target);
            fs::create_dir_all(&folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
            anyhow::Ok(folder)
        };
        let artifacts = made("artifacts")?;
        fuzzer.arg(crate::process::joined("-artifact_prefix=", artifacts.join("")));
        fuzzer.args(&self.for_fuzzer).args(&self.inputs);
        if self.inputs.is_empty() {
            fuzzer.arg(made("corpus")?);
        }

        let before = listing(&artifacts);
        let status = fuzzer.wait()?;
        for (input, _) in listing(&artifacts).iter().filter(|file| !before.contains(file)) {
            let mut words = vec![target.into(), input.to_string_lossy()];
            words.extend(self.repeated.iter().map(|arg| arg.to_string_lossy()));
            let words = shlex::try_join(words.iter().map(|word| &**word))?;
            eprintln!("\nThe input is saved. To run it again:\n\n    cargo bsan fuzz run {words}");
        }
        Ok(ExitCode::from(status.code().unwrap_or(128 + status.signal().unwrap_or(0)) as u8))
    }
}

/// Relative, if it is in the current folder.
fn nearest_folder() -> Result<PathBuf> {
    let current = env::current_dir()?;
    let mut candidates = current.ancestors().map(|folder| folder.join("fuzz"));
    let found = candidates.find(|folder| folder.join("Cargo.toml").is_file()).context(
        "there is no fuzz/Cargo.toml in or above this folder; \
         make one with `cargo fuzz init`, or name the package's folder with --fuzz-dir",
    )?;
    let relative = found.strip_prefix(&current).ok().filter(|path| *path != Path::new(""));
    Ok(relative.unwrap_or(&found).into())
}

/// An input that was found before is written again under the same name, so times count too.
fn listing(folder: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.map(|file| (file.path(), file.metadata().and_then(|it| it.modified()).ok())).collect()
}
