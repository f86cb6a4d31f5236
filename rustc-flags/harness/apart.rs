//! Runs each test in a process of its own, and lets libtest list the results.

use std::ffi::{c_char, c_int, c_uint};
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::RwLock;
use std::{env, panic};

use crate::captured::Outputs;
use crate::{
    __bsan_tests_violated, ALONE_VARIABLE, DynTestFn, ERROR_EXIT_CODE, PASSED_EXIT_CODE,
    ShouldPanic, TestDescAndFn, VIOLATION_EXIT_CODE, test_main,
};

/// Why the first process stopped, and how its tests stood.
const VIOLATION: u8 = b'V';
const PASSED: u8 = b'p';
const GUILTY: u8 = b'g';
const SUSPECT: u8 = b's';
const CHIEF_SUSPECT: u8 = b'c';

const REPORT: &str = "error: Undefined Behavior:";

#[derive(PartialEq)]
enum Verdict {
    Passed,
    Failed,
    Violation,
    Crash,
}

struct Run {
    verdict: Verdict,
    output: String,
}

pub fn run(tests: &[&TestDescAndFn], args: &[String]) {
    keep_exit_statuses();
    list(tests, args, tests.iter().map(|_| None).collect());
}

/// Takes over from a process that has stopped.
pub fn resume(tests: &[&TestDescAndFn], args: &[String], states: &[u8], mut saved: Outputs) {
    keep_exit_statuses();
    let (&cause, states) = states.split_first().expect("the states begin with the cause");
    assert_eq!(states.len(), tests.len(), "the test program was replaced while it ran");
    let (event, verdict): (_, fn() -> Verdict) = match cause {
        VIOLATION => ("a violation", || Verdict::Violation),
        _ => ("a crash", || Verdict::Crash),
    };
    let numbers = |wanted| (0..states.len()).filter(move |&number| states[number] == wanted);
    let place = numbers(GUILTY).next().map(|it| format!(" in `{}`", tests[it].desc.name));
    let repeats = numbers(PASSED)
        .next()
        .map(|_| ". Tests that have passed are listed again, but not run again");
    eprintln!(
        "\nbsan: starting the test program again after {event}{}{}",
        place.unwrap_or_default(),
        repeats.unwrap_or_default()
    );

    let mut output_of = |number| saved.remove(&number).unwrap_or_default();
    let known = |(number, state): (usize, &u8)| match *state {
        PASSED => Some(Run { verdict: Verdict::Passed, output: output_of(number) }),
        GUILTY => Some(Run { verdict: verdict(), output: output_of(number) }),
        _ => None,
    };
    let mut runs: Vec<Option<Run>> = states.iter().enumerate().map(known).collect();
    for number in numbers(SUSPECT).chain(numbers(CHIEF_SUSPECT)) {
        runs[number] = Some(run_alone(number, args));
    }
    if !runs.iter().flatten().any(|run| run.verdict == verdict()) {
        // It did not happen again, which clears nobody.
        let likeliest = if states.contains(&CHIEF_SUSPECT) { CHIEF_SUSPECT } else { SUSPECT };
        for number in numbers(likeliest) {
            let output = output_of(number) + "bsan: this did not happen when the test ran alone\n";
            runs[number] = Some(Run { verdict: verdict(), output });
        }
    }
    if cause == VIOLATION {
        __bsan_tests_violated();
    }
    list(tests, args, runs);
    // No test was to blame.
    std::process::exit(ERROR_EXIT_CODE);
}

/// The kernel discards them while `SIGCHLD` is ignored, as a constructor may have asked.
fn keep_exit_statuses() {
    unsafe extern "C" {
        fn signal(signal: c_int, action: usize) -> usize;
    }
    const SIGCHLD: c_int = 17;
    const SIG_DFL: usize = 0;
    // SAFETY: the default action is valid for this signal.
    unsafe { signal(SIGCHLD, SIG_DFL) };
}

