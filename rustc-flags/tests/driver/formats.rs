//! JSON lines, SARIF and log files, and reports that lack their usual sources.

use std::fs;

use serde_json::{Value, json};

use crate::project::{Expect, Project, REPORT, VIOLATE_RS, text};

/// Runs two tests that reach one bug, in a package below the top of its repository.
fn reported() -> Project {
    let project = Project::empty();
    project.write(".git/HEAD", "");
    project.member("my crate", "demo", "[lib]\ndoctest = false");
    project.write("my crate/src/fault.rs", VIOLATE_RS);
    project.write(
        "my crate/src/lib.rs",
        "mod fault; #[test] fn one() { fault::violate() } #[test] fn two() { fault::violate() }",
    );
    test(&project, "").reports("fault.rs:5:");
    project
}

fn test(project: &Project, filter: &str) -> std::process::Command {
    let args =
        format!("test --report-json out/found.jsonl --report-sarif=out/found.sarif {filter}");
    let mut test = project.bsan(&args);
    test.args(["--manifest-path", "my crate/Cargo.toml"]);
    test
}

fn read_json(project: &Project, path: &str) -> Value {
    serde_json::from_slice(&fs::read(project.path(path)).unwrap()).unwrap()
}

#[test]
fn a_run_is_saved_as_json_lines_and_as_sarif() {
    let project = reported();
    let record = read_json(&project, "out/found.jsonl");
    let file = project.path("my crate/src/fault.rs");
    assert_eq!((&record["version"], &record["kind"]), (&json!(1), &json!("invalidated-reference")));
    assert_eq!(record["location"], json!({"path": file, "line": 5, "column": 14}));
    assert_eq!(record["function"], "demo::fault::violate");
    let tests = record["occurrences"].as_array().unwrap().iter().map(|it| &it["test"]);
    assert_eq!(tests.collect::<Vec<_>>(), ["one", "two"]);
    assert!(record["rendered"].as_str().unwrap().starts_with(REPORT));

    let run = &read_json(&project, "out/found.sarif")["runs"][0];
    let [result] = &run["results"].as_array().unwrap()[..] else { panic!("{run}") };
    let expected = json!({
        "artifactLocation": {"uri": "my%20crate/src/fault.rs", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 3, "startColumn": 27},
    });
    assert_eq!(result["locations"][0]["physicalLocation"], expected);
    let related = result["relatedLocations"].as_array().unwrap().iter();
    let lines: Vec<_> = related.map(|it| &it["physicalLocation"]["region"]["startLine"]).collect();
    assert_eq!(lines, [2, 3, 4, 5]);
    let message = result["message"]["text"].as_str().unwrap();
    assert!((1..=4).all(|id| message.contains(&format!("]({id})"))), "{message}");
    let rule = &run["tool"]["driver"]["rules"][0];
    assert!(rule["fullDescription"]["text"].is_string() && rule["help"]["text"].is_string());

    test(&project, "none").passes();
    assert_eq!(fs::read(project.path("out/found.jsonl")).unwrap(), b"");
    assert_eq!(read_json(&project, "out/found.sarif")["runs"][0]["results"], json!([]));
    project.write("my crate/src/lib.rs", "broken");
    test(&project, "").fails_with(&["but the run failed"]);
    let run = &read_json(&project, "out/found.sarif")["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[test]
fn sarif_is_never_empty_and_each_result_has_a_place() {
    let project = Project::package("[lib]\ndoctest = false");
    project.bsan("test -m none/Cargo.toml --report-sarif log").fails_with(&["none/Cargo.toml"]);
    let run = &read_json(&project, "log")["runs"][0];
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);

    // The second free is in the thread's last destructors, with no frame of the user's.
    project.write(
        "src/lib.rs",
        "#[test] fn twice() {
            thread_local!(static KEPT: std::cell::Cell<Option<Box<u8>>> = const { std::cell::Cell::new(None) });
            let mut first = Box::new(1);
            KEPT.set(Some(unsafe { Box::from_raw(&raw mut *first) }));
        }",
    );
    project.bsan("test --report-sarif log -- --test-threads=2").reports("double free");
    let place = &read_json(&project, "log")["runs"][0]["results"][0]["locations"][0];
    assert_eq!(place["physicalLocation"]["artifactLocation"]["uri"], "src/lib.rs");
}

