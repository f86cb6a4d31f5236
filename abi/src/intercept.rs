//! The functions whose calls the pass hands to the wrapper.
//!
//! An interceptor is a checked function as far as its caller can tell: it takes provenance from the
//! thread's argument slots, sets `returner`, and finds its place in the source in `Thread::site`.

/// A use of a function in [`FUNCTIONS`] that the module does not define becomes a use of the
/// function with this prefix and the same signature.
pub const PREFIX: &str = "__bsan_libc_";

pub const FUNCTIONS: &[&str] = &[];

/// A call of one of these allocator functions becomes a call of the interceptor named beside it,
/// with the original function as one more argument at the end. Rust's names are demangled.
pub const ALLOCATORS: &[(&str, &str)] = &[
    ("__rust_alloc", "__bsan_rust_alloc"),
    ("__rust_alloc_zeroed", "__bsan_rust_alloc"),
    ("__rust_realloc", "__bsan_rust_realloc"),
    ("__rust_dealloc", "__bsan_rust_dealloc"),
];
