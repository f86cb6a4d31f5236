//! Starts cargo so that it compiles through the wrappers.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Result, ensure};

use crate::arguments::{for_cargo, has, own_count, subcommand, take_values};
use crate::config::{Config, Settings, baseline};
use crate::process::Run as _;
use crate::run::{Build, Outputs, Purpose, Run};
use crate::setup::kit::{Kit, Plugin, role};
use crate::setup::{Mode, Setup, host};
use crate::workspace::Workspace;
use crate::wrap::cc::Language;
use crate::wrap::incremental;
use crate::wrap::rustc::RUNTIME_VARIABLE;
use crate::{TARGET, sanitizer_flag};

/// The profile that keeps local variables for a debugger.
const DEBUG_PROFILE: &str = "bsan-debug";

/// The subcommands that build with bsan's compiler.
pub fn run(command: &str, mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    let mut cargo = Command::new(users_cargo());
    cargo.arg(command);
    let mut purpose = purpose(command, &args);
    let mut reuses_build = false;
    if command == "nextest" {
        // Nextest's options may come before its own subcommand, but cargo's may not. One that is
        // not known may run tests, and so is given a checked build.
        let only_tells = ["help", "self", "show-config", "store", "replay", "debug"];
        let builds = |&index: &usize| !only_tells.iter().any(|name| args[index] == *name);
        let Some(index) = subcommand(&args).filter(builds) else {
            return cargo.args(args).replace_process();
        };
        reuses_build = args[index] != "archive" && has(&args, "--archive-file")
            || has(&args, "--binaries-metadata");
        if args[index] == "list" || args[index] == "archive" {
            purpose = Purpose::Build;
        }
        cargo.args(args.drain(..=index));
    }
    if wants_help(command, &args) {
        return cargo.args(args).replace_process();
    }
    // With no checker there is nothing to tell, least of all that nothing was found.
    let purpose = if mode.nop { Purpose::Build } else { purpose };
    let outputs = Outputs::take(&mut args, purpose)?;
    cargo.args(keep_going(purpose, &args));

    if reuses_build {
        // The machine that runs an archive need not have the workspace.
        let workspace = Workspace::find(users_cargo(), &args).ok();
        let config = workspace.as_ref().map(Config::load).transpose()?.unwrap_or_default();
        let root = workspace.map_or_else(env::current_dir, |workspace| Ok(workspace.root))?;
        let run = Run { purpose, outputs, config: &config, workspace_root: &root, build: None };
        return run.start(cargo.args(args));
    }

    take_target(&mut args)?;
    let workspace = Workspace::find(users_cargo(), &args)?;
    let config = Config::load(&workspace)?;
    let target = select_folders(&mut cargo, &mut args, &workspace, mode)?;
    let setup = Setup::new(mode)?;
    let kit = setup.kit_with(config.settings(&workspace)?)?;
    use_kit(&mut cargo, &kit, &setup.steady_link(&kit, &target)?)?;
    cargo.env("RUSTC", kit.tool(role::TARGET_RUSTC)).env("RUSTDOC", kit.tool(role::TARGET_RUSTDOC));
    incremental::announce(&mut cargo, command);
    if purpose == Purpose::Tests && kit.harness.is_none() {
        eprintln!(
            "warning: bsan does not know the test harness of {}. Tests are checked, but a violation \
             ends their program, and hides those that have not run",
            kit.rust.release()
        );
    }
    choose_locals(&mut cargo, for_cargo(command, &mut args))?;
    // With an explicit target, cargo builds build scripts and proc macros apart, without one.
    cargo.args(["--target", TARGET]).args(args);
    let build = Some(Build { target: &target, release: kit.rust.release() });
    Run { purpose, outputs, config: &config, workspace_root: &workspace.root, build }
        .start(&mut cargo)
}

/// `cargo run PROGRAM-ARGS` needs no `--`, so there only a leading request is surely cargo's.
pub fn wants_help(command: &str, args: &[OsString]) -> bool {
    let own = own_count(args).min(if matches!(command, "run" | "r") { 1 } else { usize::MAX });
    args[..own].iter().any(|arg| arg == "--help" || arg == "-h")
}

/// Cargo does not know of the variable, so it goes with one profile, and that profile's folder.
fn choose_locals(cargo: &mut Command, args: &[OsString]) -> Result<()> {
    let mut args = args.to_vec();
    let profiles =
        [take_values(&mut args, "--profile")?, take_values(&mut args, "--cargo-profile")?];
    cargo.env_remove(Plugin::LOCALS);
    if profiles.concat().iter().any(|profile| profile == DEBUG_PROFILE) {
        cargo.env(Plugin::LOCALS, "1");
        cargo.args(["--config", &format!("profile.{DEBUG_PROFILE}.inherits='dev'")]);
    }
    Ok(())
}

