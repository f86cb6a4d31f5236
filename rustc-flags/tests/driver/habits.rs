//! What users of cargo type without thinking.

use crate::project::{Expect, Project, VIOLATE_RS, both};

#[test]
fn flags_may_precede_the_command_and_help_shows_both_sides() {
    let project = Project::empty();
    project.member("inner", "demo", "");
    let main = "fn main() { print!(\"{:?}\", std::env::args().skip(1).collect::<Vec<_>>()) }";
    project.write("inner/src/main.rs", main);
    project.bsan("--locked run -m inner/Cargo.toml").fails_with(&["--locked"]);
    let output =
        project.bsan("-m inner/Cargo.toml run -q first -m second --profile").output().unwrap();
    assert_eq!(both(&output), r#"["first", "-m", "second", "--profile"]"#);
    let help = project.bsan("test --lib --help").passes();
    assert!(help.contains("--save-baseline") && help.contains("--no-fail-fast"), "{help}");
}

#[test]
fn check_clippy_doc_and_bench_see_checked_code() {
    let project = Project::package("[[bench]]\nname = 'speed'\nharness = false");
    let only_checked = "#[cfg(bsan)] pub fn same(x: bool) -> bool { x == true }\n";
    project.write("src/lib.rs", &format!("{VIOLATE_RS}{only_checked}"));
    project.write("benches/speed.rs", "fn main() { demo::same(true); demo::violate() }");
    project.bsan("check --all-targets").passes();
    project.bsan("clippy -- -Dclippy::bool_comparison").fails_with(&["x == true"]);
    project.bsan("doc").passes();
    assert!(project.path("target/bsan/x86_64-unknown-linux-gnu/doc/demo/fn.same.html").exists());
    project.bsan("bench --bench speed").fails_with(&["bsan: 1 violation\n", "the program `speed`"]);
}

#[test]
fn a_failure_that_the_other_compiler_may_explain_gets_a_hint() {
    let project = Project::package("[lib]\ndoctest = false");
    project.write("bad.rs", "fn main() { let _: u8 = \"\"; }");
    project.write(
        "src/lib.rs",
        r#"#[test] fn snapshot() {
            let mut rustc = std::process::Command::new(std::env::var("RUSTC").unwrap());
            assert_eq!(rustc.arg("bad.rs").output().unwrap().stderr, b"as an older compiler put it");
        }
        #[test] fn unrelated() { panic!() }"#,
    );
    project
        .bsan("test snapshot")
        .fails_with(&["bsan: hint: some code did not compile. bsan uses rustc 1."]);
    assert!(!both(&project.bsan("test unrelated").fails_with(&[])).contains("hint:"));
}
