//! `RUSTFLAGS=-Zsanitizer=borrow cargo +bsan`.

use std::process::Command;

use crate::cargo::{library_with_tests, program_with_host_tools};
use crate::project::{Expect, Project, VIOLATE_RS, text};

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
        "bsan: 1 violation\n  1. src/fault.rs:3:",
        "in the test `bad` of `demo`",
        "in the doctest `src/lib.rs - bad_doc (line 9)`",
    ]);
    assert_eq!(text(&output.stdout).matches("1 passed; 1 failed").count(), 2);

    project.write("bsan.toml", "[[suppress]]\ncrate = 'demo'\nreason = 'Known'");
    cargo(&project, "test --lib").passes();
}

#[test]
fn other_flags_do_not_shadow_the_flag() {
    let project = Project::package("[lints.rust]\nunexpected_cfgs = 'allow'");
    let tests = "#[test] fn bad() { if cfg!(kept) { violate() } }";
    project.write("src/lib.rs", &format!("{VIOLATE_RS}{tests}"));
    link(&project);
    let test = |variables: &[(&str, &str)]| {
        let mut test = cargo(&project, "--color never test --lib");
        test.env_remove("RUSTFLAGS").envs(variables.iter().copied());
        test
    };
    let (flag, found) = ("-Zsanitizer=borrow", ["bsan: 1 violation\n"]);
    project.write(".cargo/config.toml", "target.'cfg(unix)'.rustflags = ['--cfg=kept']");
    test(&[("CARGO_BUILD_RUSTFLAGS", flag)]).fails_with(&found);
    test(&[("RUSTFLAGS", flag), ("CARGO_ENCODED_RUSTFLAGS", "--cfg=kept")]).fails_with(&found);
    let plain = test(&[]).output().unwrap();
    assert!(plain.status.success() && !text(&plain.stderr).contains("bsan:"));

    project.write(".cargo/config.toml", &format!("build.rustflags = ['--cfg=kept', '{flag}']"));
    test(&[]).fails_with(&found);
    project.write("src/lib.rs", &format!("//! ```\n//! demo::violate();\n//! ```\n{VIOLATE_RS}"));
    cargo(&project, "test --doc").env_remove("RUSTFLAGS").fails_with(&found);
}
