//! Measures bsan beside a plain debug build and other checkers. `docs/testing.md` has the method.

pub mod build;
pub mod build_times;
pub mod campaign;
pub mod crate_times;
pub mod edits;
pub mod goals;
mod machine;
pub mod markdown;
pub mod process;
pub mod results;
pub mod statements;
