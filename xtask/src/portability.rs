//! `xb portability`: runs the toolchain archive in bare root file systems, as a stranger's machine would.
//!
//! Each has a C toolchain and a shell. It has no Rust, no apt, no name and no network, and the user is not root.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::debian::{Apt, Index};

const PACKAGES: [&str; 6] = ["base-files", "dash", "coreutils", "gcc", "libc6-dev", "make"];
const IDENTITY: [&str; 3] = ["etc/os-release", "usr/lib/os-release", "etc/debian_version"];
/// A space, and nowhere near where it was built.
const UNPACKED: &str = "opt/my tools";
const NOBODY: &str = "65534:65534";

/// A crate with a proc macro, a build script, C and a doctest. Only `writes` has a violation.
const CRATE_WITH_C: [(&str, &str); 6] = [
    (
        "Cargo.toml",
        "[package]\nname = 'mixed'\nedition = '2024'\n[dependencies]\nsame.path = 'same'\n[workspace]",
    ),
    ("same/Cargo.toml", "[package]\nname = 'same'\nedition = '2024'\n[lib]\nproc-macro = true"),
    (
        "same/src/lib.rs",
        "#[proc_macro] pub fn same(code: proc_macro::TokenStream) -> proc_macro::TokenStream {
            assert_eq!(std::hint::black_box(100f32).log10(), 2.0);
            code
        }",
    ),
    ("fill.c", "#include <string.h>\nvoid fill(char *to) { memset(to, 1, 4); }\n"),
    (
        "build.rs",
        r#"fn main() {
            // As bindgen would. The archive's libclang needs Debian 12's libraries or newer.
            unsafe extern "C" { fn dlopen(path: *const std::ffi::c_char, flags: i32) -> usize; }
            let library = std::ffi::CString::new(std::env::var("LIBCLANG_PATH").unwrap()).unwrap();
            assert_ne!(unsafe { dlopen(library.as_ptr(), 2) }, 0);
            let mut clang = std::process::Command::new(std::env::var("CLANG_PATH").unwrap());
            assert!(clang.args(["-fsyntax-only", "fill.c"]).status().unwrap().success());
            let out = std::env::var("OUT_DIR").unwrap();
            let script = "cd \"$0\" && $CC -c \"$CARGO_MANIFEST_DIR/fill.c\" && ar rc libfill.a fill.o";
            assert!(std::process::Command::new("sh").args(["-c", script, &out]).status().unwrap().success());
            println!("cargo::rustc-link-search={out}\ncargo::rustc-link-lib=static=fill");
        }"#,
    ),
    (
        "src/lib.rs",
        "unsafe extern \"C\" { pub fn fill(to: *mut u8); }
        /// ```
        /// assert!(cfg!(bsan));
        /// ```
        pub fn documented() {}
        #[test] fn fills() { let mut bytes = [0; 4]; unsafe { fill(same::same!(bytes.as_mut_ptr())) } }
        #[test] fn writes() { let bytes = vec![0; 4]; unsafe { fill(bytes[..].as_ptr().cast_mut()) } }",
    ),
];

/// Each with its arguments, its exit code and a part of its output.
const CHECKS: [(&str, i32, &str); 6] = [
    ("run -m examples/Cargo.toml --bin faulty", 1, "examples/faulty.rs:12:"),
    ("run -m examples/Cargo.toml --bin repaired", 0, "[12, 20, 30]"),
    ("test -m mixed/Cargo.toml", 1, "bsan: 1 violation\n  1. src/lib.rs:7:"),
    ("test -m mixed/Cargo.toml -- --skip writes", 0, "documented (line 2) ... ok"),
    ("cc mixed/fill.c -shared -fPIC -o fill.so", 0, ""),
    ("doctor --self-test", 0, "cases passed"),
];

pub fn run(args: &[OsString]) -> Result<()> {
    let (archive, suites) = match args {
        [flag, archive, suites @ ..] if flag == "--archive" => (PathBuf::from(archive), suites),
        suites => (crate::dist::pack(true)?, suites),
    };
    ensure!(!suites.is_empty(), "name the Debian suites to try, such as `bookworm forky`");
    let mut failures = 0;
    println!("| System | `cargo-bsan …` | Result |\n|---|---|---|");
    for suite in suites {
        let suite = suite.to_string_lossy();
        let scratch = tempfile::tempdir_in(crate::root().join("target"))?;
        let root = scratch.path().join("root");
        lay_out(&suite, &archive, &root)
            .with_context(|| format!("cannot make a system of {suite}"))?;
        for (arguments, code, part) in CHECKS {
            let output = inside(&root).args(arguments.split(' ')).output()?;
            let text =
                String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
            let is_right = output.status.code() == Some(code) && text.contains(part);
            println!("| {suite} | `{arguments}` | {} |", if is_right { "Right" } else { "Wrong" });
            if !is_right {
                eprintln!("{}\n{text}", output.status);
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the checks went wrong");
    Ok(())
}

fn lay_out(suite: &str, archive: &Path, root: &Path) -> Result<()> {
    for folder in ["usr/bin", "usr/lib", "usr/lib64", "proc", "dev", "tmp", "home/user", UNPACKED] {
        fs::create_dir_all(root.join(folder))?;
    }
    let apt = Apt::new(suite, Index::Binaries, &crate::root().join("target"))?;
    apt.unpack(&apt.with_dependencies(&PACKAGES)?, root)?;
    // What a package's scripts, or the merging of `/usr`, would have linked.
    let links = [
        ("usr/bin", "bin"),
        ("usr/lib", "lib"),
        ("usr/lib64", "lib64"),
        ("gcc", "usr/bin/cc"),
        ("dash", "bin/sh"),
    ];
    for (target, link) in links {
        _ = std::os::unix::fs::symlink(target, root.join(link));
    }
    IDENTITY.iter().for_each(|file| _ = fs::remove_file(root.join(file)));

    let mut tar = Command::new("tar");
    tar.args(["--extract", "--strip-components=1", "--file"]).arg(archive);
    crate::run(tar.arg("--directory").arg(root.join(UNPACKED)))?;
    let home = root.join("home/user");
    for (path, text) in CRATE_WITH_C {
        let path = home.join("mixed").join(path);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text)?;
    }
    let mut copy = Command::new("cp");
    copy.current_dir(crate::root()).arg("--parents");
    crate::run(
        copy.args(["Cargo.toml", "faulty.rs", "repaired.rs"].map(|it| format!("examples/{it}")))
            .arg(&home),
    )?;
    crate::run(Command::new("chown").args(["--recursive", NOBODY]).arg(home).arg(root.join("tmp")))
}

/// It needs root, for the namespaces.
fn inside(root: &Path) -> Command {
    let script = format!(
        "mount -t proc proc \"$0/proc\" && mount --rbind /dev \"$0/dev\" && exec chroot --userspec={NOBODY} \"$0\" \
         env -i -C /home/user HOME=/home/user PATH=/usr/bin:/bin '/{UNPACKED}/bin/cargo-bsan' \"$@\""
    );
    let mut unshare = Command::new("unshare");
    unshare.args(["--mount", "--net", "--pid", "--fork", "sh", "-c", &script]).arg(root);
    unshare
}
