//! `bsan.toml`.

use std::fs;

use crate::project::{Expect, Project, REPORT, VIOLATE_RS, both};

/// A program that reaches a bug of its own, one in a dependency's Rust, and one in its C.
fn three_bugs() -> Project {
    let project = Project::package(
        "[workspace]\nexclude = ['vendor']\n[dependencies]\nthird-party.path = 'vendor/third'",
    );
    project.member("vendor/third", "third-party", "");
    let relay = "unsafe extern \"C\" { pub fn poke(byte: *const u8); }
        pub fn relay<T>(pointer: *mut T, value: T) { unsafe { pointer.write(value) } }";
    project.write("vendor/third/src/lib.rs", &format!("{VIOLATE_RS}{relay}"));
    project.write("vendor/third/poke.c", "void poke(char *byte) { *byte = 1; }\n");
    project.write("vendor/third/Makefile", "libpoke.a: poke.o\n\tar rc $@ $<\n");
    project.write(
        "vendor/third/build.rs",
        r#"fn main() {
            assert!(std::process::Command::new("make").status().unwrap().success());
            println!("cargo::rerun-if-changed=poke.c");
            println!("cargo::rustc-link-search={}", env!("CARGO_MANIFEST_DIR"));
            println!("cargo::rustc-link-lib=static=poke");
        }"#,
    );
    project.write("src/own.rs", VIOLATE_RS);
    project.write(
        "src/main.rs",
        "mod own;
        fn main() {
            (0..1000).for_each(|_| third_party::violate());
            let byte = std::hint::black_box(0);
            unsafe { third_party::poke(&byte) };
            own::violate();
            println!(\"end\");
        }",
    );
    project
}

fn suppress(project: &Project, entries: &[&str]) {
    let entry = |keys| format!("[[suppress]]\n{keys}\nreason = 'Known'\n");
    project.write("bsan.toml", &entries.iter().map(entry).collect::<String>());
}

#[test]
fn suppressions_are_linked_in_counted_and_named_when_unused() {
    let project = three_bugs();
    // The dependency lies inside the program's folder, but is not part of its crate.
    suppress(&project, &["crate = 'demo'"]);
    project.bsan("run").fails_with(&[
        REPORT,
        "third/src/lib.rs:5:",
        "unused suppression: crate `demo`",
    ]);

    suppress(&project, &["crate = 'third_party'", "crate = 'third-partty'"]);
    let output = project.bsan("run").fails_with(&[
        "did you mean `third-party`?",
        "Compiling demo",
        "1. src/own.rs:3:",
        "bsan: 2 violations suppressed by crate `third_party`: Known (invalidated-reference, write-through-shared)\n",
    ]);
    assert!(!both(&output).contains("Compiling third-party"));

    let c_file = "crate = 'third-party'\nfile = 'poke.c'";
    suppress(&project, &["function = 'third_party::violate'", c_file, "file = './src/own.rs'"]);
    let output = project.bsan("run").output().unwrap();
    assert!(output.status.success(), "{}", both(&output));
    assert_eq!(both(&output).matches("bsan: 1 violation suppressed by").count(), 3);
    let program = project.path("target/bsan/x86_64-unknown-linux-gnu/debug/demo");
    assert_eq!(project.command(program).env_clear().passes(), "end\n");

    fs::remove_file(project.path("bsan.toml")).unwrap();
    project.bsan("run").reports("third/src/lib.rs:5:");
}

