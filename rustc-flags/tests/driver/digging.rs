//! Traces, stops for a debugger, and annotations outside checked builds.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::project::{Expect, Project, REPORT, text};

const PROGRAM_RS: &str = "\
#[unsafe(no_mangle)]
static mut TURN: u32 = 0;

#[inline(never)]
fn address<T>(reference: &mut T) -> *mut T {
    reference
}

fn main() {
    let mut list = Vec::new();
    let mut total = 0u32;
    let early = address(&mut total);
    for turn in 1..=5 {
        unsafe { (&raw mut TURN).write_volatile(turn) };
        list.extend([turn; 3].iter().map(|item| item + 1));
    }
    for turn in 10..20 {
        unsafe { (&raw mut TURN).write_volatile(turn) };
    }
    total = list.len() as u32;
    if std::env::args().len() == 1 {
        unsafe { *early = total };
    }
}
";

fn built() -> Project {
    let project = Project::empty();
    project.write("main.rs", PROGRAM_RS);
    project.command(project.tool("rustc")).args(["--edition=2024", "main.rs"]).passes();
    project
}

fn run(project: &Project, options: &str) -> Command {
    let mut command = project.command(project.path("main"));
    command.env("BSAN_OPTIONS", options);
    command
}

fn gdb(project: &Project, commands: &[&str]) -> Command {
    let mut gdb = project.command("gdb");
    gdb.args(["-batch", "-nx", "-iex", "set debuginfod enabled off"]);
    gdb.args(commands.iter().flat_map(|command| ["-ex", command]));
    gdb
}

#[test]
fn a_report_names_the_option_that_traces_it() {
    let project = built();
    let errors = |options: &str| text(&run(&project, options).reports("main.rs:22").stderr);
    let first = errors("");
    let option = first.split("BSAN_OPTIONS=").nth(1).unwrap().split(' ').next().unwrap();
    assert_eq!(option, "trace=main.rs:11");
    assert!(!first.contains("trace of"));

    let traced = errors(&format!("{option}:exitcode=3"));
    assert!(traced.contains("#0 lends 0..4 to #1 (mutable reference"), "{traced}");
    assert!(traced.contains("#0 writes 0..4 at main.rs:20"), "{traced}");
    for same in [option, "trace=1", "trace=./main.rs:11:9"] {
        assert_eq!(errors(same), traced, "{same}");
    }
    let collected = errors("trace=1:collect_interval=1");
    assert!(collected.contains("#0 writes 0..4 at main.rs:20"), "{collected}");
    assert!(errors("trace=ain.rs:11").contains("not traced; BSAN_OPTIONS=trace=main.rs:11"));
    run(&project, "trace=main.rs").fails_with(&["`trace` is `main.rs`", "FILE:LINE"]);
}

#[test]
fn a_debugger_is_entered_at_a_report_or_an_arrival() {
    let project = built();
    let session = |options: &str| {
        let commands = ["run", "set language c", "print *(unsigned *)&TURN", "bt", "continue"];
        let output = gdb(&project, &commands).arg("main").env("BSAN_OPTIONS", options).output();
        let output = output.expect("gdb is installed");
        text(&output.stdout) + &text(&output.stderr)
    };
    for (options, turn, line) in [
        ("stop_at=report", 19, 22),
        ("stop_at=main.rs:15", 1, 15),
        ("stop_at=main.rs:15:stop_arrival=4", 4, 15),
        ("stop_at=main.rs:18:stop_arrival=3", 11, 18),
    ] {
        let all = session(options);
        assert_eq!(all.matches("SIGTRAP").count(), 1, "{options}: {all}");
        let wanted =
            [&format!("$1 = {turn}\n"), &format!("at main.rs:{line}\n"), REPORT, "code 01"];
        assert!(wanted.iter().all(|part| all.contains(part)), "{options}: {all}");
    }

    let output = run(&project, "stop_at=main.rs:15:stop_arrival=6").arg("clean").output().unwrap();
    assert!(output.status.success() && text(&output.stderr).contains("saw 5 of 6 arrivals"));
}

