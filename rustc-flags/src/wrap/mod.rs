//! The compiler wrappers. Each rewrites a command line and runs the real compiler.

pub mod args;
pub mod cc;
mod doctests;
mod error_codes;
pub mod incremental;
pub mod rustc;
pub mod rustdoc;

use std::ffi::{OsStr, OsString};

/// Joins an option to a value that need not be Unicode.
pub fn joined(option: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut text = OsString::from(option);
    text.push(value);
    text
}
