//! The compiler wrappers. Each rewrites a command line and runs the real compiler.

pub mod cc;
mod doctests;
mod error_codes;
pub mod incremental;
pub mod rustc;
pub mod rustdoc;