#[test]
fn the_users_frame_is_selected_and_a_profile_keeps_its_locals() {
    let project = Project::package("");
    project.write(
        "src/main.rs",
        "fn stale(given: u32) -> u32 {
            let mut value = given;
            let early = std::ptr::from_ref(&value);
            value += 4;
            unsafe { early.read() + value }
        }
        fn main() { println!(\"{}\", stale(std::hint::black_box(1))) }",
    );
    let session = |flags: &str, folder: &str| {
        project.bsan(&format!("build {flags}")).passes();
        let mut gdb = project.bsan("gdb -batch -nx -ex run -ex frame");
        gdb.args(["-ex", "info args", "-ex", "info locals", "-ex", "continue"]);
        gdb.arg(format!("target/bsan/x86_64-unknown-linux-gnu/{folder}/demo"));
        let all = crate::project::both(&gdb.env("DEBUGINFOD_URLS", "").output().unwrap());
        let frame = all.lines().rfind(|line| line.starts_with('#')).unwrap_or_default();
        assert!(frame.contains("demo::stale") && frame.ends_with("main.rs:5"), "{all}");
        assert!(all.contains("code 01") && !all.contains("hook_stop"), "{all}");
        all
    };
    session("", "debug");
    let all = session("--profile bsan-debug", "bsan-debug");
    assert!(
        ["given = 1\n", "value = 5\n", "early = 0x"].iter().all(|it| all.contains(it)),
        "{all}"
    );
}

#[test]
fn without_a_debugger_the_program_waits_for_one() {
    let project = built();
    let mut child = run(&project, "stop_at=report").stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let invitation = lines.find(|line| line.contains("waiting for a debugger"));
    let session = gdb(&project, &["continue", "bt"]).arg(format!("--pid={}", child.id())).output();
    let session = text(&session.expect("gdb is installed").stdout);
    if !session.contains("at main.rs:22\n") {
        _ = child.kill();
    }
    assert_eq!(child.wait().unwrap().code(), Some(1), "{session}");
    assert!(invitation.unwrap().contains(&format!("gdb -p {}", child.id())));
}

const POOL_C: &str = r#"
#include "bsan.h"
int main(void) {
    char pool[8] = {0};
    char *block = (char *)bsan_block_begin(pool, 4);
    bsan_borrow_end(bsan_borrow_shared(block, 4));
    bsan_borrow_end(bsan_borrow_unique(block, 4));
    bsan_print_tree(bsan_outer_pointer(block));
    bsan_blocks_end(bsan_block_end(block), 8);
    return *block + (block != pool);
}
"#;

#[test]
fn the_header_is_inert_unless_checked() {
    let project = Project::empty();
    std::fs::copy(project.tool("header"), project.path("bsan.h")).unwrap();
    project.write("pool.c", POOL_C);
    let strict = ["-Wall", "-Wextra", "-Wcast-qual", "-pedantic", "-Werror", "-I.", "pool.c"];
    let program = || project.command(project.path("a.out"));
    for (compiler, language) in [("gcc", "-std=c89"), ("g++", "-xc++")] {
        project.command(compiler).arg(language).args(strict).passes();
        program().passes();
    }
    project.bsan("cc --nop").args(strict).passes();
    program().passes();
    project.bsan("cc").args(strict).passes();
    program().reports("pool.c:10");
}

#[test]
fn the_crate_is_inert_unless_checked() {
    let annotations = Path::new(env!("CARGO_MANIFEST_DIR")).join("../annotations");
    let project = Project::package(&format!("[dependencies]\nbsan.path = {annotations:?}\n"));
    project.write(
        "src/main.rs",
        "fn main() {
            let mut pool = [5u8; 8];
            let block = bsan::block_begin(pool.as_mut_ptr(), 4);
            bsan::block_end(block);
            println!(\"{} {}\", unsafe { *block }, bsan::ENABLED);
        }",
    );
    assert_eq!(project.command(env!("CARGO")).arg("run").passes(), "5 false\n");
    project.bsan("run").fails_with(&[REPORT, "src/main.rs:3:", "src/main.rs:4:", "src/main.rs:5:"]);
}
