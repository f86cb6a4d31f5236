//! The ways to a compiler and to LLVM on systems other than Debian, and what a changed compiler gets.
//! Scripts stand in for rustup, the package managers and other versions of rustc.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::project::{Expect, Project, VIOLATE_RS, both, text};

fn script(project: &Project, path: &str, body: &str) -> PathBuf {
    project.write(path, &format!("#!/bin/sh\nPATH=/usr/bin:/bin\n{body}\n"));
    fs::set_permissions(project.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    project.path(path)
}

fn real_rustc(project: &Project) -> PathBuf {
    project.tool("library-source").ancestors().nth(5).unwrap().join("bin/rustc")
}

/// `cargo bsan`, with an empty cache and no programs but those in the project's `bin`.
fn elsewhere(project: &Project, args: &str) -> Command {
    let mut command = project.bsan(args);
    command.env("PATH", project.path("bin")).env("BSAN_CACHE", project.path("cache"));
    command
}

#[test]
fn rustup_is_offered_the_command_and_runs_it_when_asked() {
    let project = Project::empty();
    let install = "toolchain install 1.99 --profile minimal --component rust-src";
    elsewhere(&project, "setup").fails_with(&["Install rustup and run", install]);

    let sysroot = real_rustc(&project).ancestors().nth(2).unwrap().display().to_string();
    let body = format!(
        "if [ $2 = install ]; then echo \"$@\" > asked; elif [ -e asked ]; then echo '1.99 {sysroot}'; fi"
    );
    script(&project, "bin/rustup", &body);
    elsewhere(&project, "setup").fails_with(&["Run `cargo bsan setup --install`", install]);
    assert!(!project.path("asked").exists());
    // With the compiler found, it is LLVM that is missing.
    let mut setup = elsewhere(&project, "setup --install");
    setup.env("BSAN_LLVM", "none").fails_with(&["BSAN_LLVM is unsuitable"]);
    assert!(fs::read_to_string(project.path("asked")).unwrap().starts_with(install));
}

#[test]
fn llvm_comes_from_conda_forge_or_its_packages_are_named() {
    let project = Project::empty();
    let (rustc, tools) = (real_rustc(&project), project.tool("llvm-bin"));
    let prefix = tools.parent().unwrap();
    let setup = || {
        _ = fs::remove_dir_all(project.path("cache"));
        let mut setup = elsewhere(&project, "setup --print llvm-bin");
        setup.env("BSAN_RUSTC", &rustc);
        setup
    };
    if prefix.starts_with("/usr") {
        return assert_eq!(setup().passes().trim_end(), tools.to_str().unwrap());
    }
    setup().fails_with(&[
        "`apt install llvm-22-dev` or `dnf install llvm22-devel` or `pacman -S llvm22`",
    ]);
    script(&project, "bin/dnf", "");
    let errors = text(&setup().fails_with(&["`dnf install clang22 clang22-libs lld22`"]).stderr);
    assert!(!errors.contains("pacman"), "{errors}");

    let body = format!(
        "echo \"$@\" >> '{}'; mkdir -p .pixi/envs; ln -sfn '{}' .pixi/envs/default",
        project.path("asked").display(),
        prefix.display()
    );
    for (manager, words) in
        [("pixi", "conda-forge\nadd llvmdev=22"), ("micromamba", "conda-forge llvmdev=22")]
    {
        script(&project, &format!("bin/{manager}"), &body);
        assert!(setup().passes().ends_with("cache/conda/22/.pixi/envs/default/bin\n"));
        let asked = fs::read_to_string(project.path("asked")).unwrap();
        assert!(asked.contains(&format!("{words} clang-22 lld=22 libclang=22")), "{asked}");
    }
}

#[test]
fn pure_rust_needs_no_clang() {
    let project = Project::package("");
    project.write("src/main.rs", &format!("{VIOLATE_RS} fn main() {{ violate() }}"));
    let tools = project.tool("llvm-bin");
    fs::create_dir_all(project.path("llvm/bin")).unwrap();
    symlink(tools.with_file_name("include"), project.path("llvm/include")).unwrap();
    for name in ["llvm-ar", "llvm-objcopy", "llvm-readelf", "ld.lld"] {
        symlink(tools.join(name), project.path("llvm/bin").join(name)).unwrap();
    }
    let bsan = |args| {
        let mut command = project.bsan(args);
        command.env("BSAN_LLVM", project.path("llvm")).env("BSAN_RUSTC", real_rustc(&project));
        command
    };
    project.write("bsan.toml", "[[suppress]]\nfunction = 'other'\nreason = 'It is linked in'");
    bsan("run").reports("main.rs:5:");
    bsan("cc main.c").fails_with(&["checking C and C++ needs", "apt install clang-22"]);
}

#[test]
fn a_build_script_can_load_libclang() {
    let project = Project::package("");
    project.write("src/lib.rs", "");
    project.write(
        "build.rs",
        r#"unsafe extern "C" { fn dlopen(path: *const std::ffi::c_char, flags: i32) -> usize; }
        fn main() {
            let Ok(path) = std::env::var("LIBCLANG_PATH") else {
                let known = std::process::Command::new("/sbin/ldconfig").arg("-p").output().unwrap();
                return assert!(String::from_utf8_lossy(&known.stdout).contains("libclang"));
            };
            assert_ne!(unsafe { dlopen(std::ffi::CString::new(path).unwrap().as_ptr(), 2) }, 0);
        }"#,
    );
    project.bsan("build").env_remove("LIBCLANG_PATH").passes();
}

#[test]
fn a_compiler_that_shows_less_is_refused_with_the_reason() {
    let project = Project::empty();
    let real = real_rustc(&project);
    for (change, reason) in [
        ("s/i8 1, ptr @[^,]*/i8 1, ptr null/", "do not say where a value's cells are"),
        ("s/i64 4, i8 9,/i64 4, i8 8,/", "does not protect the argument of `probe_shared`"),
        (
            "s/alloc::boxed::Box</alloc::owned::Box</g",
            "no longer has the name `alloc::boxed::Box<`",
        ),
        ("s/^LLVM version: 22/LLVM version: 24/", "not 22 or 23"),
    ] {
        let body =
            format!("[ $1 = --print ] && exec pwd; '{}' \"$@\" | sed '{change}'", real.display());
        let rustc = script(&project, "bin/rustc", &body);
        project.bsan("setup --no-link").env("BSAN_RUSTC", rustc).fails_with(&[reason]);
    }
}

#[test]
fn the_self_test_passes_and_notices_a_checker_that_finds_nothing() {
    let project = Project::empty();
    project.tool("sysroot");
    assert!(project.bsan("doctor --self-test").passes().contains("12 cases passed"));
    project.bsan("setup --nop --no-link").passes();
    let output = project.bsan("doctor --nop --self-test").fails_with(&[]);
    assert!(both(&output).contains("the case `faulty-shared` got no report"), "{}", both(&output));
}

#[test]
fn tests_are_still_checked_if_the_harness_does_not_build() {
    let project = Project::package("[lib]\ndoctest = false");
    project.write("src/lib.rs", &format!("{VIOLATE_RS} #[test] fn bad() {{ violate() }}"));
    let sysroot = project.tool("sysroot");
    let (usual, cache) = (sysroot.ancestors().nth(2).unwrap(), project.path("cache"));
    fs::create_dir(&cache).unwrap();
    for kind in ["llvm", "plugin", "sysroot", "bsan-core", "bsan-wrapper", "runtime"] {
        _ = usual.join(kind).exists().then(|| symlink(usual.join(kind), cache.join(kind)).unwrap());
    }
    // This is what a failed build leaves: a whole entry with no library.
    for entry in fs::read_dir(usual.join("harness")).unwrap() {
        project.write(
            &format!("cache/harness/{}/.complete", entry.unwrap().file_name().display()),
            "",
        );
    }
    let mut test = project.bsan("test");
    test.env("BSAN_CACHE", cache).env("BSAN_RUSTC", real_rustc(&project));
    test.fails_with(&["does not know the test harness", "bsan: 1 violation", "src/lib.rs:5:"]);
}
