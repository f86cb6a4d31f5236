//! One run shows everything: what becomes of the other tests after a violation or a crash.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Stdio;

use serde_json::Value;

use crate::project::{Expect, Project, REPORT, VIOLATE_RS, both, text};

/// With one thread the tests run in the order of their names. Each notes its runs in a file.
const SUITE_RS: &str = r#"
mod fault;
use std::{hint::black_box, io::Write, sync::Mutex, thread};

static SHARED: Mutex<()> = Mutex::new(());

fn ran(name: &str) {
    let file = std::fs::File::options().create(true).append(true).open("ran");
    writeln!(file.unwrap(), "{name}").unwrap();
}

#[test] fn a_passes() { ran("a") }
#[test] #[should_panic = "meant"] fn b_panics() { ran("b"); panic!("meant {}", black_box(1)) }
#[test] fn c_frees_twice_holding_locks() {
    let _held = (SHARED.lock(), std::io::stderr().lock());
    std::env::set_current_dir("/").unwrap();
    let block = Box::into_raw(Box::new(1));
    unsafe { drop(Box::from_raw(black_box(block))); drop(Box::from_raw(black_box(block))) }
}
#[test] fn d_needs_the_lock() { let _held = SHARED.lock().unwrap(); ran("d") }
#[test] #[should_panic] fn e_violates_before_its_panic() { fault::violate(); panic!() }
#[test] fn f_violates_on_a_thread() { _ = thread::spawn(fault::violate).join() }
#[test] fn g_fails() { println!("its own output"); assert_eq!(1, 2) }
#[test] fn h_aborts() { std::process::abort() }
#[test] fn i_exits() { std::process::exit(0) }
#[test] #[should_panic = "meant"] fn j_panics() { panic!("meant") }
#[test] #[ignore] fn k_is_ignored() { ran("k") }
#[test] fn l_overflows() { fn deep() { black_box(deep as fn())(); black_box(()) } deep() }

#[test] #[ignore] fn nested_abort() {
    let mut program = std::process::Command::new(std::env::current_exe().unwrap());
    assert_eq!(program.arg("h_aborts").output().unwrap().status.code(), None);
}

static STARTED: std::sync::Barrier = std::sync::Barrier::new(2);
/// Meets the other test if they share a process, which the file that it makes then shows.
fn meet() -> bool {
    let is_first = std::fs::metadata("met").is_err();
    if is_first && STARTED.wait().is_leader() { std::fs::write("met", "").unwrap() }
    if is_first { STARTED.wait(); }
    is_first
}
#[test] #[ignore] fn pair_bystander() { if meet() { loop { thread::park() } } }
#[test] #[ignore] fn pair_culprit() {
    if meet() || std::env::var("ONCE").is_err() { _ = thread::spawn(fault::violate).join() }
}
"#;

fn suite() -> (Project, PathBuf) {
    let project = Project::package("[lib]\ndoctest = false");
    project.write("src/fault.rs", VIOLATE_RS);
    project.write("src/lib.rs", SUITE_RS);
    let messages = project.bsan("test --no-run --message-format=json").passes();
    let program = messages.lines().find_map(|line| {
        Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into())
    });
    (project, program.unwrap())
}

/// The results in the last listing of a test program.
fn results(listing: &[u8]) -> Vec<String> {
    let listing = text(listing);
    let last = listing.rsplit("\nrunning ").next().unwrap();
    let lines = last.lines().filter_map(|line| line.strip_prefix("test ")?.split_once(" ... "));
    let mut results: Vec<_> = lines
        .map(|(name, result)| format!("{} {result}", name.split(' ').next().unwrap()))
        .collect();
    results.sort();
    results
}

const RESULTS: [&str; 12] = [
    "a_passes ok",
    "b_panics ok",
    "c_frees_twice_holding_locks FAILED",
    "d_needs_the_lock ok",
    "e_violates_before_its_panic FAILED",
    "f_violates_on_a_thread FAILED",
    "g_fails FAILED",
    "h_aborts FAILED",
    "i_exits FAILED",
    "j_panics ok",
    "k_is_ignored ignored",
    "l_overflows FAILED",
];

