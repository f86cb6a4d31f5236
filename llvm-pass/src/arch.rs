//! What is particular to x86-64.

/// The processor faults on a vector that is said to be aligned to this much, and is not.
pub const VECTOR_ALIGNMENT: u64 = 16;

/// A larger struct is always passed in memory. For a smaller one it depends on the registers that are left.
pub const MAX_IN_REGISTERS: u64 = 16;

pub const VA_LIST_BYTES: u64 = 24;

/// Says that assembly overwrites each register which a call would keep.
pub const CALLEE_SAVED: &str = "~{rbx},~{r12},~{r13},~{r14},~{r15}";
