//! The lives of allocations, and the tables that find one without a pointer to it.

pub mod blocks;
pub mod declared;
pub mod globals;
pub mod heap;
pub mod hosted;
pub mod lifetime;
mod marks;
pub mod published;
pub mod stacks;
pub mod stale;
pub mod watch;
pub mod wildcard;
