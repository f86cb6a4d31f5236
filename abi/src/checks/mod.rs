//! What the pass and the runtimes share for the checks that need no borrow tree.

mod alignment;
pub mod binding;
mod promise;
mod switch;
pub mod unwritten;
mod value;

pub use alignment::{Claim, Purpose};
pub use promise::Promise;
pub use switch::Switch;
pub use value::{Origin, Rule, Sort};

/// What the options ask of the wrapper. All zeros asks for nothing.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Switches {
    /// How many bytes at each end of new memory are marked as never written.
    pub marked_bytes: usize,
    pub finds_leaks: bool,
    /// Whether the unaligned scalar accesses of C and C++ are reported.
    pub is_strict_about_c: bool,
}
