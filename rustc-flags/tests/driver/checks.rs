//! The switches of the checks, and leaks in a test run.

use crate::project::{Expect, Project, both};

const LEAK: &str = "error: memory leak:";

#[test]
fn a_leak_names_its_test_and_can_be_suppressed() {
    let project = Project::package("");
    project.write(
        "src/lib.rs",
        "#[test] fn tidy() { std::hint::black_box(vec![1]); }
        #[test] fn forgetful() { std::mem::forget(std::hint::black_box(vec![0_u8; 24])) }",
    );
    project.bsan("test --lib").passes();
    project.write("bsan.toml", "detect_leaks = true\n");
    for threads in [1, 2] {
        let mut run = project.bsan(&format!("test --lib -- --test-threads={threads}"));
        let output = run.fails_with(&[LEAK, "24 bytes", "src/lib.rs:2:", "the test `forgetful`"]);
        assert_eq!((output.status.code(), both(&output).matches(LEAK).count()), (Some(1), 1));
    }
    project.bsan("test --lib").env("BSAN_OPTIONS", "detect_leaks=0").passes();
    let suppression = "[[suppress]]\nkind = 'leak'\nfunction = 'demo::forgetful'\nreason = 'Meant'";
    project.write("bsan.toml", &format!("detect_leaks = true\n{suppression}"));
    project.bsan("test --lib").passes();
}

#[test]
fn the_file_switches_a_check_off_and_the_options_override_it() {
    let project = Project::package("");
    project.write(
        "src/main.rs",
        "fn main() { std::hint::black_box(unsafe { *Vec::<u8>::with_capacity(4).as_ptr() }); }",
    );
    project.bsan("run").reports("uninitialised memory");
    project.write("bsan.toml", "detect_uninitialised_reads = false\n");
    project.bsan("run").passes();
    let mut run = project.bsan("run");
    run.env("BSAN_OPTIONS", "detect_uninitialised_reads=1").reports("uninitialised memory");
}

#[test]
fn a_leak_is_found_beside_a_later_violation() {
    let project = Project::package("");
    project.write(
        "src/lib.rs",
        "#[test] fn first() { std::mem::forget(std::hint::black_box(vec![0_u8; 24])) }
        #[test] fn second() { let dangling = vec![1].as_ptr(); assert_eq!(unsafe { *dangling }, 1) }",
    );
    project.write("bsan.toml", "detect_leaks = true\n");
    let mut run = project.bsan("test --lib -- --test-threads=1");
    run.fails_with(&[LEAK, "the test `first`", "use after free"]);
}
