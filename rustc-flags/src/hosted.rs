//! `cargo bsan exec`: runs a program that was not built by bsan, and that loads checked modules.

use std::env;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result, ensure};
use bsan_abi::entry::HOSTED_VARIABLE;

use crate::arguments::take_flag;
use crate::cargo::workspace_here;
use crate::process::Run as _;
use crate::run::{Outputs, Purpose, Run};
use crate::setup::{Mode, Setup};

pub fn run(mut args: Vec<OsString>, mode: Mode) -> Result<ExitCode> {
    // bsan's own flags come first, and all that follows the program is the program's.
    let takes_value = |index: usize| Outputs::FLAGS_WITH_VALUES.iter().any(|it| args[index] == *it);
    let is_own = |&index: &usize| {
        args[index].as_encoded_bytes().starts_with(b"-") || index > 0 && takes_value(index - 1)
    };
    let mut own: Vec<_> = args.drain(..(0..args.len()).take_while(is_own).count()).collect();
    own.retain(|arg| !["--", "-q", "--quiet"].iter().any(|ignored| arg == ignored));
    let mode = Mode { nop: mode.nop | take_flag(&mut own, "--nop"), ..mode };
    let outputs = Outputs::take(&mut own, Purpose::Host)?;
    ensure!(own.is_empty(), "`exec` does not take `{}`", own[0].display());
    let (program, args) = args.split_first().context("`exec` needs a program to run")?;

    let (root, config, settings) = workspace_here()?;
    let rules = settings.suppressions.clone().unwrap_or_default();
    let kit = Setup::new(mode)?.kit_with(settings)?;
    // The loader splits its list at spaces and colons, which the cache's path may hold.
    let folder = tempfile::TempDir::with_prefix("bsan-")?;
    let runtime = kit.runtime.shared_library();
    let link = folder.path().join(runtime.file_name().unwrap_or_default());
    let is_whole = |path: &&std::path::PathBuf| !path.to_string_lossy().contains([' ', ':']);
    symlink(&runtime, &link)?;
    let preloaded = [&runtime, &link].into_iter().find(is_whole);
    let mut list: OsString = preloaded.context("TMPDIR must hold no space or colon")?.into();
    list.extend(env::var_os("LD_PRELOAD").into_iter().flat_map(|others| [":".into(), others]));

    let mut host = Command::new(program);
    host.args(args).env("LD_PRELOAD", list).env(HOSTED_VARIABLE, "1");
    // Python would otherwise take small objects from pools of its own.
    if env::var_os("PYTHONMALLOC").is_none() {
        host.env("PYTHONMALLOC", "malloc");
    }
    // The modules may have been linked before the rules last changed.
    let rules_file = folder.path().join("rules.json");
    std::fs::write(&rules_file, rules)?;
    host.env("BSAN_RULES", rules_file);
    if mode.nop {
        return host.wait().map(crate::process::exit_code);
    }
    Run { purpose: Purpose::Host, outputs, config: &config, workspace_root: &root, build: None }
        .start(&mut host)
}