fn list(tests: &[&TestDescAndFn], args: &[String], known: Vec<Option<Run>>) {
    let tests = tests.iter().zip(known).enumerate().map(|(number, (test, known))| {
        let (args, should_panic) = (args.to_vec(), test.desc.should_panic);
        let run = move || tell(known.unwrap_or_else(|| run_in_turn(number, &args)), should_panic);
        TestDescAndFn { desc: test.desc.clone(), testfn: DynTestFn(Box::new(run)) }
    });
    test_main(args, tests.collect(), None);
}

/// Tests may take turns at a file or a port by way of a static lock, which processes do not share.
/// So one that merely fails is given another chance, with no other running.
fn run_in_turn(number: usize, args: &[String]) -> Run {
    static OTHERS: RwLock<()> = RwLock::new(());
    let beside_others = OTHERS.read();
    let run = run_alone(number, args);
    drop(beside_others);
    if run.verdict != Verdict::Failed {
        return run;
    }
    let _without_others = OTHERS.write();
    run_alone(number, args)
}

fn run_alone(number: usize, args: &[String]) -> Run {
    try_run_alone(number, args).unwrap_or_else(|error| {
        let output = format!("bsan: cannot run the test in a process of its own: {error}\n");
        Run { verdict: Verdict::Failed, output }
    })
}

fn try_run_alone(number: usize, args: &[String]) -> io::Result<Run> {
    // A pipe would stay open for as long as any process that the test has left behind.
    let mut file = file_in_memory()?;
    let mut command = Command::new(env::current_exe()?);
    command.arg0(&args[0]).args(&args[1..]).env(ALONE_VARIABLE, number.to_string());
    let status = command.stdout(file.try_clone()?).stderr(file.try_clone()?).status()?;
    let mut output = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut output)?;
    let mut output = String::from_utf8_lossy(&output).into_owned();
    let verdict = match status.code() {
        Some(PASSED_EXIT_CODE) => Verdict::Passed,
        Some(ERROR_EXIT_CODE) => Verdict::Failed,
        Some(VIOLATION_EXIT_CODE) => Verdict::Violation,
        _ => {
            output += &format!("bsan: the test's process ended with {status}\n");
            Verdict::Crash
        }
    };
    Ok(Run { verdict, output })
}

fn file_in_memory() -> io::Result<File> {
    unsafe extern "C" {
        fn memfd_create(name: *const c_char, flags: c_uint) -> c_int;
    }
    const MFD_CLOEXEC: c_uint = 1;
    // SAFETY: the name is a C string, and nothing else owns a new descriptor.
    unsafe {
        match memfd_create(c"test output".as_ptr(), MFD_CLOEXEC) {
            ..0 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

/// Prints what the test printed, and ends as libtest must see it end.
fn tell(Run { verdict, mut output }: Run, should_panic: ShouldPanic) -> Result<(), String> {
    if verdict != Verdict::Passed && !output.is_empty() && !output.ends_with('\n') {
        output.push('\n');
    }
    if verdict == Verdict::Violation {
        __bsan_tests_violated();
        // Reports belong on standard error, which only `eprint!` has had taken from it.
        let report = output.split_off(output.find(REPORT).unwrap_or(output.len()));
        _ = io::stderr().write_all(report.as_bytes());
        output += "bsan: this test has undefined behaviour\n";
    } else if verdict == Verdict::Crash {
        output += "bsan: this test crashed\n";
    }
    print!("{output}");
    match (verdict == Verdict::Passed, should_panic) {
        (true, ShouldPanic::No) | (false, ShouldPanic::Yes | ShouldPanic::YesWithMessage(_)) => {
            Ok(())
        }
        (true, ShouldPanic::Yes) => panic::resume_unwind(Box::new(())),
        (true, ShouldPanic::YesWithMessage(message)) => panic::resume_unwind(Box::new(message)),
        (false, ShouldPanic::No) => Err(String::new()),
    }
}