/// `cargo bsan clippy`. Clippy is a compiler of its own, so it is the user's, and only sees `cfg(bsan)`.
pub fn clippy(mut args: Vec<OsString>) -> Result<ExitCode> {
    let mut cargo = Command::new(users_cargo());
    cargo.arg("clippy");
    if !wants_help("clippy", &args) {
        let workspace = Workspace::find(users_cargo(), &args)?;
        take_values(&mut args, "--target-dir")?;
        cargo.arg("--target-dir").arg(workspace.target.join("bsan/clippy"));
        args.extend((own_count(&args) == args.len()).then(|| "--".into()));
        args.extend(["--cfg=bsan".into(), "--check-cfg=cfg(bsan)".into()]);
    }
    cargo.args(args).replace_process()
}

fn purpose(command: &str, args: &[OsString]) -> Purpose {
    let only_tells = |arg: &OsString| ["--list", "--help", "-h"].iter().any(|flag| arg == flag);
    match command {
        "run" | "r" => Purpose::Program,
        _ if has(args, "--no-run") || args.iter().any(only_tells) => Purpose::Build,
        "test" | "t" | "nextest" | "bench" => Purpose::Tests,
        _ => Purpose::Build,
    }
}

/// The flag that has every test program run, unless the user has said what a failure should do.
fn keep_going(purpose: Purpose, args: &[OsString]) -> Option<&'static str> {
    let options = env::var("BSAN_OPTIONS").unwrap_or_default();
    let halts = options.rsplit_once("halt_on_error=").is_some_and(|(_, value)| {
        ["1", "true", "yes"].iter().any(|on| value.trim_start_matches(['"', '\'']).starts_with(on))
    });
    let flags = ["--no-fail-fast", "--nff", "--fail-fast", "--ff", "--max-fail"];
    let is_chosen = halts || flags.iter().any(|flag| has(args, flag));
    (purpose == Purpose::Tests && !is_chosen).then_some("--no-fail-fast")
}

/// The configuration around the current folder, for commands that need not be in a workspace.
pub fn config_here() -> Result<(Config, Settings)> {
    config_of(&project_here()?)
}

/// The same, but a workspace counts even if it has no configuration yet. Returns its root too.
pub fn workspace_here() -> Result<(PathBuf, Config, Settings)> {
    let workspace = Workspace::find(users_cargo(), &[]).or_else(|_| project_here())?;
    config_of(&workspace).map(|(config, settings)| (workspace.root, config, settings))
}

fn project_here() -> Result<Workspace> {
    let here = env::current_dir()?;
    let has_baseline = |folder: &&Path| folder.join(baseline::FILE).exists();
    let folder = Config::nearest_folder(&here)
        .or_else(|| here.ancestors().find(has_baseline).map(PathBuf::from));
    Ok(match &folder {
        Some(folder) if folder.join("Cargo.toml").exists() => Workspace::find(users_cargo(), &[])?,
        Some(folder) => Workspace::without_packages(folder),
        // It is loaded all the same, to refuse a file of another name.
        None => Workspace::without_packages(&here),
    })
}

fn config_of(workspace: &Workspace) -> Result<(Config, Settings)> {
    let config = Config::load(workspace)?;
    let settings = config.settings(workspace)?;
    Ok((config, settings))
}

/// `cargo bsan clean`.
pub fn clean(mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    take_target(&mut args)?;
    let mut cargo = Command::new(users_cargo());
    cargo.arg("clean");
    let workspace = Workspace::find(users_cargo(), &args)?;
    select_folders(&mut cargo, &mut args, &workspace, mode)?;
    // Cargo looks for a package's or a profile's files under a target only if it is named.
    let selectors = ["-p", "--package", "--workspace", "-r", "--release", "--profile"];
    if args.iter().any(|arg| selectors.iter().any(|flag| arg.to_string_lossy().starts_with(flag))) {
        cargo.args(["--target", TARGET]);
    }
    cargo.args(args).replace_process()
}

