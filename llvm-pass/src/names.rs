//! What the names of files, functions and compilers tell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::ir::{Location, Module, Position, Value};

pub fn is_rust(module: Module) -> bool {
    module.producers().iter().any(|producer| producer.starts_with(b"rustc"))
}

/// Whether a symbol has Rust's mangling. Whatever defines such a symbol was compiled by bsan.
pub fn is_rust_symbol(value: Value) -> bool {
    value.name().starts_with("_R")
}

/// The name by which [`bsan_abi::intercept::ALLOCATORS`] would list a function.
pub fn allocator_name(function: Value) -> String {
    let name = function.name();
    if is_rust_symbol(function) && name.contains("7___rustc") {
        format!("{:#}", rustc_demangle::demangle(name)).trim_start_matches("__rustc::").to_owned()
    } else {
        name.to_owned()
    }
}

/// Whether a call starts a panic in the standard library, with nothing of the program's to format.
pub fn starts_panic(call: Value) -> bool {
    let callee = call.callee();
    call.call_has(Position::Function, "noreturn") && is_rust_symbol(callee) && {
        let name = format!("{:#}", rustc_demangle::demangle(callee.name()));
        ["core::", "alloc::", "std::thread::local::"].iter().any(|root| name.starts_with(root))
    }
}

/// Whether a place is in the standard library of Rust, C or C++.
pub fn is_in_library(location: Location) -> bool {
    static ROOTS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
        let rust = std::env::var_os("BSAN_LIBRARY_SOURCE").filter(|root| !root.is_empty());
        let system = ["/usr/include", "/usr/lib/gcc", "/usr/bin/../lib/gcc"].map(PathBuf::from);
        rust.map(PathBuf::from).into_iter().chain(system).collect()
    });
    let (directory, file) = location.file();
    let path = Path::new(OsStr::from_bytes(directory)).join(OsStr::from_bytes(file));
    ROOTS.iter().any(|root| path.starts_with(root))
}
