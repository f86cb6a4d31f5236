//! The names that bsan takes from rustc and its standard library, none of which is stable.
//!
//! Before it trusts a compiler, `cargo bsan` looks for each in the code of a probe program. The rest of
//! what it assumes is in two more places: the layout of a retag's arguments in [`crate::RetagInfo`],
//! which the probe also checks, and libtest's interface in `rustc-flags/harness`.

macro_rules! names {
    ($(#[$about:meta])* $list:ident: $($(#[$each:meta])* $name:ident = $text:literal;)*) => {
        $($(#[$each])* pub const $name: &str = $text;)*
        $(#[$about])*
        pub const $list: &[&str] = &[$($name),*];
    };
}

names! {
    /// Without one of these, bsan would miss violations or report false ones.
    REQUIRED:
    /// `(pointer, size, flags, cells, pins)`, and it returns the new pointer.
    RETAG_IN_REGISTER = "__rust_retag_reg";
    /// The same for the pointer that is stored at an address.
    RETAG_IN_MEMORY = "__rust_retag_mem";
    /// Begins the `llvm.ident` of a module.
    PRODUCER = "rustc";
    /// Begins each mangled symbol.
    SYMBOL_PREFIX = "_R";
    /// The crate of the global allocator's functions, as it is mangled.
    ALLOCATOR_CRATE = "7___rustc";
    /// These are in the names of types and fields, in debug information.
    BOX = "alloc::boxed::Box<";
    GLOBAL_ALLOCATOR = ", alloc::alloc::Global>";
    VTABLE_FIELD = "vtable";
    LENGTH_FIELD = "length";
    TRAIT_OBJECT = "dyn ";
    PINNED = "Pinned";
    ASYNC = "{async_";
    IMPL_BLOCK = "{impl";
}

names! {
    /// Without one of these, a report names less, a rare case is missed, or checks are slower.
    HELPFUL:
    SYSTEM_ALLOCATOR = ", std::alloc::System>";
    CLOSURE = "{closure#";
    CLOSURE_ENVIRONMENT = "{closure_env#";
    CAPTURE_BY_REFERENCE = "_ref__";
    /// The variable behind each `thread_local!`.
    THREAD_LOCAL = "__RUST_STD_INTERNAL";
    /// A function that does nothing, and is called before each allocation.
    ALLOCATION_MARKER = "__rust_no_alloc_shim_is_unstable_v2";
    /// It only compares two pointers, for `offset_from_unsigned`.
    POINTER_COMPARISON = "14runtime_ptr_ge";
}

/// The standard library's names for what it takes on trust. The tests of each check depend on them.
pub mod library {
    /// It is in the name of each function whose caller promises something.
    pub const UNCHECKED: &str = "unchecked";
    pub const FROM_RAW: &str = "from_raw";
    pub const FROM_POINTER: &str = "from_ptr";
    pub const READ: &str = "read";
    pub const TRANSMUTE: &str = "transmute";
    pub const COPY: &str = "copy_";
    pub const NONOVERLAPPING: &str = "nonoverlapping";
    pub const OFFSET_FROM: &str = "offset_from";
    pub const MAYBE_UNINIT: &str = "MaybeUninit";
    pub const UNINIT: &str = "uninit";
    pub const ASSUME_INIT: &str = "assume_init";
    pub const DROP_GLUE: &str = "drop_";
    /// Parts of the paths of the files that do with a raw pointer just what their caller says.
    pub const RAW_FILES: [&str; 4] =
        ["core/src/ptr/", "core/src/mem/maybe_uninit.rs", "core/src/intrinsics/", "core_arch/"];

    /// In a debug build it tests an unsafe function's arguments, and aborts with a text that starts so.
    pub const PRECONDITION_CHECK: &str = "precondition_check";
    pub const PRECONDITION_TEXT: &str = "unsafe precondition(s) violated: ";
    pub const ABORT: &str = "panic_nounwind";
    /// These are in the names of the functions that abort when a test of rustc's own fails.
    pub const MISALIGNED_PANIC: &str = "panic_misaligned_";
    pub const NULL_PANIC: &str = "panic_null_";
    pub const ENUM_PANIC: &str = "panic_invalid_enum_";
}

/// The types of other coroutines, which a stable program cannot have.
pub const UNSTABLE_COROUTINES: [&str; 2] = ["{coroutine_", "{gen_"];
