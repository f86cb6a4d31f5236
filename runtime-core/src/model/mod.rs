//! Tree Borrows, in the last-write form.
//!
//! Each byte remembers its last *writer*, the *tip* (the deepest node that is still Unique there)
//! and the *time* of that write. A node's permission at a byte is:
//!
//! 1. Cell, if it began as Cell;
//! 2. Disabled, if it has an exception there that says so;
//! 3. Unique, if it is the tip or above it;
//! 4. Frozen, if it is the writer or above it;
//! 5. its initial permission, if it was born after the write or began as ReservedIM;
//! 6. otherwise Disabled.
//!
//! Leaving out an access only leaves nodes with more permission, so it never causes a report.
//!
//! Nothing here reads or writes a node's caches or the log. What reads the history takes it to be up to date.

pub mod access;
mod ancestry;
pub mod describe;
pub mod explicit;
pub mod exposure;
mod informed;
pub mod plain;
pub mod protectors;
pub mod release;
pub mod retag;
pub mod snapshot;
mod walk;
