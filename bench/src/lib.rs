//! Measures bsan beside a plain debug build and other checkers. `docs/benchmarks.md` has the method.

mod build;
pub mod campaign;
pub mod goals;
mod machine;
pub mod markdown;
pub mod process;
pub mod results;
