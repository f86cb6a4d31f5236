//! What the test runners, `xb stats` and `xb fix` share. `docs/testing.md` describes the tests.

pub mod command;
pub mod compile;
pub mod glibc;
pub mod outcome;
pub mod program;
pub mod tools;

use std::path::Path;

/// The root of the repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the package is in a workspace")
}
