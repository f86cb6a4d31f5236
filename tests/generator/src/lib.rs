//! Random programs whose verdicts the textbook model gives. See `docs/testing.md`.

mod batch;
pub mod campaign;
mod excuses;
pub mod executable;
mod features;
mod grow;
mod interpret;
mod memory;
mod print;
mod program;
mod propose;
mod shrink;

pub use features::Theme;
pub use memory::Violation;
