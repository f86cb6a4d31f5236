//! Random programs whose verdicts the textbook model gives. See `docs/generated-programs.md`.

mod batch;
pub mod campaign;
pub mod executable;
mod grow;
mod interpret;
mod memory;
mod print;
mod program;
mod propose;
mod shrink;

pub use memory::Violation;