/// The scenarios share one build.
#[test]
fn a_test_program_survives_its_tests() {
    let (project, program) = suite();
    every_test_gets_its_result(&project);
    a_crash_hides_no_violation(&project);
    a_spawned_thread_is_traced_to_its_test(&project);
    halt_on_error_stops_it(&project);

    let mut alone = project.command(program);
    let output =
        alone.args(["--test-threads=1", "--skip=pair", "--skip=nested"]).reports("fault.rs:5:");
    assert_eq!(results(&output.stdout), RESULTS);
    assert_eq!(output.status.code(), Some(1));
}

fn every_test_gets_its_result(project: &Project) {
    let output = project.bsan("test -- --test-threads=1 --skip pair --skip nested").fails_with(&[
        "bsan: 2 violations\n  1. src/fault.rs:3:27: a mutable reference is made, in `demo::fault::violate`
       src/fault.rs:5:14: write through an invalidated mutable reference
       in the test `e_violates_before_its_panic` of `demo`
       in the test `f_violates_on_a_thread` of `demo`
  2. src/lib.rs:18:",
        "in the test `c_frees_twice_holding_locks` of `demo`\n",
    ]);
    assert_eq!(results(&output.stdout), RESULTS);
    assert_eq!((output.status.code(), both(&output).matches(REPORT).count()), (Some(1), 2));
    assert!(text(&output.stdout).contains("its own output"));
    assert_eq!(fs::read_to_string(project.path("ran")).unwrap(), "a\nb\nd\n");
    let mut passing = project.bsan("test -- a_passes b_panics");
    assert!(both(&passing.output().unwrap()).ends_with("\nbsan: no violations\n"));
}

fn a_crash_hides_no_violation(project: &Project) {
    let output = project.bsan("test -- --test-threads=1 h_aborts j_panics").fails_with(&[
        "after a crash in `h_aborts`",
        "bsan: no violations were reported, but the run failed",
    ]);
    assert_eq!(results(&output.stdout), ["h_aborts FAILED", "j_panics ok"]);
    let output = project.bsan("test l_overflows").fails_with(&["has overflowed its stack"]);
    assert_eq!(results(&output.stdout), ["l_overflows FAILED"]);
    assert!(project.bsan("test -- --ignored nested_abort").passes().contains("1 passed"));
}

fn a_spawned_thread_is_traced_to_its_test(project: &Project) {
    let pair = || {
        _ = fs::remove_file(project.path("met"));
        project.bsan("test -- --ignored --test-threads=2 pair")
    };
    let repeated = pair().fails_with(&["reference\n       in the test `pair_culprit` of `demo`\n"]);
    let once = pair().env("ONCE", "1").fails_with(&["during `pair_bystander` or `pair_culprit`"]);
    for output in [repeated, once] {
        assert_eq!(results(&output.stdout), ["pair_bystander ok", "pair_culprit FAILED"]);
    }
}

fn halt_on_error_stops_it(project: &Project) {
    let run = |options| {
        let mut test = project.bsan("test -- --test-threads=1 _violates_ j_panics");
        test.env("BSAN_OPTIONS", options).reports("fault.rs:5:")
    };
    assert!(!text(&run("halt_on_error=1").stdout).contains("j_panics"));
    let expected = [RESULTS[4], RESULTS[5], RESULTS[9]];
    assert_eq!(results(&run("halt_on_error=0").stdout), expected);
}

