//! What cargo says about the user's workspace.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::TARGET;
use crate::arguments::{take_flag, take_values};
use crate::process::Run;

const METADATA: [&str; 2] = ["metadata", "--format-version=1"];

#[derive(Default, Deserialize)]
pub struct Workspace {
    #[serde(rename = "workspace_root")]
    pub root: PathBuf,
    /// Where a plain build would go.
    #[serde(rename = "target_directory")]
    pub target: PathBuf,
    /// Where its intermediate files would go. Old versions of cargo do not tell it apart.
    #[serde(rename = "build_directory")]
    pub build: Option<PathBuf>,
    #[serde(rename = "packages")]
    pub members: Vec<Package>,
    /// The cargo that answered, and the user's arguments that bear on the answer.
    #[serde(skip)]
    question: (OsString, Vec<OsString>),
}

#[derive(Deserialize)]
pub struct Package {
    pub name: String,
    manifest_path: PathBuf,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Target {
    name: String,
    kind: Vec<String>,
}

impl Workspace {
    /// The workspace that cargo would build with these arguments.
    pub fn find(cargo: OsString, args: &[OsString]) -> Result<Workspace> {
        let mut args = args.to_vec();
        let mut passed: Vec<OsString> = Vec::new();
        for flag in ["--manifest-path", "--config"] {
            let values = take_values(&mut args, flag)?;
            passed.extend(values.into_iter().flat_map(|value| [flag.into(), value]));
        }
        let switches = ["--locked", "--offline", "--frozen"].into_iter();
        passed.extend(switches.filter(|flag| take_flag(&mut args, flag)).map(OsString::from));
        let mut metadata = Command::new(&cargo);
        metadata.args(METADATA).args(&passed).arg("--no-deps");
        if let Some(folder) = take_values(&mut args, "--target-dir")?.pop() {
            let folder = path::absolute(folder).context("--target-dir needs a path")?;
            metadata.env("CARGO_TARGET_DIR", folder);
        }
        Ok(Workspace { question: (cargo, passed), ..serde_json::from_str(&metadata.read()?)? })
    }

    /// A project that cargo does not build.
    pub fn without_packages(root: &Path) -> Workspace {
        Workspace { root: root.into(), target: root.join("target"), ..Workspace::default() }
    }

    /// The arguments that make another command of cargo's find the same workspace and settings.
    pub fn args(&self) -> &[OsString] {
        &self.question.1
    }

    /// The members, and all that they may depend on.
    pub fn all_packages(&self) -> Result<Vec<Package>> {
        if self.members.is_empty() {
            return Ok(vec![]);
        }
        let ask = |features: &[&str]| {
            let mut metadata = Command::new(&self.question.0);
            metadata
                .args(METADATA)
                .args(&self.question.1)
                .args(["--filter-platform", TARGET])
                .args(features)
                .read()
        };
        // Offline, the dependencies of features that are not in use may be missing.
        let answer = ask(&["--all-features"]).or_else(|_| ask(&[]))?;
        Ok(serde_json::from_str::<Workspace>(&answer)?.members)
    }
}

impl Package {
    pub fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// As it is written in paths.
    pub fn library_name(&self) -> Option<String> {
        let is_library = |target: &&Target| target.kind.iter().any(|kind| kind.ends_with("lib"));
        Some(self.targets.iter().find(is_library)?.name.replace('-', "_"))
    }

    pub fn programs(&self) -> impl Iterator<Item = &str> {
        self.targets.iter().filter(|target| target.kind == ["bin"]).map(|target| &*target.name)
    }

    /// Reports show the library's name, and manifests the package's.
    pub fn is_named(&self, name: &str) -> bool {
        let is_same =
            |own: &str| own.replace('-', "_").eq_ignore_ascii_case(&name.replace('-', "_"));
        is_same(&self.name) || self.library_name().is_some_and(|own| is_same(&own))
    }
}
