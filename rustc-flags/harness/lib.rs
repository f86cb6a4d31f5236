//! Stands in for the crate `test` in checked test programs, and differs in its `main`.
//!
//! Tests first run *together*, exactly as libtest runs them, while the runtime is told which are
//! running. After a violation or a crash the runtime starts the program again, and those that have
//! not passed run *apart*, each in a process of its own. The runtime's side is
//! `runtime-report/src/test_program.rs`.

#![feature(internal_output_capture, test, thread_spawn_hook)]

extern crate test as libtest;

mod apart;
mod captured;

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_char;
use std::panic::{self, AssertUnwindSafe};
use std::{env, process, thread};

pub use libtest::*;

const STATES_VARIABLE: &str = "BSAN_TEST_STATES";
const OUTPUT_VARIABLE: &str = "BSAN_TEST_OUTPUT";
/// Holds the number of the one test that a process is to run.
const ALONE_VARIABLE: &str = "BSAN_TEST_ALONE";

/// Not 0, which a test could reach by calling `exit`.
const PASSED_EXIT_CODE: i32 = 50;
const VIOLATION_EXIT_CODE: i32 = 51;

#[repr(u8)]
enum Mode {
    /// The caller runs each test in a process of its own already.
    Watched = 0,
    Together = 1,
    Alone = 2,
}

unsafe extern "C" {
    fn __bsan_tests_begin(
        mode: Mode,
        names: *const c_char,
        name_count: usize,
        arguments: *const c_char,
        argument_count: usize,
        read_output: extern "C" fn(usize, &mut usize) -> *const u8,
    );
    safe fn __bsan_tests_carry_on() -> bool;
    safe fn __bsan_test_enter(test: usize, is_own_thread: bool);
    safe fn __bsan_test_leave(test: usize, has_passed: bool);
    safe fn __bsan_tests_end();
    safe fn __bsan_tests_violated();
}

thread_local! {
    /// The test that this thread runs, or that started it.
    static TEST: Cell<Option<usize>> = const { Cell::new(None) };
}

/// What `rustc --test` calls from `main`.
pub fn test_main_static(tests: &[&TestDescAndFn]) {
    let args: Vec<String> = env::args().collect();
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    if let Some(number) = take_variable(ALONE_VARIABLE) {
        run_alone(tests[number.parse::<usize>().expect("a test's number")], &args);
    } else if let Some(states) = take_variable(STATES_VARIABLE) {
        apart::resume(
            tests,
            &args,
            states.as_bytes(),
            captured::saved(take_variable(OUTPUT_VARIABLE)),
        );
    } else if has("--list") || has("--bench") {
        libtest::test_main_static(tests);
    } else if has("--exact") && env::var_os("NEXTEST_TEST_NAME").is_some() {
        run_together(tests, &args, Mode::Watched);
    } else if __bsan_tests_carry_on() {
        apart::run(tests, &args);
    } else {
        run_together(tests, &args, Mode::Together);
    }
}

/// A test may start this program again, which must then begin afresh.
fn take_variable(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    // SAFETY: no test has started, so no other thread is using the environment.
    unsafe { env::remove_var(name) };
    Some(value)
}

fn begin(mode: Mode, tests: &[&TestDescAndFn], args: &[String]) {
    let names: String = tests.iter().flat_map(|test| [test.desc.name.as_slice(), "\0"]).collect();
    let joined = args.join("\0") + "\0";
    let (names, joined) = (names.as_ptr().cast(), joined.as_ptr().cast());
    // SAFETY: each list has that many C strings, and lasts for the call.
    unsafe { __bsan_tests_begin(mode, names, tests.len(), joined, args.len(), captured::read) };
}

fn run_together(tests: &[&TestDescAndFn], args: &[String], mode: Mode) {
    captured::prepare(tests.len());
    begin(mode, tests, args);
    thread::add_spawn_hook(|_| {
        let test = TEST.get();
        move || {
            TEST.set(test);
            test.inspect(|&test| __bsan_test_enter(test, false));
        }
    });
    let watched = tests.iter().enumerate().map(|(number, test)| {
        let (body, should_panic) = (Body::of(test), test.desc.should_panic);
        let run = move || {
            TEST.set(Some(number));
            captured::keep(number);
            __bsan_test_enter(number, true);
            let outcome = body.run();
            __bsan_test_leave(number, has_passed(should_panic, &outcome));
            outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
        };
        TestDescAndFn { desc: test.desc.clone(), testfn: DynTestFn(Box::new(run)) }
    });
    test_main_with_exit_callback(args, watched.collect(), None, || __bsan_tests_end());
}

fn run_alone(test: &TestDescAndFn, args: &[String]) -> ! {
    begin(Mode::Alone, &[test], args);
    let body = Body::of(test);
    let thread = thread::Builder::new().name(test.desc.name.to_string());
    let outcome = thread.spawn(move || body.run()).expect("a thread for the test").join();
    if outcome.is_ok_and(|outcome| has_passed(test.desc.should_panic, &outcome)) {
        process::exit(PASSED_EXIT_CODE);
    }
    process::exit(ERROR_EXIT_CODE)
}

#[derive(Clone, Copy)]
enum Body {
    Test(fn() -> Result<(), String>),
    Bench(fn(&mut Bencher) -> Result<(), String>),
}

type Outcome = Result<Result<(), String>, Box<dyn Any + Send>>;

impl Body {
    fn of(test: &TestDescAndFn) -> Body {
        match test.testfn {
            StaticTestFn(test) => Body::Test(test),
            StaticBenchFn(bench) => Body::Bench(bench),
            _ => panic!("rustc makes only static tests"),
        }
    }

    fn run(self) -> Outcome {
        panic::catch_unwind(AssertUnwindSafe(|| __rust_begin_short_backtrace(self)))
    }
}

/// A panic's backtrace ends at a frame of this name.
#[inline(never)]
fn __rust_begin_short_backtrace(body: Body) -> Result<(), String> {
    black_box(match body {
        Body::Test(test) => test(),
        Body::Bench(bench) => bench::run_once(bench),
    })
}

fn has_passed(should_panic: ShouldPanic, outcome: &Outcome) -> bool {
    match (should_panic, outcome) {
        (ShouldPanic::No, Ok(Ok(()))) | (ShouldPanic::Yes, Err(_)) => true,
        (ShouldPanic::YesWithMessage(expected), Err(payload)) => {
            let message = payload.downcast_ref::<String>().map(String::as_str);
            message.or(payload.downcast_ref().copied()).is_some_and(|it| it.contains(expected))
        }
        _ => false,
    }
}
