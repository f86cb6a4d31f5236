//! What a faulty test has done to its process loses no finding, and fails no other test.

use std::fs;

use serde_json::Value;

use crate::project::{Expect, Project, VIOLATE_RS, both, text};

/// With one thread the tests run in the order of their names.
const SUITE_RS: &str = r#"
mod fault;
use std::{fs, process::Command};

unsafe extern "C" {
    safe fn setrlimit(resource: i32, limits: &[i64; 2]) -> i32;
    safe fn getrlimit(resource: i32, limits: &mut [i64; 2]) -> i32;
    safe fn signal(signal: i32, action: usize) -> usize;
    safe fn sighold(signal: i32) -> i32;
    safe fn raise(signal: i32) -> i32;
    safe fn umask(mask: u32) -> u32;
    safe fn dup(descriptor: i32) -> i32;
    safe fn dup2(descriptor: i32, replaced: i32) -> i32;
}
const FILE_SIZE: i32 = 1;
const DESCRIPTORS: i32 = 7;

fn lower(resource: i32, soft: i64) {
    let mut limits = [0; 2];
    getrlimit(resource, &mut limits);
    assert_eq!(setrlimit(resource, &[soft, limits[1]]), 0);
}

fn use_up_descriptors() {
    lower(DESCRIPTORS, 64);
    while dup(0) >= 0 {}
}

/// All that a new program inherits from this one.
fn inherited() -> String {
    let script = "grep -E '^(Umask|SigIgn)' /proc/self/status; ulimit -n; ulimit -f; ls /proc/self/fd";
    String::from_utf8(Command::new("sh").args(["-c", script]).output().unwrap().stdout).unwrap()
}

#[test] fn a_first() { fs::write("inherited", inherited()).unwrap() }
#[test] fn descriptors() { use_up_descriptors(); fault::violate() }
#[test] fn low_limits() { lower(DESCRIPTORS, 0); lower(FILE_SIZE, 0); fault::violate() }
#[test] fn ignores_exits() { const CHILD: i32 = 17; signal(CHILD, 1); fault::violate() }
#[test] fn signals() {
    const USER: i32 = 10;
    sighold(USER);
    raise(USER);
    umask(0o777);
    fault::violate()
}
#[test] fn streams() {
    let _saved = [dup(1), dup(2)];
    let null = std::os::fd::IntoRawFd::into_raw_fd(fs::File::create("/dev/null").unwrap());
    dup2(null, 1);
    dup2(null, 2);
    fault::violate()
}
#[test] fn z_last() { assert_eq!(inherited(), fs::read_to_string("inherited").unwrap()) }

#[test] fn sandboxed() { assert_eq!(setrlimit(DESCRIPTORS, &[0, 0]), 0); fault::violate() }
#[test] fn known() { use_up_descriptors(); tolerated(); assert_eq!(dup(0), -1) }
fn tolerated() { let freed = Box::into_raw(Box::new(1)); unsafe { drop(Box::from_raw(freed)); std::hint::black_box(*freed); } }

#[test] fn child() { fault::violate() }
#[test] fn parent() {
    Command::new(std::env::current_exe().unwrap()).arg("child").env_clear().output().unwrap();
}
"#;

fn suite() -> Project {
    let project = Project::package("[lib]\ndoctest = false");
    project.write("src/fault.rs", VIOLATE_RS);
    project.write("src/lib.rs", SUITE_RS);
    project
}

/// Runs tests of which one is faulty. Returns the record of its violation, and libtest's listing.
#[track_caller]
fn found(project: &Project, tests: &str) -> (Value, String) {
    let mut run = project.bsan(&format!("test --report-json found -- --test-threads=1 {tests}"));
    let output = run.fails_with(&["bsan: 1 violation\n  1. src/fault.rs:3:"]);
    assert_eq!(output.status.code(), Some(1));
    let record = serde_json::from_slice(&fs::read(project.path("found")).unwrap()).unwrap();
    (record, text(&output.stdout))
}

#[test]
fn the_report_is_whole_and_the_later_tests_start_afresh() {
    let project = suite();
    for faulty in ["ignores_exits", "signals", "streams", "descriptors", "low_limits"] {
        let (record, listing) = found(&project, &format!("a_first {faulty} z_last"));
        assert!(listing.contains("2 passed; 1 failed"), "{faulty}: {listing}");
        assert_eq!(record["function"], "demo::fault::violate", "{faulty}");
        assert!(record["rendered"].as_str().unwrap().contains("unsafe { *first = 2 }"), "{faulty}");
    }
}

#[test]
fn a_process_that_cannot_open_the_journal_is_still_heard() {
    let project = suite();
    assert_eq!(found(&project, "sandboxed").0["occurrences"][0]["test"], "sandboxed");
    assert_eq!(found(&project, "parent").0["occurrences"][0]["test"], "child");
}

#[test]
fn a_finding_that_does_not_fit_the_journals_room_is_appended() {
    let project = suite();
    let runner = "target.'cfg(unix)'.runner = 'env BSAN_JOURNAL_ROOM=100'";
    project.write(".cargo/config.toml", runner);
    assert_eq!(found(&project, "descriptors").0["occurrences"][0]["test"], "descriptors");
}

#[test]
fn a_suppression_holds_with_no_descriptor_left() {
    let project = suite();
    project.write("bsan.toml", "[[suppress]]\nfunction = 'demo::tolerated'\nreason = 'Known'");
    let output = project.bsan("test known").output().unwrap();
    let text = both(&output);
    assert!(output.status.success() && text.contains("1 violation suppressed"), "{text}");
}
