//! Fetches and unpacks Debian packages as an ordinary user, leaving the system's state alone.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::host;
use crate::process::Run;

/// Where packages put their libraries.
pub const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// Apt, with package lists of its own.
pub struct Apt {
    state: TempDir,
}

impl Apt {
    /// Offers the packages of this system's release, with its updates.
    pub fn for_this_system(scratch_in: &Path) -> Result<Apt> {
        let release = this_release()?;
        mirrors()?;
        let suites = ["", "-updates", "-security"].map(|suffix| format!("{release}{suffix}"));
        let mut sources = system_sources()?;
        sources.retain(|(_, suite)| suites.contains(suite));
        Apt::new(scratch_in, sources)
    }

    /// Offers other suites from this system's mirror.
    pub fn for_suites(scratch_in: &Path, suites: &[&str]) -> Result<Apt> {
        let mut sources = BTreeSet::new();
        for mirror in mirrors()? {
            sources.extend(suites.iter().map(|suite| (mirror.clone(), suite.to_string())));
        }
        Apt::new(scratch_in, sources)
    }

    fn new(scratch_in: &Path, sources: BTreeSet<(String, String)>) -> Result<Apt> {
        let apt = Apt { state: tempfile::tempdir_in(scratch_in)? };
        let state = apt.state.path();
        for folder in ["lists/partial", "cache/archives/partial", "none"] {
            fs::create_dir_all(state.join(folder))?;
        }
        let line = |(mirror, suite)| {
            format!("deb [arch=amd64 target=Packages signed-by={KEYRING}] {mirror} {suite} main\n")
        };
        fs::write(state.join("sources.list"), sources.into_iter().map(line).collect::<String>())?;
        // The system's hooks would act on the system's state.
        let hooks = ["Pre-Invoke", "Post-Invoke", "Post-Invoke-Success"];
        let settings = hooks.map(|hook| format!("#clear APT::Update::{hook};\n"));
        fs::write(state.join("apt.conf"), settings.concat())?;
        // A third party's source that uses Debian's suite names fails the signature check. If a
        // source that matters fails, apt says so here and the download that follows fails.
        _ = apt.command("apt-get").args(["update", "-qq"]).run();
        Ok(apt)
    }

    fn command(&self, program: &str) -> Command {
        let state = self.state.path();
        let mut command = Command::new(program);
        command.env("LC_ALL", "C").arg("-c").arg(state.join("apt.conf"));
        for (option, path) in [
            ("Dir::Etc::sourcelist", "sources.list"),
            ("Dir::Etc::sourceparts", "none"),
            ("Dir::Etc::preferences", "no-preferences"),
            ("Dir::Etc::preferencesparts", "none"),
            ("Dir::State::lists", "lists"),
            ("Dir::Cache", "cache"),
        ] {
            command.arg("-o").arg(format!("{option}={}", state.join(path).display()));
        }
        // The lock that it would take is the system's, which nothing here changes.
        command.args(["-o", "Debug::NoLocking=true"]);
        // Run by root, apt would find that its own user cannot enter the cache, warn, and do this.
        command.args(["-o", "APT::Sandbox::User=root"]);
        command
    }

    pub fn unpack(&self, packages: &[String], root: &Path) -> Result<()> {
        let downloads = tempfile::tempdir_in(self.state.path())?;
        // Or apt would prefer an installed version that is newer than the suite's.
        let mut download = self.command("apt-get");
        download.args(["-o", "Dir::State::status=/dev/null"]);
        download.arg("download").args(packages).current_dir(&downloads).read()?;
        for package in fs::read_dir(&downloads)? {
            Command::new("dpkg-deb").arg("--extract").arg(package?.path()).arg(root).read()?;
        }
        Ok(())
    }

    pub fn has(&self, package: &str) -> bool {
        let offers = self.command("apt-cache").args(["madison", package]).read();
        offers.is_ok_and(|list| !list.is_empty())
    }

    /// Unpacks what a package needs and the system lacks.
    pub fn unpack_missing_dependencies(&self, package: &str, root: &Path) -> Result<()> {
        self.unpack_plan(self.command("apt-get"), &[package], root)
    }

    /// Unpacks all that some packages need, as if the system had nothing.
    pub fn unpack_all_dependencies(&self, packages: &[&str], root: &Path) -> Result<()> {
        let mut install = self.command("apt-get");
        install.args(["-o", "Dir::State::status=/dev/null"]);
        self.unpack_plan(install, packages, root)
    }

    fn unpack_plan(&self, mut install: Command, packages: &[&str], root: &Path) -> Result<()> {
        install.args(["install", "--simulate", "--no-install-recommends"]);
        let plan = install.args(packages).read()?;
        let missing: Vec<String> = plan
            .lines()
            .filter_map(|line| line.strip_prefix("Inst ")?.split(' ').next())
            .filter(|name| !packages.contains(name))
            .map(String::from)
            .collect();
        if missing.is_empty() { Ok(()) } else { self.unpack(&missing, root) }
    }

    /// The name of a package's dependency, given how it starts.
    pub fn dependency(&self, package: &str, start: &str) -> Result<String> {
        let list = self.command("apt-cache").args(["depends", package]).read()?;
        let mut names = list.lines().filter_map(|line| line.trim().strip_prefix("Depends: "));
        let name = names.find(|name| name.starts_with(start));
        Ok(name.with_context(|| format!("{package} does not depend on {start}*"))?.to_owned())
    }

    /// A copy of patchelf that lasts as long as this value.
    pub fn patchelf(&self) -> Result<PathBuf> {
        let root = self.state.path().join("patchelf");
        self.unpack(&["patchelf".to_owned()], &root)?;
        Ok(root.join("usr/bin/patchelf"))
    }
}

/// Where this system's release comes from. Fails if packages cannot be fetched here.
pub fn mirrors() -> Result<Vec<String>> {
    let release = this_release()?;
    let mut sources = system_sources()?;
    sources.retain(|(_, suite)| *suite == release);
    ensure!(!sources.is_empty(), "apt's configuration names no mirror of Debian {release}");
    ensure!(Path::new(KEYRING).exists(), "{KEYRING} is missing; install debian-archive-keyring");
    Ok(sources.into_iter().map(|(mirror, _)| mirror).collect())
}

fn this_release() -> Result<String> {
    let about = fs::read_to_string("/etc/os-release").unwrap_or_default();
    let field = |name| about.lines().find_map(|line| line.strip_prefix(name));
    ensure!(field("ID=") == Some("debian"), "bsan installs its tools by itself only on Debian");
    Ok(field("VERSION_CODENAME=").context("/etc/os-release names no release")?.to_owned())
}

/// The mirror and suite of each source that the system's apt is configured with.
fn system_sources() -> Result<BTreeSet<(String, String)>> {
    host::on_path("apt-get").context("`apt-get` was not found")?;
    let mut targets = Command::new("apt-get");
    targets.args(["indextargets", "--no-release-info", "--format", "$(REPO_URI) $(RELEASE)"]);
    let list = targets.args(["Identifier: Packages", "Component: main"]).read()?;
    let pairs = list.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(mirror, suite)| (mirror.to_owned(), suite.to_owned())).collect())
}
