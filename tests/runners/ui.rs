//! Builds and runs each program in `ui/` and `known-miss/`, in debug and in release.
//!
//! `ui_test` finds, filters and schedules the programs, and compares or blesses their output. Each
//! case is one of its revisions. Annotations are judged here instead, since a case's fault may lie
//! in a companion file and a known miss turns the judgement around.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Output};
use std::sync::{Arc, LazyLock, Mutex};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use bsan_tests::compile::{Compiler, Profile};
use bsan_tests::outcome::{Outcome, RECORDS_VARIABLE, Record};
use bsan_tests::program::{self, Case, KNOWN_MISSES, ONLY_CASE, Program, SUITE};
use bsan_tests::tools::Tools;
use ui_test::build_manager::{Build, BuildManager};
use ui_test::custom_flags::Flag;
use ui_test::per_test_config::TestConfig;
use ui_test::status_emitter::StatusEmitter;
use ui_test::{Args, Config, Error, Errored, OutputConflictHandling};

const TIME_LIMIT: &str = "120s";

/// Makes reports independent of line numbers.
const NORMALIZATIONS: &[(&str, &str)] = &[
    (r" *//~.*", ""),
    (r"(\.(rs|c|cpp|h|S)):\d+(:\d+)?", "$1:LL:CC"),
    (r"(?m)^ *\d+ \|", "LL |"),
    (r"(?m)^ +([|=])", "   $1"),
    (r"(?m)^ +(-->|:::)", "  $1"),
    (r"(?m)^ {10,13}([^ ])", "           $1"),
];

/// A drawn tree shows which references the simplify stage keeps, which is no concern of other topics.
const BORROW_TREE: &str = r"(?m)^borrow tree at .*\n(.+\n)*\n";
const DRAWING_TOPIC: &str = "digging";

static TOOLS: LazyLock<Tools> = LazyLock::new(|| Tools::get().expect("setting up bsan"));
static RECORDS: Mutex<Vec<Record>> = Mutex::new(Vec::new());

#[derive(Clone, Copy, Debug)]
struct Settings {
    /// Compares with, or blesses, the `.stderr` files.
    compare: OutputConflictHandling,
    /// How often the cases of a `repeat` program run.
    repeats: usize,
}

