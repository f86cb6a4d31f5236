//! Compiles the C++ that registers the passes, which LLVM's C API cannot do.

use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=src/register.cpp");
    println!("cargo::rerun-if-env-changed=BSAN_LLVM_INCLUDE");
    let mut build = cc::Build::new();
    for folder in llvm_headers() {
        build.flag("-isystem").flag(folder);
    }
    build
        .cpp(true)
        .std("c++17")
        .flag("-fno-rtti")
        .flag("-fno-exceptions")
        .opt_level(1)
        .debug(false);
    build.file("src/register.cpp").compile("register");
}

fn llvm_headers() -> Vec<PathBuf> {
    if let Some(list) = std::env::var_os("BSAN_LLVM_INCLUDE") {
        return std::env::split_paths(&list).collect();
    }
    let major = if std::env::var_os("CARGO_FEATURE_LLVM23").is_some() { 23 } else { 22 };
    let output = Command::new(format!("llvm-config-{major}"))
        .arg("--includedir")
        .output()
        .expect("LLVM's headers are needed: install them, or set BSAN_LLVM_INCLUDE");
    vec![String::from_utf8_lossy(&output.stdout).trim().into()]
}