#[test]
#[ignore = "builds a second standard library"]
fn a_scope_chooses_whose_references_are_checked() {
    let project = three_bugs();
    // A dependency uses the program's stale pointer, and then only `map_or` protects `byte`.
    project.write(
        "src/bin/through.rs",
        "use std::hint::black_box;
        fn main() {
            let mut value = 0;
            let stale = &raw mut *black_box(&mut value);
            value = 1;
            third_party::relay(stale, value);
            let byte = &raw mut value;
            black_box(Some(1)).map_or(unsafe { &*byte }, |_| unsafe { *byte = 3; &0 });
        }",
    );
    let places = |scope: &str, program: &str| {
        project.write("bsan.toml", &format!("version = 1\nscope = {scope}"));
        let mut run = project.bsan(&format!("run --bin {program} --report-json found"));
        let output = both(&run.env("BSAN_OPTIONS", "halt_on_error=0").output().unwrap());
        let found = fs::read_to_string(project.path("found")).unwrap();
        let files = found.lines().map(|line| {
            let record: serde_json::Value = serde_json::from_str(line).unwrap();
            record["location"]["path"].as_str().unwrap().rsplit('/').next().unwrap().to_owned()
        });
        (files.collect::<Vec<_>>().join(" "), output)
    };
    assert_eq!(places("'all'", "through").0, "through.rs lib.rs");
    assert_eq!(places("'all-but-std'", "demo").0, "own.rs poke.c lib.rs");
    let (files, output) = places("'workspace'", "demo");
    assert_eq!(files, "own.rs poke.c");
    assert!(output.contains("only the references made in the workspace's own crates"), "{output}");
    assert_eq!(places("'workspace'", "through").0, "lib.rs");
    for _ in ["built", "fresh"] {
        let (files, output) = places("['demo::own', 'demo::onw']", "demo");
        assert_eq!(files, "own.rs");
        assert_eq!(output.matches("matches no compiled function").count(), 1, "{output}");
        assert!(output.contains("the scope `demo::onw`"), "{output}");
    }
}

#[test]
fn mistakes_stop_the_run_and_are_named() {
    let project = Project::package("[workspace]\nmembers = ['inner']");
    project.write("src/lib.rs", "");
    project.member("inner", "inner", "");
    project.write("inner/src/lib.rs", "");
    project.write("bsan.toml", "scoep = 'workspace'");
    project.bsan("test").fails_with(&["bsan.toml is invalid", "did you mean `scope`?"]);
    project.bsan("doctor").fails_with(&[]);
    fs::rename(project.path("bsan.toml"), project.path("inner/bsan.toml")).unwrap();
    project.bsan("test").fails_with(&["inner/bsan.toml would be ignored"]);
    fs::remove_file(project.path("inner/bsan.toml")).unwrap();
    let mut test = project.bsan("test --lib");
    test.env("BSAN_OPTIONS", "halt_on_eror=0").fails_with(&["did you mean `halt_on_error`?"]);
}

#[test]
fn the_file_holds_without_a_cargo_workspace() {
    let project = Project::empty();
    let source =
        "#include <stdlib.h>\nint main(void) { volatile char *block = malloc(1); block[1]; }";
    project.write("src/main.c", source);
    project.write("build/empty", "");
    let build_and_run = || {
        project.bsan("cc ../src/main.c -o ../main").current_dir(project.path("build")).passes();
        project.command(project.path("main"))
    };
    for (keys, applies) in
        [("function = 'main'", true), ("file = 'src/main.c'", true), ("file = 'main.c'", false)]
    {
        suppress(&project, &[keys]);
        assert_eq!(build_and_run().output().unwrap().status.success(), applies, "{keys}");
    }

    // The Rust part of such a project follows the same file.
    project.member("rust", "demo", "");
    project.write("rust/src/main.rs", &format!("{VIOLATE_RS} fn main() {{ violate() }}"));
    suppress(&project, &["file = 'rust/src'"]);
    project.bsan("run --manifest-path rust/Cargo.toml").passes();

    project.write("bsan.toml", "not toml at all");
    project.bsan("cc src/main.c").fails_with(&["bsan.toml is invalid"]);
    let doctor = project.bsan("doctor").current_dir(project.path("build")).fails_with(&[]);
    assert!(both(&doctor).contains("bsan.toml is invalid"), "{}", both(&doctor));
}
