//! `cargo bsan fuzz`, on a copy of the example.

use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use crate::project::{Expect, Project, text};

/// Four bytes must be right, so blind guessing would take some thousand times as many runs.
const BUDGET: &str = "-- -seed=1 -runs=1000000";

const OVERRUN_RS: &str = "\
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    assert!(cfg!(fuzzing) && cfg!(debug_assertions) && input != b\"!\");
    if input == b\"?\" {
        std::hint::black_box(unsafe { *input.as_ptr().wrapping_add(1) });
    }
});
";

fn example() -> Project {
    let project = Project::empty();
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/fuzzing");
    let is_source = |name: &str| !["target", "corpus", "artifacts"].contains(&name);
    let walk = WalkDir::new(&source).into_iter();
    for entry in walk.filter_entry(|entry| is_source(&entry.file_name().to_string_lossy())) {
        let path = entry.unwrap().into_path();
        if path.is_file() {
            let name = path.strip_prefix(&source).unwrap().to_str().unwrap();
            project.write(name, &fs::read_to_string(&path).unwrap());
        }
    }
    project
}

fn append(project: &Project, path: &str, more: &str) {
    project.write(path, &(fs::read_to_string(project.path(path)).unwrap() + more));
}

#[test]
fn finds_saves_and_replays_an_input() {
    let project = example();
    append(&project, "fuzz/Cargo.toml", "[[bin]]\nname = 'overrun'\npath = 'overrun.rs'\n");
    project.write("fuzz/overrun.rs", OVERRUN_RS);
    // As CMake does, the build script links a program of its own from objects with coverage.
    project.write("probe.c", "int main(int count, char **words) { return count == 77; }");
    let script = fs::read_to_string(project.path("build.rs")).unwrap().replace(
        "fn main() {",
        "fn main() {
            let program = std::env::var(\"OUT_DIR\").unwrap() + \"/probe\";
            let mut compiler = cc::Build::new().get_compiler().to_command();
            assert!(compiler.args([\"probe.c\", \"-o\", &program]).status().unwrap().success());
            assert!(std::process::Command::new(program).status().unwrap().success());",
    );
    project.write("build.rs", &script);
    let fuzz = |args: &str| {
        let mut command = project.bsan(&format!("fuzz {args}"));
        // Only libFuzzer is C++, and optimising it would take most of the test's time.
        command.env("CXXFLAGS", "-O0");
        command
    };

    let found = fuzz(&format!("run sum {BUDGET}")).reports("decode.c:16");
    let errors = text(&found.stderr);
    assert!(errors.contains("derived from a shared reference") && errors.contains("lib.rs:17"));
    assert!(!errors.contains("WARNING") && !errors.contains("fuzzer.rs"), "{errors}");
    let (_, rerun) = errors.rsplit_once("cargo bsan fuzz ").expect("it says how to run it again");
    let saved = rerun.split_whitespace().last().unwrap();
    assert!(fs::read(project.path(saved)).unwrap().starts_with(b"REC\x7f"));
    assert!(fs::read_dir(project.path("fuzz/corpus/sum")).unwrap().count() > 1);
    fuzz(rerun).reports("decode.c:16");
    fuzz(&format!("{rerun} --features repaired")).passes();

    project.write("past", "?");
    fuzz("overrun past").fails_with(&["out-of-bounds read", "overrun.rs:5"]);
    project.write("panic", "!");
    fuzz("overrun panic").fails_with(&["assertion failed", "deadly signal", "backtrace:"]);
}

#[test]
fn mistakes_are_named() {
    let project = example();
    assert_eq!(project.bsan("fuzz list").current_dir(project.path("src")).passes(), "sum\n");
    project.bsan("fuzz run summ").fails_with(&["no fuzz target `summ`", "has `sum`"]);
    project.bsan("fuzz").fails_with(&["name a fuzz target"]);
    project.bsan("fuzz list --fuzz-dir nowhere").fails_with(&["nowhere/Cargo.toml"]);
    Project::package("").bsan("fuzz list").fails_with(&["no fuzz/Cargo.toml"]);
}