#[test]
fn a_test_keeps_its_output_and_a_crash_its_backtrace() {
    let project = Project::package("[lib]\ndoctest = false");
    let tests = r#"#[test] fn a_passes() { println!("all is well") }
        #[test] fn b_violates() { print!("seed {}", std::process::id() > 0); violate() }
        #[test] fn c_crashes() {
            unsafe extern "C" { fn closedir(folder: *mut u8) -> i32; }
            eprintln!("about to close");
            unsafe { closedir(std::ptr::without_provenance_mut(0xdead_0000_0000)) };
        }
        #[test] #[ignore] fn jumps() {
            unsafe { std::mem::transmute::<usize, fn()>(std::hint::black_box(0x12340))() };
        }
        #[test] #[ignore] fn overflows() { std::hint::black_box(overflows as fn())(); println!() }"#;
    project.write("src/lib.rs", &format!("{VIOLATE_RS}{tests}"));
    let crash = [
        "bsan: a test crashed with SIGSEGV",
        "inside `closedir`",
        "--> src/lib.rs:13:",
        "0: demo::c_crashes at",
    ];
    let violated = "---- b_violates stdout ----\nseed true";

    let all = both(&project.bsan("test -- --test-threads=1 --show-output").reports("lib.rs:5:"));
    let outputs = ["---- a_passes stdout ----\nall is well\n", violated, "about to close\n"];
    assert!(outputs.iter().chain(&crash).all(|part| all.contains(part)), "{all}");
    let first = project.bsan("test c_crashes").fails_with(&crash);
    assert!(text(&first.stdout).contains("---- c_crashes stdout ----\nabout to close\n"));
    project.bsan("test b_violates").env("BSAN_OPTIONS", "halt_on_error=1").fails_with(&[violated]);
    project
        .bsan("test -- --ignored jumps")
        .fails_with(&["at address 0x12340\n --> src/lib.rs:16:"]);
    let mut overflow = project.bsan("test -- --ignored overflows");
    overflow.env("BSAN_OPTIONS", "halt_on_error=1").fails_with(&["with SIGABRT", "signal: 6"]);
}

#[test]
fn a_program_carries_on_if_asked_but_not_into_corruption() {
    let project = Project::empty();
    project.write(
        "main.rs",
        &format!(
            "{VIOLATE_RS} fn main() {{
                (0..3).for_each(|_| violate());
                let freed = std::hint::black_box(Box::into_raw(Box::new(1u8)));
                fn free(byte: &mut u8) {{ drop(unsafe {{ Box::from_raw(byte) }}) }}
                free(unsafe {{ &mut *freed }});
                std::hint::black_box(unsafe {{ *freed }});
                if std::env::args().len() > 1 {{ unsafe {{ *freed = 2 }} }}
                print!(\"end\");
            }}"
        ),
    );
    project.command(project.tool("rustc")).args(["main.rs", "--edition=2024"]).passes();
    let run = |options: &str, args: &[&str]| {
        let mut main = project.command(project.path("main"));
        let output = main.env("BSAN_OPTIONS", options).args(args).reports("main.rs:5:");
        assert!(options.is_empty() || both(&output).contains("use after free: read"));
        (output.status.code(), both(&output).matches(REPORT).count(), text(&output.stdout))
    };
    assert_eq!(run("", &[]), (Some(1), 1, "".into()));
    assert_eq!(run("halt_on_error=0:exitcode=7", &[]), (Some(7), 3, "end".into()));
    assert_eq!(run("halt_on_error=0", &["write"]), (Some(1), 4, "".into()));
}

/// Follows nine lines. Its violation is at 17:18.
const FAULTY_DOCTEST: &str = "mod inner {
    /// ```
    /// let mut value = 0;
    /// # let first = &raw mut *std::hint::black_box(&mut value);
    /// unsafe { *first = 2 };
    ///
    /// value = 1;
    /// unsafe { *first = 2 };
    /// ```
    fn g() {}
}
";

/// A workspace in which each kind of target reaches one bug, and two doctests have their own.
fn workspace() -> Project {
    let project = Project::package(
        "[workspace]\nmembers = ['old']\n[[example]]\nname = 'shown'\ntest = true\n\
         [[test]]\nname = 'plain'\nharness = false",
    );
    let doctest = "/// ```\n/// assert!(cfg!(bsan));\n/// ```\n///\n\
                   /// ```should_panic\n/// demo::violate();\n/// panic!();\n/// ```\npub fn f() {}\n";
    let doctest = &format!("{doctest}{FAULTY_DOCTEST}");
    project.write("src/fault.rs", VIOLATE_RS);
    project.write("src/lib.rs", &format!("{doctest} mod fault; pub use fault::violate;"));
    project.write("tests/plain.rs", "fn main() { demo::violate() }");
    project.write("examples/shown.rs", "fn main() {} #[test] fn example() { demo::violate() }");
    // Before 2024, each doctest is a program of its own.
    project.write(
        "old/Cargo.toml",
        "[package]\nname = 'old'\nedition = '2021'\n[lib]\ntest = false\n[dependencies]\ndemo.path = '..'",
    );
    project.write("old/src/lib.rs", doctest);
    project
}

