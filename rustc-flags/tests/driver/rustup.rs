//! `RUSTFLAGS=-Zsanitizer=borrow cargo +bsan`.

use std::process::Command;

use crate::cargo::{library_with_tests, program_with_host_tools};
use crate::project::{Expect, Project, text};

/// Links the toolchain into a rustup home of the project's own.
fn link(project: &Project) {
    project.bsan("setup").env("RUSTUP_HOME", project.path("rustup")).passes();
}

fn cargo(project: &Project, args: &str) -> Command {
    let mut cargo = project.command("cargo");
    // Cargo may have put its own folder on the path, ahead of rustup's proxies.
    let path = std::env::var_os("PATH").unwrap();
    let proxies = std::env::split_paths(&path).filter(|folder| folder.join("rustup").exists());
    cargo.env("PATH", std::env::join_paths(proxies.chain(std::env::split_paths(&path))).unwrap());
    cargo.env("RUSTUP_HOME", project.path("rustup")).env("RUSTFLAGS", "-Zsanitizer=borrow");
    cargo.arg("+bsan").args(args.split_whitespace());
    cargo
}

#[test]
fn the_flag_decides_and_spares_host_tools() {
    let project = program_with_host_tools();
    link(&project);
    for args in ["run", "run --target x86_64-unknown-linux-gnu"] {
        assert_eq!(text(&cargo(&project, args).reports("lib.rs:5:").stdout), "began\n");
    }
    cargo(&project, "run").env_remove("RUSTFLAGS").passes();
}

#[test]
fn tests_are_checked() {
    let project = library_with_tests();
    link(&project);
    let output = cargo(&project, "test").fails_with(&[
        "bsan: 1 violation\n  1. src/fault.rs:5:",
        "in the test `bad` of `demo`",
        "in the doctest `src/lib.rs - bad_doc (line 9)`",
    ]);
    assert_eq!(text(&output.stdout).matches("1 passed; 1 failed").count(), 2);

    project.write("bsan.toml", "[[suppress]]\ncrate = 'demo'\nreason = 'Known'");
    cargo(&project, "test --lib").passes();
}
