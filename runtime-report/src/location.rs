//! Places in source files, and how their paths are shown.

use std::path::{Component, Path, PathBuf};

use crate::fault::Place;

/// The directories of `library/` in Rust's source tree.
const STANDARD_CRATES: &[&str] = &[
    "alloc",
    "backtrace",
    "compiler-builtins",
    "core",
    "panic_abort",
    "panic_unwind",
    "portable-simd",
    "proc_macro",
    "std",
    "std_detect",
    "stdarch",
    "test",
    "unwind",
    "vendor",
];

pub type Locate<'a> = &'a dyn Fn(Place) -> Option<Location>;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Location {
    /// Where the compiler ran.
    pub directory: PathBuf,
    pub path: PathBuf,
    /// Zero if unknown.
    pub line: u32,
    /// In bytes, from 1. Zero if unknown.
    pub column: u32,
    /// The variable or function that is declared here.
    pub name: Option<String>,
    /// The path of the function that it lies in, if the pass recorded it.
    pub function: Option<String>,
}

impl Location {
    pub fn new(directory: &Path, file: &Path, line: u32, column: u32) -> Self {
        // Collecting the components drops each `./`.
        let path = directory.join(file).components().collect();
        Self { directory: directory.into(), path, line, column, name: None, function: None }
    }

    pub fn is_same_line(&self, other: &Self) -> bool {
        self.line == other.line && self.path == other.path
    }

    pub fn is_rust(&self) -> bool {
        self.path.extension().is_some_and(|kind| kind == "rs")
    }

    /// Whether the file's path ends with these names.
    pub fn is_in(&self, file: &Path) -> bool {
        self.path.ends_with(file) || self.direct_path().ends_with(file)
    }

    /// Whether the file is part of Rust's standard library, or a system header.
    pub fn is_standard(&self) -> bool {
        let path = self.path.to_string_lossy();
        let is_standard_crate = |(at, library): (usize, &str)| {
            let rest = &path[at + library.len()..];
            rest.split_once('/').is_some_and(|(name, _)| STANDARD_CRATES.contains(&name))
        };
        let is_rust = path.ends_with(".rs");
        is_rust && path.match_indices("/library/").any(is_standard_crate)
            || ["/rust/deps/", "/usr/include/"].iter().any(|root| path.starts_with(root))
            || !is_rust && ["/include/c++/", "/lib/clang/"].iter().any(|part| path.contains(part))
    }

    /// Whether the file is one that cargo fetched, that was vendored, or that a build script made.
    pub fn is_in_dependency(&self) -> bool {
        let steps: Vec<_> = self.path.iter().map(|it| it.to_str().unwrap_or_default()).collect();
        steps.windows(3).any(|steps| {
            matches!(
                steps,
                ["registry", "src", _]
                    | ["git", "checkouts", _]
                    | ["vendor", ..]
                    | ["build", _, "out"]
            )
        })
    }

    /// The path without its `..` steps, unless a symbolic link makes that another file.
    pub fn direct_path(&self) -> PathBuf {
        let mut direct = PathBuf::new();
        for step in self.path.components() {
            if step == Component::ParentDir && direct.file_name().is_some() && !direct.is_symlink()
            {
                direct.pop();
            } else {
                direct.push(step);
            }
        }
        direct
    }

    /// Files of the workspace are named as the compiler names them, although cargo runs a test in
    /// its package's directory. A dependency's `src/lib.rs` keeps its whole path.
    pub fn shown_path(&self, current_directory: &Path) -> String {
        let path = self.direct_path();
        let text = path.to_string_lossy();
        if let Some(at) = text.rfind("/library/").filter(|_| self.is_standard()) {
            return text[at + 1..].into();
        }
        let in_workspace =
            self.directory.parent().is_some() && current_directory.starts_with(&self.directory);
        let base = if in_workspace { &self.directory } else { current_directory };
        let relative = path.strip_prefix(base).ok().filter(|_| base.parent().is_some());
        relative.unwrap_or(&path).to_string_lossy().into()
    }

    /// `path:line:column`, as far as they are known.
    pub fn shown(&self, current_directory: &Path) -> String {
        let path = self.shown_path(current_directory);
        match (self.line, self.column) {
            (0, _) => path,
            (line, 0) => format!("{path}:{line}"),
            (line, column) => format!("{path}:{line}:{column}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_relative_only_within_the_workspace() {
        for (directory, file, current, shown) in [
            ("/my app", "./src/lib.rs", "/my app", "src/lib.rs:3:7"),
            ("/app", "member/src/lib.rs", "/app/member", "member/src/lib.rs:3:7"),
            ("/app", "src/a/../../b.h", "/app", "b.h:3:7"),
            ("/cache", "library/core/src/a.rs", "/app", "library/core/src/a.rs:3:7"),
            ("/app/c", "x.c", "/app", "c/x.c:3:7"),
            ("/registry/dep", "src/lib.rs", "/app", "/registry/dep/src/lib.rs:3:7"),
            ("/app", "src/lib.rs", "/", "/app/src/lib.rs:3:7"),
            ("", "src/lib.rs", "/app", "src/lib.rs:3:7"),
        ] {
            let location = Location::new(directory.as_ref(), file.as_ref(), 3, 7);
            assert_eq!(location.shown(current.as_ref()), shown);
        }
    }

    #[test]
    fn standard_files() {
        let is_standard =
            |file: &str| Location::new("/".as_ref(), file.as_ref(), 1, 1).is_standard();
        assert!(is_standard("/rustc/0123/library/core/src/ptr/mod.rs"));
        assert!(is_standard("/usr/bin/../lib/gcc/12/../../include/c++/12/bits/stl_vector.h"));
        assert!(!is_standard("/home/library/src/core/mod.rs"));
        assert!(!is_standard("/home/library/test/main.c"));
    }
}
