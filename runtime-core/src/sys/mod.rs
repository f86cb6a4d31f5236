//! What the core needs of the processor and the operating system.

pub mod allocator;
pub mod arch;
pub mod lock;
pub mod os;
