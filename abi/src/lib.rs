//! Each constant and layout that the pass and the runtimes share, written once.
//!
//! A change here changes generated code, and so rebuilds the checked standard library.

#![no_std]

pub mod arch;
pub mod checks;
mod deferred;
pub mod entry;
pub mod intercept;
mod kind;
pub mod memory;
mod provenance;
mod retag;
pub mod rustc;
pub mod signature;
mod site;
mod thread;

pub use arch::SIGNATURE;
pub use deferred::{Deferred, DeferredWrite};
pub use kind::Kind;
pub use provenance::{NodeHeader, Provenance};
pub use retag::{CellLayout, RetagInfo};
pub use site::Site;
pub use thread::{ARGUMENT_SLOTS, RETURN_SLOTS, THREAD_SYMBOL, Thread};
