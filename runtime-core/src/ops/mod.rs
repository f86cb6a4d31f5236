//! The entry points that [`bsan_abi::entry`] declares.

mod absence;
pub mod accesses;
pub mod attempt;
mod declarations;
mod deferred;
pub mod enter;
pub mod escapes;
pub mod lifetimes;
pub mod local;
mod poison;
pub mod process;
pub mod references;
