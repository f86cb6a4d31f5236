//! From a first red run to a green one: causes, the suppressions that are offered, and the baseline.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Expect, Project, REPORT, both, text};

const BINDING_RS: &str = r#"#![cfg(test)]
unsafe extern "C" { fn set_one(out: *mut i32); fn set_two(out: *mut i32); fn peek(at: *const i32) -> i32; }
fn convert(value: &i32) -> *mut i32 { value as *const i32 as *mut i32 }
#[test] fn one() { let x = std::hint::black_box(0); unsafe { set_one(convert(&x)) } }
#[test] fn two() { let x = std::hint::black_box(0); unsafe { set_two(convert(&x)) } }
"#;
const STALE_RS: &str = "#[test] fn stale() {
    let block = Box::into_raw(Box::new(1));
    unsafe { drop(Box::from_raw(block)); peek(block) };
}
";

/// One cast, which two functions of a vendored C library write through.
fn binding(more: &str) -> Project {
    let project = Project::package("[lib]\ndoctest = false");
    project.write("src/lib.rs", &format!("{BINDING_RS}{more}"));
    project.write(
        "vendor/lib.c",
        "void set_one(int *out) { *out = 1; }\nvoid set_two(int *out) { *out = 2; }\n\
         int peek(const int *at) { return *at; }\n",
    );
    project.write(
        "build.rs",
        r#"fn main() {
            let object = std::env::var("OUT_DIR").unwrap() + "/lib.o";
            let mut cc = std::process::Command::new("sh");
            assert!(cc.args(["-c", "$CC -c vendor/lib.c -o \"$0\"", &object]).status().unwrap().success());
            println!("cargo::rerun-if-changed=vendor\ncargo::rustc-link-arg={object}");
        }"#,
    );
    project
}

#[test]
fn one_cause_is_told_once_and_its_suppression_hides_nothing_else() {
    let project = binding(STALE_RS);
    let output = project.bsan("test --report-json found --report-sarif found.sarif").fails_with(&[
        "the same cause also leads to:\n   vendor/lib.c:2:",
        "bsan: 3 violations from 2 causes
  1. src/lib.rs:3:12: a shared reference is taken as an argument, in `demo::convert`
       vendor/lib.c:1:31: write through a pointer derived from a shared reference
       vendor/lib.c:2:31: write through a pointer derived from a shared reference
       in the test `one` of `demo`
       in the test `two` of `demo`
  2. src/lib.rs:8:14: a heap block is freed, and used later, in `demo::stale`\n",
    ]);
    assert_eq!(both(&output).matches(REPORT).count(), 2);

    let lines = fs::read_to_string(project.path("found")).unwrap();
    let cause = &serde_json::from_str::<Value>(lines.lines().next().unwrap()).unwrap()["cause"];
    assert_eq!(
        (&cause["function"], &cause["location"]["line"]),
        (&json!("demo::convert"), &json!(3))
    );
    let log: Value =
        serde_json::from_slice(&fs::read(project.path("found.sarif")).unwrap()).unwrap();
    let results = log["runs"][0]["results"].as_array().unwrap().iter();
    let files =
        results.map(|it| &it["locations"][0]["physicalLocation"]["artifactLocation"]["uri"]);
    assert_eq!(files.collect::<Vec<_>>(), ["src/lib.rs"; 2]);

    let errors = text(&output.stderr);
    let offered = errors.split("# Cause 1\n").nth(1).unwrap().split("\n\n").next().unwrap();
    project.write("bsan.toml", offered);
    project.bsan("test").fails_with(&[
        "bsan: 1 violation\n  1. src/lib.rs:8:",
        "2 violations suppressed by cause in function `demo::convert`, file `src/lib.rs`",
    ]);

    let left = |keys: &str| {
        project.write("bsan.toml", &format!("[[suppress]]\n{keys}\nreason = 'Known'"));
        project.bsan("test --report-json found").output().unwrap();
        fs::read_to_string(project.path("found")).unwrap().lines().count()
    };
    assert_eq!(left("function = 'demo::convert'"), 3);
    assert_eq!(left("file = 'vendor/*.c'\nkind = ['write-through-shared', 'out-of-bounds']"), 1);
    assert_eq!(left("file = 'vendor/lib.c:2'"), 2);
}

#[test]
fn a_pattern_that_can_never_match_is_an_error() {
    let project = binding("");
    for (file, message) in [("lib.rs:3", "did you mean `src/lib.rs:3`?"), ("src/*.c", "no file in")]
    {
        project.write("bsan.toml", &format!("[[suppress]]\nfile = '{file}'\nreason = 'Known'"));
        project.bsan("test").fails_with(&["suppression 1 in bsan.toml can never match", message]);
    }
    fs::rename(project.path("bsan.toml"), project.path(".bsan.toml")).unwrap();
    project.bsan("test").fails_with(&[".bsan.toml would be ignored"]);
}

#[test]
fn a_baseline_tells_apart_the_uses_after_one_closing_brace() {
    let project = Project::package("");
    let program = |uses: &str| {
        format!(
            "fn main() {{\nlet (a, b);\n{{ let (mut x, mut y) = (0, 0); (a, b) = (&raw mut x, &raw mut y);\n}}\n{uses}}}"
        )
    };
    let (old, new) = ("unsafe { a.read_volatile() };\n", "unsafe { b.read_volatile() };\n");
    project.write("src/main.rs", &program(old));
    project.bsan("run --save-baseline").passes();
    project.write("src/main.rs", &program(&format!("{old}{new}")));
    project.bsan("run").fails_with(&["read of `y`", "1 violation accepted"]);
}

#[test]
fn a_baseline_accepts_old_findings_wherever_their_lines_move() {
    let project = binding(STALE_RS);
    let passes_with = |args: &str, said: &str| {
        let output = project.bsan(args).output().unwrap();
        assert!(output.status.success() && both(&output).contains(said), "{}", both(&output));
    };
    passes_with("test --save-baseline one", "accepted 1 new finding into");
    passes_with("test --save-baseline stale", "accepted 1 new finding into");
    let saved = fs::read_to_string(project.path("bsan-baseline.toml")).unwrap();
    assert!(saved.contains("file = \"src/lib.rs\"") && !saved.contains("= \"/"), "{saved}");

    let moved = format!("\n\n{BINDING_RS}\n{}", STALE_RS.replace("    ", "\t"));
    project.write("src/lib.rs", &moved);
    passes_with("test", "3 violations accepted by the baseline");
    passes_with("test two", "this run met 1 of the baseline's 2 entries");

    let second = "drop(Box::from_raw(block)); peek(block) };\n";
    let again = format!(
        "{second}    let other = Box::into_raw(Box::new(2));\n    unsafe {{ drop(Box::from_raw(other)); peek(other) }};\n"
    );
    project.write("src/lib.rs", &moved.replace(second, &again));
    project
        .bsan("test")
        .fails_with(&["bsan: 1 violation\n  1. src/lib.rs:13:", "3 violations accepted"]);
}
