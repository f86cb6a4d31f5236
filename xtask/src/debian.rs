//! Fetches packages of other Debian suites from the mirror that apt is configured with. The
//! system's own state is left alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bsan_tests::command::run;
use tempfile::TempDir;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

#[derive(Clone, Copy)]
pub enum Index {
    Binaries,
    Sources,
}

/// Apt, with package lists of its own for one suite.
pub struct Apt {
    state: TempDir,
}

impl Apt {
    pub fn new(suite: &str, index: Index, scratch_in: &Path) -> Result<Self> {
        let is_name = suite.chars().all(|c| c.is_ascii_lowercase() || c == '-');
        ensure!(is_name && !suite.is_empty(), "`{suite}` is not the name of a Debian suite");
        let apt = Self { state: tempfile::tempdir_in(scratch_in)? };
        let state = apt.state.path();
        for folder in ["lists/partial", "cache/archives/partial", "none"] {
            fs::create_dir_all(state.join(folder))?;
        }
        let (kind, target) = match index {
            Index::Binaries => ("deb", "Packages"),
            Index::Sources => ("deb-src", "Sources"),
        };
        let line = |mirror| {
            format!(
                "{kind} [arch=amd64 target={target} signed-by={KEYRING}] {mirror} {suite} main\n"
            )
        };
        fs::write(state.join("sources.list"), mirrors()?.iter().map(line).collect::<String>())?;
        // The system's hooks would act on the system's state.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
        let settings = hooks.map(|hook| format!("#clear APT::Update::{hook};\n"));
        fs::write(state.join("apt.conf"), settings.concat())?;
        // A third party's source may lack the suite. If the one that matters fails, apt says so here
        // and the download fails.
        apt.command().args(["update", "-qq"]).status().context("cannot start apt-get")?;
        Ok(apt)
    }

    pub fn unpack(&self, packages: &[impl AsRef<std::ffi::OsStr>], root: &Path) -> Result<()> {
        let downloads = tempfile::tempdir_in(self.state.path())?;
        run(self.command().arg("download").args(packages).current_dir(&downloads))?;
        for package in fs::read_dir(&downloads)? {
            run(Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(root))?;
        }
        Ok(())
    }

    /// The packages, and all that they need.
    pub fn with_dependencies(&self, packages: &[&str]) -> Result<Vec<String>> {
        let mut install = self.command();
        let plan =
            run(install.args(["install", "--simulate", "--no-install-recommends"]).args(packages))?;
        let name = |line: &str| Some(line.strip_prefix("Inst ")?.split(' ').next()?.to_owned());
        Ok(String::from_utf8(plan)?.lines().filter_map(name).collect())
    }

    /// Unpacks some folders of a package's upstream source into `root`. Returns the archive's name.
    pub fn unpack_source(&self, package: &str, folders: &[&str], root: &Path) -> Result<String> {
        let downloads = tempfile::tempdir_in(self.state.path())?;
        run(self.command().args(["source", "--download-only", package]).current_dir(&downloads))?;
        let files = fs::read_dir(&downloads)?.flatten();
        let mut names = files.filter_map(|file| file.file_name().into_string().ok());
        let name = names.find(|name| name.contains(".orig.tar.") && !name.ends_with(".asc"));
        let name = name.with_context(|| format!("{package} has no upstream archive"))?;
        let patterns = folders.iter().map(|folder| format!("*/{folder}"));
        let mut tar = Command::new("tar");
        tar.args(["--extract", "--no-same-owner", "--strip-components=1", "--wildcards", "--file"]);
        tar.arg(downloads.path().join(&name)).arg("--directory").arg(root);
        run(tar.arg("--no-wildcards-match-slash").args(patterns))?;
        Ok(name)
    }

    fn command(&self) -> Command {
        let state = self.state.path();
        let mut command = Command::new("apt-get");
        command.arg("-c").arg(state.join("apt.conf"));
        for (option, path) in [
            ("Dir::Etc::sourcelist", "sources.list"),
            ("Dir::Etc::sourceparts", "none"),
            ("Dir::Etc::preferences", "none/preferences"),
            ("Dir::Etc::preferencesparts", "none"),
            ("Dir::State::lists", "lists"),
            // Or apt would prefer an installed version that is newer than the suite's.
            ("Dir::State::status", "none/status"),
            ("Dir::Cache", "cache"),
        ] {
            command.arg("-o").arg(format!("{option}={}", state.join(path).display()));
        }
        // The lock is the system's, and apt's own user cannot enter this folder.
        command.args(["-o", "Debug::NoLocking=true", "-o", "APT::Sandbox::User=root"]);
        command
    }
}

/// Where this system's own release comes from.
fn mirrors() -> Result<Vec<String>> {
    let about = fs::read_to_string("/etc/os-release").context("cannot read /etc/os-release")?;
    let release = about.lines().find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    let release = release.context("/etc/os-release names no release")?;
    let mut targets = Command::new("apt-get");
    targets.args(["indextargets", "--no-release-info", "--format", "$(REPO_URI)"]);
    targets.args(["Identifier: Packages", "Component: main"]).arg(format!("Release: {release}"));
    let list = String::from_utf8(run(&mut targets).context("this needs Debian's apt")?)?;
    let mut mirrors: Vec<_> = list.lines().map(String::from).collect();
    mirrors.sort();
    mirrors.dedup();
    ensure!(!mirrors.is_empty(), "apt's configuration names no mirror of Debian {release}");
    Ok(mirrors)
}
