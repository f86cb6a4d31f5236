//! Each operation on one locked allocation: by a shortcut if one applies, and otherwise by the model.

mod access;
mod lifetime;
mod retag;
pub mod wildcards;

pub use access::{read, write};
pub use lifetime::{check_free, end, forget_writes, settle, sole_owner};
pub use retag::{release, release_lock_free, retag, retag_after_read};
