//! Set-up, and what it says when it cannot go on.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::project::{Expect, Project, VIOLATE_RS, text};

#[test]
fn the_rustc_wrapper_needs_no_environment() {
    let project = Project::empty();
    project.write("main.rs", &format!("{VIOLATE_RS} fn main() {{ violate() }}"));
    let mut rustc = project.command(project.tool("rustc"));
    rustc.env_clear().env("PATH", "/usr/bin:/bin").args(["main.rs", "--edition=2024"]).passes();
    project.command(project.path("main")).reports("main.rs:5:");
}

#[test]
fn mistakes_are_named() {
    let project = Project::package("");
    project.write("src/lib.rs", "");
    project.bsan("tset").fails_with(&["unknown command `tset`"]);
    project.bsan("setup --print rusty").fails_with(&["`rusty`", "rustc"]);
    project.bsan("build --target wasm32-wasip1").fails_with(&["not wasm32-wasip1"]);
    project.bsan("build --target-dir").fails_with(&["--target-dir needs a value"]);
    project.bsan("build").env("BSAN_SIMPLIFY", "off").fails_with(&["BSAN_SIMPLIFY must be 0 or 1"]);
    project.bsan("build").env("BSAN_LLVM", "none").fails_with(&["BSAN_LLVM", "llvm-config.h"]);
    project.bsan("build").env("BSAN_RUSTC", "./none").fails_with(&["BSAN_RUSTC", "cannot start"]);
    Project::empty().bsan("test").fails_with(&["could not find `Cargo.toml`"]);
}

#[test]
fn an_unsuitable_compiler_is_refused_with_the_reason() {
    let project = Project::empty();
    for (llvm, reason) in [("21.1.0", "LLVM 21.1.0, not 22"), ("22.1.0", "cannot emit retags")] {
        project.write(
            "bin/rustc",
            &format!(
                "#!/bin/sh
                case $1 in
                --print) pwd ;;
                -vV) printf 'host: x86_64-unknown-linux-gnu\\nLLVM version: {llvm}\\n' ;;
                *) exit 1 ;;
                esac"
            ),
        );
        let rustc = project.path("bin/rustc");
        fs::set_permissions(&rustc, fs::Permissions::from_mode(0o755)).unwrap();
        project.bsan("setup").env("BSAN_RUSTC", rustc).fails_with(&[reason]);
    }
}

#[test]
fn the_doctor_tells_found_from_missing_and_makes_nothing() {
    let project = Project::empty();
    project.tool("sysroot");
    assert!(project.bsan("doctor").passes().contains("found  bsan"));

    let mut doctor = project.bsan("doctor");
    let output = doctor.env("BSAN_CACHE", "cache").env("PATH", "/none").fails_with(&[]);
    let findings = text(&output.stdout);
    assert!(findings.contains("install a C++ compiler"), "{findings}");
    assert!(findings.contains("--component rust-src"), "{findings}");
    assert_eq!(fs::read_dir(project.path("cache")).unwrap().count(), 1, "only the locks");
}
