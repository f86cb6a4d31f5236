//! The interceptors of the libc functions in [`bsan_abi::intercept::FUNCTIONS`].
//!
//! Each checks only bytes that its function is sure to touch. It checks before the call where the
//! arguments tell how many, and afterwards where only the result does.

mod convert;
mod descriptor;
mod harmless;
mod mapping;
mod memory;
mod print;
mod process;
mod pthread;
mod scan;
mod signal;
mod sort;
mod stream;
mod string;
mod system;
#[cfg(test)]
mod tests;
