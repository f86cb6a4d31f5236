//! Turns a [`violation::Violation`], which is plain data, into a report. No verdict depends on this crate.
//!
//! `wording` says what happened, knowing nothing of files or terminals. `loaded` and `symbols`
//! resolve addresses, `backtrace` picks the frames that matter, and `render` lays it all out.
//! `cause` picks the place to blame. `finding` is a report for tools, and `journal` takes it to `cargo bsan`.

mod arch;
mod backtrace;
mod cause;
pub mod code;
mod crash;
pub mod debugger;
pub mod details;
pub mod digging;
mod doctest;
mod drawing;
mod event;
mod failure;
pub mod fault;
mod files;
mod finding;
mod harness;
mod inheritance;
mod journal;
pub mod leaks;
pub mod limits;
mod loaded;
mod location;
pub mod options;
pub mod output;
mod render;
mod signals;
mod source;
mod source_line;
mod stack;
mod startup;
mod suppressions;
pub mod switches;
mod symbols;
mod test_output;
pub mod test_program;
#[cfg(test)]
mod tests;
mod turn;
pub mod unchecked;
pub mod unnoticed;
pub mod violation;
mod wording;

pub use failure::{fail, internal_error};
pub use source_line::SourceLine;
pub use startup::start;