#[test]
#[ignore = "needs jsonschema"]
fn sarif_is_valid_against_its_schema() {
    let project = reported();
    let schema = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/sarif-schema-2.1.0.json");
    let validate = || {
        let mut validate = project.command("jsonschema");
        validate.args(["--instance", "out/found.sarif", schema]);
        validate
    };
    validate().passes();
    let log = fs::read_to_string(project.path("out/found.sarif")).unwrap();
    project.write("out/found.sarif", &log.replace("\"error\"", "\"grave\""));
    validate().fails_with(&["'grave' is not one of"]);
}

/// Writes out of bounds on line 4, in a child and then in its parent. It is Latin-1, with CRLF.
fn forking_program() -> Project {
    let project = Project::empty();
    let source = b"#include <stdlib.h>\r\n#include <unistd.h>\r\n#include <sys/wait.h>\r\n\
        void spill(volatile char *block) { /* caf\xe9 */ block[1] = 0; }\r\n\
        int main(void) { if (fork()) wait(0); spill(malloc(1)); }\r\n";
    fs::write(project.path("my main.c"), source).unwrap();
    project.bsan("cc -o main").arg("my main.c").passes();
    project
}

#[test]
fn each_process_has_a_log_of_its_own() {
    let project = forking_program();
    fs::create_dir(project.path("my logs")).unwrap();
    let mut main = project.command(project.path("main"));
    let output =
        main.env("BSAN_OPTIONS", "log_path='my logs/bsan':log_format=json").fails_with(&[]);
    assert_eq!(text(&output.stderr), "");
    let logs: Vec<_> = fs::read_dir(project.path("my logs")).unwrap().flatten().collect();
    assert_eq!(logs.len(), 2);
    for log in logs {
        let record = read_json(&project, log.path().to_str().unwrap());
        assert_eq!(
            (&record["kind"], &record["location"]["line"]),
            (&json!("out-of-bounds"), &json!(4))
        );
    }
}

#[test]
fn a_log_that_cannot_be_written_loses_no_report() {
    let project = Project::empty();
    project.write(
        "main.c",
        "#include <stdlib.h>\nint main(void) { *(volatile char *)malloc(0) = 1; }",
    );
    project.bsan("cc main.c -o main").passes();
    let run = |options: &str, script: &str| {
        let mut shell = project.command("sh");
        let output = shell.args(["-c", script]).env("BSAN_OPTIONS", options).reports("main.c");
        assert!(text(&output.stderr).contains("warning: cannot write"), "{script}");
        assert_eq!(output.status.code(), Some(1), "{script}");
    };
    run("log_path=full", "ln -s /dev/full full.$$; exec ./main");
    run("log_path=stdout", "exec ./main >/dev/full");
    run("log_path=stdout", "mkfifo pipe; exec 3<>pipe >pipe 3<&- ./main");
    // Half a line would make the log unreadable.
    run("log_path=short:log_format=json", "ln -s cut short.$$; ulimit -f 1; exec ./main");
    assert_eq!(fs::read(project.path("cut")).unwrap(), b"");
}

#[test]
fn a_report_is_usable_whatever_has_become_of_the_source_and_the_symbols() {
    let project = forking_program();
    let run = || text(&project.command(project.path("main")).reports("--> my main.c:4:").stderr);
    let whole = run();
    assert!(
        whole.contains("block[1] = 0; }\n") && whole.contains("0: spill at my main.c:4:"),
        "{whole}"
    );
    assert!(!whole.contains('\r'));

    project.command(project.tool("llvm-bin").join("llvm-strip")).arg("main").passes();
    let stripped = run();
    assert!(stripped.contains("block[1] = 0;") && stripped.contains(" in main\n"), "{stripped}");

    fs::remove_file(project.path("my main.c")).unwrap();
    let bare = run();
    assert!(bare.contains("writes 1 byte at offset 1") && bare.contains("my main.c:5:"), "{bare}");
}
