//! What the names of files, functions and compilers tell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use bsan_abi::rustc;

use crate::ir::{Location, Module, Position, Scope, Value};
use crate::markers::PANICS;

pub fn is_rust(module: Module) -> bool {
    module.producers().iter().any(|producer| producer.starts_with(rustc::PRODUCER.as_bytes()))
}

/// Whether a symbol has Rust's mangling. Whatever defines such a symbol was compiled by bsan.
pub fn is_rust_symbol(value: Value) -> bool {
    value.name().starts_with(rustc::SYMBOL_PREFIX)
}

/// The name by which [`bsan_abi::intercept::ALLOCATORS`] would list a function.
pub fn allocator_name(function: Value) -> String {
    let name = function.name();
    if is_rust_symbol(function) && name.contains(rustc::ALLOCATOR_CRATE) {
        format!("{:#}", rustc_demangle::demangle(name)).trim_start_matches("__rustc::").to_owned()
    } else {
        name.to_owned()
    }
}

/// Whether a function of the standard library starts a panic.
pub fn is_panic(function: Value) -> bool {
    function.has(Position::Function, "noreturn") && is_rust_symbol(function) && {
        let name = format!("{:#}", rustc_demangle::demangle(function.name()));
        ["core::", "alloc::", "std::thread::local::"].iter().any(|root| name.starts_with(root))
    }
}

pub fn starts_panic(call: Value) -> bool {
    call.callee().is_function() && call.callee().has(Position::Function, PANICS)
}

/// Whether a function of `core` can reach none of the program's memory. That crate has no state, so it
/// is enough that the function has no pointers and no other crate's types.
pub fn is_pure(function: Value) -> bool {
    let name = function.name();
    let mut crates = name.split("Cs").skip(1).map(|rest| rest.split_once('_'));
    let is_in_core = crates.next().flatten().is_some_and(|(_, rest)| rest.starts_with("4core"));
    // `offset_from_unsigned` compares its pointers in a function of its own.
    let has_pointers = !name.ends_with(rustc::POINTER_COMPARISON)
        && function.parameters().any(|parameter| !parameter.ty().is_integer());
    is_rust_symbol(function) && is_in_core && crates.next().is_none() && !has_pointers
}

/// Whether a function belongs to Rust's global allocator.
pub fn is_allocator(function: Value) -> bool {
    function.name().contains(rustc::ALLOCATOR_CRATE)
        && bsan_abi::intercept::ALLOCATORS.iter().any(|(name, _)| *name == allocator_name(function))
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

/// A function's paths as the user would write them: with no generic arguments or `impl` blocks.
pub struct Paths {
    pub declared: Vec<String>,
    /// Debug information puts a trait's method under its module, but reports name it after its type.
    /// An implementation for another crate's type has no such path.
    pub of_type: Option<Vec<String>>,
}

impl Paths {
    pub fn of(scope: Scope) -> Paths {
        let text = |name| str::from_utf8(name).unwrap_or_default();
        let path: Vec<&str> = scope.function_path().into_iter().map(text).collect();
        let declared = segments(path.iter().copied());
        let of_type = path.iter().position(|name| is_impl(name)).map(|block| {
            let symbol = format!("{:#}", rustc_demangle::demangle(text(scope.function_symbol())));
            let ty = symbol.strip_prefix('<').and_then(|rest| rest.split([' ', '<', '>']).next());
            segments(ty.unwrap_or_default().split("::").chain(path[block..].iter().copied()))
        });
        Paths { of_type: of_type.filter(|it| it.first() == declared.first()), declared }
    }
}

fn is_impl(segment: &str) -> bool {
    segment.starts_with(rustc::IMPL_BLOCK)
}

fn segments<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let named = names.filter(|name| !is_impl(name) && !name.is_empty());
    named.map(|name| name.split('<').next().unwrap_or(name).into()).collect()
}