fn main() -> Result<ExitCode> {
    let args = Args::test().map_err(|error| anyhow!("{error}"))?;
    let bless = args.bless || env::var_os("BSAN_BLESS").is_some();
    // The other sysroot must give the same verdicts and lines, but may tell another history.
    let simplified = env::var_os("BSAN_SIMPLIFY").is_none_or(|value| value != "0");
    ensure!(simplified || !bless, "output is blessed with the simplify stage on");
    let settings = Settings {
        compare: match (simplified, bless) {
            (false, _) => ui_test::ignore_output_conflict,
            (true, false) => ui_test::error_on_output_conflict,
            (true, true) => ui_test::bless_output_files,
        },
        repeats: env::var("BSAN_TEST_REPEATS")
            .map_or(Ok(3), |count| count.parse())
            .context("BSAN_TEST_REPEATS is not a number")?,
    };
    let profiles = chosen_profiles()?;
    let mut configs = Vec::new();
    for directory in [SUITE, KNOWN_MISSES] {
        for program in program::read_all(Path::new(directory))? {
            let (path, known) = (program.path.display(), directory == KNOWN_MISSES);
            ensure!(program.cause.is_some() == known, "{path}: known misses, only, have a `cause`");
        }
        configs.extend(profiles.iter().map(|&profile| config(directory, profile, &args)));
    }

    let result = ui_test::run_tests_generic(
        configs,
        |path, config| {
            program::is_program(path).then(|| ui_test::default_any_file_filter(path, config))
        },
        move |config, source| configure_program(config, &source.span.file, settings),
        Box::<dyn StatusEmitter>::from(args.format),
    );
    if let Some(path) = env::var_os(RECORDS_VARIABLE) {
        fs::write(path, serde_json::to_vec(&*RECORDS.lock().unwrap())?)?;
    }
    Ok(if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn chosen_profiles() -> Result<Vec<Profile>> {
    let Ok(name) = env::var("BSAN_TEST_PROFILE") else { return Ok(Profile::ALL.to_vec()) };
    let profile = Profile::ALL.into_iter().find(|profile| profile.name() == name);
    Ok(vec![profile.context("BSAN_TEST_PROFILE must be `debug` or `release`")?])
}

fn config(directory: &str, profile: Profile, args: &Args) -> Config {
    let mut config = Config::dummy();
    config.with_args(args);
    config.root_dir = directory.into();
    // ui_test has no place for a profile, and the tests have no other use for a host.
    config.host = Some(profile.name().to_owned());
    config.bless_command = Some("./xb test --bless".to_owned());
    // Leaves comments, output and exit status to `RunCase`.
    config.comment_start = "\0";
    config.output_conflict_handling = ui_test::ignore_output_conflict;
    config.comment_defaults.base().require_annotations = None.into();
    for (pattern, replacement) in NORMALIZATIONS {
        config.stderr_filter(pattern, *replacement);
    }
    config
}

fn configure_program(config: &mut Config, path: &Path, settings: Settings) {
    let program = Program::read(path).expect("every program was read before the tests began");
    let profile = Profile::ALL.into_iter().find(|p| Some(p.name()) == config.host.as_deref());
    let profile = profile.expect("`config` names the profile");
    if program.topic() != DRAWING_TOPIC {
        config.stderr_filter(BORROW_TREE, "");
    }
    let revision = |case: &Case| format!("{} in {}", case.name, profile.name());
    config.comment_defaults.revisions = Some(program.cases.iter().map(revision).collect());
    let run = RunCase { program: Arc::new(program), profile, settings };
    config.comment_defaults.base().set_custom("run-case", run);
}

/// Runs the case that a revision names.
#[derive(Clone, Debug)]
struct RunCase {
    program: Arc<Program>,
    profile: Profile,
    settings: Settings,
}

impl RunCase {
    fn case(&self, test: &TestConfig) -> &Case {
        let name = test.status.revision().split(' ').next();
        name.and_then(|name| self.program.case(name)).expect("each revision names a case")
    }

    fn directory(&self) -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.profile.name()).join(&self.program.path)
    }

    fn command(&self, test: &TestConfig, builds: &BuildManager) -> Result<Command, Errored> {
        let executable = builds.build(self, &*test.status).inspect_err(|_| {
            self.record(test, Outcome::Broken("it did not build".to_owned()));
        })?;
        let mut command = Command::new("timeout");
        command.args(["--kill-after=5s", TIME_LIMIT]).args(executable).arg(&self.case(test).name);
        command.env("LD_LIBRARY_PATH", self.directory()).env("NO_COLOR", "1");
        command.env_remove("RUST_BACKTRACE").envs(self.program.environment.iter().cloned());
        Ok(command)
    }

    fn record(&self, test: &TestConfig, outcome: Outcome) -> Record {
        let case = self.case(test);
        let record = Record {
            program: self.program.path.clone(),
            topic: self.program.topic(),
            case: case.name.clone(),
            profile: self.profile,
            expected: case.fault.clone(),
            outcome,
        };
        RECORDS.lock().unwrap().push(record.clone());
        record
    }

    fn judge(&self, test: &TestConfig, output: &Output) -> Vec<Error> {
        let record = self.record(test, Outcome::of(output));
        let complaint = match (record.is_right(), self.program.cause.is_some()) {
            (true, true) => "this known miss behaves now: `./xb fix` moves it".to_owned(),
            (false, false) => {
                format!("expected {}, got {}", record.right_outcome(), record.outcome)
            }
            (false, true) => return Vec::new(),
            (true, false) => return self.compare_stderr(test, output),
        };
        vec![Error::ConfigError(complaint)]
    }

    fn compare_stderr(&self, test: &TestConfig, output: &Output) -> Vec<Error> {
        let mut errors = Vec::new();
        if self.profile == Profile::Debug && !self.program.unblessed {
            let path = self.program.path.with_extension(match &*self.case(test).name {
                ONLY_CASE => "stderr".to_owned(),
                name => format!("{name}.stderr"),
            });
            (self.settings.compare)(&path, &output.stderr, &mut errors, test);
        }
        errors
    }
}

impl Build for &RunCase {
    fn build(&self, _: &BuildManager) -> Result<Vec<OsString>, Errored> {
        let directory = &self.directory();
        match (Compiler { tools: &TOOLS, profile: self.profile, directory }).build(&self.program) {
            Ok(executable) => Ok(vec![executable.into()]),
            Err(error) => Err(failure(&error)),
        }
    }

    fn description(&self) -> String {
        format!("building {}", self.program.path.display())
    }
}

impl Flag for RunCase {
    fn apply(
        &self,
        command: &mut Command,
        test: &TestConfig,
        builds: &BuildManager,
    ) -> Result<(), Errored> {
        *command = self.command(test, builds)?;
        Ok(())
    }

    fn post_test_action(
        &self,
        test: &TestConfig,
        first: &Output,
        builds: &BuildManager,
    ) -> Result<(), Errored> {
        let mut command = self.command(test, builds)?;
        let mut output = first.clone();
        let runs = if self.program.repeat { self.settings.repeats } else { 1 };
        for _ in 1..runs {
            if !Outcome::of(&output).is_right_for(self.case(test).fault.as_ref()) {
                break;
            }
            output = command.output().map_err(|error| failure(&error.into()))?;
        }
        let errors = self.judge(test, &output);
        if errors.is_empty() {
            return Ok(());
        }
        let Output { stdout, stderr, .. } = output;
        Err(Errored { command: format!("{command:?}"), errors, stderr, stdout })
    }

    fn clone_inner(&self) -> Box<dyn Flag> {
        Box::new(self.clone())
    }

    fn must_be_unique(&self) -> bool {
        true
    }
}

fn failure(error: &anyhow::Error) -> Errored {
    Errored::new(vec![Error::ConfigError(format!("{error:#}"))], "")
}
