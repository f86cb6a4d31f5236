//! Reports from a real process: each test runs this program again, as the `child` test.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};

use bsan_report::violation::{Action, Event, Place, Problem, Violation};

// The wrapper would define it.
std::arch::global_asm!(
    ".pushsection .tbss.__bsan_thread, \"awT\", @nobits",
    ".balign 16",
    ".globl __bsan_thread",
    "__bsan_thread:",
    ".zero {size}",
    ".popsection",
    size = const size_of::<bsan_abi::Thread>(),
);

#[repr(C)]
struct SiteWithFile(bsan_abi::Site, [u8; 10]);

static SITE: SiteWithFile = SiteWithFile(
    bsan_abi::Site {
        file: size_of::<bsan_abi::Site>() as i32,
        directory: 0,
        name: 0,
        line: 7,
        column: 9,
        function: 0,
    },
    *b"a file.rs\0",
);

#[inline(never)]
fn fault(place: usize) {
    bsan_report::fail(&Violation {
        problem: Problem::Null,
        event: Event { action: Action::Read, place: Place(place) },
        address: 0,
        size: 1,
        allocation: None,
        pointer: None,
        ancestry: vec![],
        details: Default::default(),
    })
}

fn fault_on_a_small_signal_stack() {
    extern "C" fn handler(_: i32) {
        fault(0);
    }
    // SAFETY: the stack is leaked, and the handler has the signature that its flags call for.
    unsafe {
        let stack = vec![0u8; libc::getauxval(libc::AT_MINSIGSTKSZ) as usize + 4096].leak();
        let stack =
            libc::stack_t { ss_sp: stack.as_mut_ptr().cast(), ss_flags: 0, ss_size: stack.len() };
        assert_eq!(libc::sigaltstack(&stack, std::ptr::null_mut()), 0);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handler as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK;
        libc::sigaction(libc::SIGUSR1, &action, std::ptr::null_mut());
        libc::raise(libc::SIGUSR1);
    }
}

#[test]
#[ignore = "the other tests run it"]
fn child() {
    unsafe extern "C" {
        static environ: *const *const std::ffi::c_char;
    }
    let Ok(scenario) = std::env::var("SCENARIO") else { return };
    // SAFETY: this is the process's environment, which nothing is changing.
    unsafe { bsan_report::start(environ) };
    match scenario.as_str() {
        "site" => fault(&raw const SITE as usize),
        "unloaded site" => fault(0x1234_5678_9000),
        "signal" => fault_on_a_small_signal_stack(),
        "threads" => std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| fault(0));
            }
        }),
        _ => bsan_report::internal_error("out of nodes"),
    }
}

fn run(scenario: &str, variables: &[(&str, &str)]) -> (Output, String) {
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--ignored", "--exact", "child"])
        .env_clear()
        .env("SCENARIO", scenario)
        .envs(variables.iter().copied())
        .output()
        .unwrap();
    let stderr = String::from_utf8(output.stderr.clone()).unwrap();
    (output, stderr)
}

const TITLE: &str = "error: Undefined Behavior: read through a null pointer\n";

#[test]
fn a_report_has_the_site_and_the_users_frames() {
    let (output, stderr) = run("site", &[]);
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr.starts_with(TITLE), "{stderr}");
    assert!(stderr.contains("--> a file.rs:7:9"), "{stderr}");
    let frames =
        "of the test `report::child`:\n   0: report::fault at runtime-report/tests/report.rs:";
    assert!(stderr.contains(frames), "{stderr}");
}

#[test]
fn the_stack_stands_in_for_an_unloaded_site() {
    let (_, stderr) = run("unloaded site", &[]);
    assert!(stderr.contains("|     bsan_report::fail(&Violation {"), "{stderr}");
}

#[test]
fn a_signal_handler_can_report() {
    let (output, stderr) = run("signal", &[]);
    assert_eq!(output.status.code(), Some(1));
    assert!(stderr.contains("report::child at "), "{stderr}");
}

#[test]
fn one_thread_reports() {
    let (output, stderr) = run("threads", &[]);
    assert_eq!((output.status.code(), stderr.matches(TITLE).count()), (Some(1), 1));
}

#[test]
fn an_internal_error_is_no_report() {
    let (output, stderr) = run("internal", &[]);
    assert_eq!(output.status.code(), Some(70));
    assert!(stderr.starts_with("error: bsan cannot continue: out of nodes\n"), "{stderr}");
}

#[test]
fn options_choose_the_ending() {
    let status = |options| run("site", &[("BSAN_OPTIONS", options)]).0.status;
    assert_eq!(status("exitcode=9").code(), Some(9));
    assert_eq!(status("abort_on_error=1").signal(), Some(libc::SIGABRT));
    assert_eq!(status("exit_code=9").code(), Some(2));
}

#[test]
fn a_log_that_cannot_be_made_falls_back_on_stderr() {
    let directory = tempfile::tempdir().unwrap();
    let log_to = |name: &str| {
        let options = format!("log_path='{}'", directory.path().join(name).display());
        run("site", &[("BSAN_OPTIONS", &options)]).1
    };
    assert!(log_to("missing/log").contains(TITLE));
    assert_eq!(log_to("my log"), "");
    let log = directory.path().read_dir().unwrap().next().unwrap().unwrap();
    assert!(std::fs::read_to_string(log.path()).unwrap().starts_with(TITLE));
}

#[test]
fn colour_follows_the_conventions() {
    let is_colored = |variables| run("site", variables).1.contains('\x1b');
    assert!(is_colored(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_colored(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
    assert!(is_colored(&[("BSAN_OPTIONS", "color=always"), ("NO_COLOR", "1")]));
}