#[test]
fn every_kind_of_test_in_a_workspace_is_checked_in_one_run() {
    let output = workspace().bsan("test --workspace").fails_with(&[
        "bsan: 3 violations\n  1. src/fault.rs:3:",
        "       old/src/lib.rs:17:18: ",
        "       src/lib.rs:17:18: ",
        "--> old/src/lib.rs:13:33\n",
        "--> src/lib.rs:13:33\n",
        "main at src/lib.rs:17:18\n\n",
        " at old/src/lib.rs:17:18\n",
        "in the program `plain`\n",
        "in the test `example` of `shown`\n",
        "in the doctest `src/lib.rs - f (line 5)`\n",
        "in the doctest `old/src/lib.rs - (line 5)`\n",
    ]);
    assert_eq!(both(&output).matches(REPORT).count(), 3);
    let listings = text(&output.stdout);
    assert_eq!(listings.matches("f (line 1) ... ok").count(), 2, "{listings}");
    let has_failed = |line: &&str| line.contains("f (line 5)") && line.ends_with("... FAILED");
    assert_eq!(listings.lines().filter(has_failed).count(), 2, "{listings}");
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextest_spreads_an_archive_over_machines() {
    let (project, _) = suite();
    let chosen = "a_passes _violates_ c_frees";
    let output = project.bsan(&format!("nextest run {chosen}")).fails_with(&[
        "4 tests run: 1 passed, 3 failed",
        "bsan: 2 violations",
        "in the test `f_violates_on_a_thread` of `demo`",
    ]);
    assert_eq!(both(&output).matches(REPORT).count(), 2);

    project.write("bsan.toml", "[[suppress]]\nfile = 'src/fault.rs'\nreason = 'Known'");
    project.bsan("nextest archive --archive-file tests.tar.zst").passes();
    project.bsan("clean").passes();
    fs::remove_file(project.path("bsan.toml")).unwrap();
    let parts = [1, 2].map(|part| {
        let args = format!("nextest run --archive-file tests.tar.zst --partition count:{part}/2");
        let mut nextest = project.bsan(&format!("{args} {chosen}"));
        nextest.env("BSAN_CACHE", "no cache").output().unwrap()
    });
    assert!(!project.path("no cache").exists());
    assert_eq!(parts.each_ref().map(|part| part.status.code()), [Some(0), Some(1)]);
    assert!(both(&parts[0]).contains("1 violation suppressed by file `src/fault.rs`"));
    assert!(both(&parts[1]).contains("in the test `c_frees_twice_holding_locks`"));
}

#[test]
fn an_interrupted_run_tells_what_it_has_found() {
    let project = Project::package("[lib]\ndoctest = false");
    let tests = r#"#[test] fn a() { violate() }
        #[test] fn b() { std::fs::write("began", "").unwrap(); loop { std::thread::park() } }"#;
    project.write("src/lib.rs", &format!("{VIOLATE_RS}{tests}"));
    for signal in [libc::SIGINT, libc::SIGHUP, libc::SIGQUIT, libc::SIGTERM] {
        _ = fs::remove_file(project.path("began"));
        interrupt(&project, signal);
    }
}

fn interrupt(project: &Project, signal: i32) {
    let mut test = project.bsan("test --report-json found -- --test-threads=1");
    // A shell's background job ignores the signal, and the run would inherit that.
    // SAFETY: both functions may be called between `fork` and `exec`.
    unsafe {
        test.pre_exec(move || {
            libc::signal(signal, libc::SIG_DFL);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            Ok(())
        })
    };
    let mut run =
        test.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while !project.path("began").exists() && run.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    // SAFETY: the group is the one that was started above.
    unsafe { libc::killpg(run.id() as i32, signal) };
    let output = run.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1), "signal {signal}");
    assert_eq!(fs::read_to_string(project.path("found")).unwrap().lines().count(), 1);
    assert!(both(&output).contains(REPORT) && both(&output).contains("`a` of `demo`\n"));
}
