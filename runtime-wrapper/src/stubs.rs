//! Symbols that Rust cannot define: weak ones, and those with another calling convention.
//!
//! Being assembly, they are also opaque to link-time optimisation, which would otherwise bind the
//! wrapper's calls of the core to the defaults.

use crate::arch::stubs;

bsan_abi::for_each_entry_point!(stubs);