/// `cargo +bsan`. Whether code is checked is left to `-Zsanitizer=borrow`.
pub fn run_for_rustup(mut args: Vec<OsString>) -> Result<ExitCode> {
    let program = host::cargo_program()?;
    let index = subcommand(&args);
    let command = index.map(|index| args[index].to_string_lossy().into_owned()).unwrap_or_default();
    let builds = ["test", "t", "run", "r", "build", "b", "bench", "rustc", "nextest"];
    // If there is no workspace, that is for cargo to say.
    let workspace =
        builds.contains(&&*command).then(|| Workspace::find(program.clone().into(), &args));
    let workspace = workspace.and_then(Result::ok);
    let config = workspace.as_ref().map(Config::load).transpose()?.unwrap_or_default();
    let settings = workspace.as_ref().map(|it| config.settings(it)).transpose()?;
    let workspace_root = workspace.as_ref().map_or(Path::new(""), |workspace| &workspace.root);

    let setup = Setup::new(Mode::from_environment(false)?)?;
    let kit = setup.kit_with(settings.unwrap_or_default())?;
    let mut cargo = Command::new(&program);
    use_kit(&mut cargo, &kit, &setup.steady_link(&kit, &(setup.mode.simplify, workspace_root))?)?;
    cargo.env("RUSTC", kit.tool(role::RUSTUP_RUSTC)).env("RUSTDOC", kit.tool(role::RUSTUP_RUSTDOC));
    incremental::announce(&mut cargo, &command);
    // Keeps RUSTFLAGS from build scripts and proc macros even without `--target`.
    cargo.env("RUSTC_BOOTSTRAP", "1");
    cargo.env("CARGO_UNSTABLE_TARGET_APPLIES_TO_HOST", "true");
    cargo.env("CARGO_TARGET_APPLIES_TO_HOST", "false");

    // A summary would vouch for the run, so there is one only if the flag is surely in force.
    let workspace_args = workspace.as_ref().map_or(&[][..], Workspace::args);
    let is_checked = sanitizer_flag::settle(&mut cargo, workspace_args);
    let is_followed = is_checked && command != "nextest";
    let purpose = if is_followed { purpose(&command, &args) } else { Purpose::Build };
    let outputs = Outputs::take(&mut args, purpose)?;
    if let Some((index, flag)) = index.zip(keep_going(purpose, &args)) {
        args.insert(index + 1, flag.into());
    }
    let target = workspace.as_ref().filter(|_| is_followed).map(|workspace| &*workspace.target);
    let build = target.map(|target| Build { target, release: kit.rust.release() });
    cargo.env_remove(Plugin::LOCALS);
    Run { purpose, outputs, config: &config, workspace_root, build }.start(cargo.args(args))
}

fn users_cargo() -> OsString {
    env::var_os("CARGO").unwrap_or_else(|| "cargo".into())
}

fn take_target(args: &mut Vec<OsString>) -> Result<()> {
    for target in take_values(args, "--target")? {
        let supported = target == TARGET || target == "host-tuple";
        ensure!(supported, "bsan checks only {TARGET}, not {}", target.display());
    }
    Ok(())
}

/// Sets what both ways of starting cargo need: the C compilers, and the runtime's identity.
fn use_kit(cargo: &mut Command, kit: &Kit, steady_kit: &Path) -> Result<()> {
    let mut wrappers = steady_kit.join("bin");
    // Make and configure split `$CC` at spaces, so such a folder is left to the search path.
    if wrappers.to_string_lossy().contains(char::is_whitespace) {
        let search = env::var_os("PATH").unwrap_or_default();
        cargo.env("PATH", env::join_paths(env::split_paths(&search).chain([wrappers]))?);
        wrappers = PathBuf::new();
    }
    cargo.env(RUNTIME_VARIABLE, &kit.link_key);
    if env::var_os("LIBCLANG_PATH").is_none()
        && let Some(library) = kit.llvm.libclang_for_bindgen()
    {
        // bindgen asks clang where the compiler's own headers are.
        let clang = env::var_os("CLANG_PATH").unwrap_or_else(|| kit.llvm.tool("clang").into());
        cargo.env("LIBCLANG_PATH", library).env("CLANG_PATH", clang);
    }
    for language in [Language::C, Language::Cxx] {
        let name = language.variable();
        // Each name that the cc crate may read, most specific first. Make reads the last.
        let names = [
            format!("{name}_{TARGET}"),
            format!("{name}_{}", TARGET.replace('-', "_")),
            format!("HOST_{name}"),
            name.to_owned(),
        ];
        // Under an outer `cargo bsan`, these already name a wrapper.
        if env::var_os(RUNTIME_VARIABLE).is_none()
            && let Some(users) = names.iter().find_map(env::var_os)
        {
            cargo.env(language.host_variable(), users);
        }
        cargo.envs(names.map(|name| (name, wrappers.join(language.role()))));
    }
    Ok(())
}

/// Sends a build to `bsan` inside the usual folders, in place of any `--target-dir`. Returns the
/// target folder.
fn select_folders(
    cargo: &mut Command,
    args: &mut Vec<OsString>,
    workspace: &Workspace,
    mode: Mode,
) -> Result<PathBuf> {
    take_values(args, "--target-dir")?;
    let mut inside = PathBuf::from("bsan");
    inside.extend(mode.nop.then_some("nop"));
    inside.extend((!mode.simplify).then_some("unsimplified"));
    inside.extend(crate::fuzz_build::is_building().then_some("fuzz"));
    let target = workspace.target.join(&inside);
    cargo.arg("--target-dir").arg(&target);
    if let Some(build) = workspace.build.as_ref().filter(|build| **build != workspace.target) {
        cargo.env("CARGO_BUILD_BUILD_DIR", build.join(&inside));
    }
    Ok(target)
}
