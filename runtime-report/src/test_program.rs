//! Follows the tests of a libtest program, and starts the program again when one cannot go on.
//!
//! A thread that was about to make a memory error can neither continue nor unwind, and it may hold
//! any lock. So the process replaces itself, and tells the new one how each test stood. The other
//! side of these calls, and of the letters, is `rustc-flags/harness/lib.rs`.

use std::cell::Cell;
use std::ffi::{CString, OsString, c_char};
use std::os::unix::ffi::OsStringExt;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};

use bsan_abi::checks::Switch;

use crate::inheritance::Inheritance;
use crate::{options, output, switches, test_output};

const STATES_VARIABLE: &str = "BSAN_TEST_STATES";
/// Holds the descriptor that [`test_output::save`] returned, after zeros.
const OUTPUT_ENTRY: &[u8] = b"BSAN_TEST_OUTPUT=0000000000\0";

/// How a test stands.
const NOT_PASSED: u8 = b'.';
const RUNNING: u8 = b'r';
const PASSED: u8 = b'p';
const GUILTY: u8 = b'g';
/// It was running when a thread that several tests may be using stopped the program.
const SUSPECT: u8 = b's';
/// It started that thread.
const CHIEF_SUSPECT: u8 = b'c';

/// How the harness runs the tests.
const TOGETHER: u8 = 1;
pub const ALONE: u8 = 2;
/// Tells the harness that the test which ran alone had a violation, whatever `exitcode` is.
const ALONE_EXIT_CODE: i32 = 51;

#[derive(Clone, Copy)]
#[repr(u8)]
pub enum Reason {
    Violation = b'V',
    Crash = b'C',
}

/// All is prepared ahead, because a crash may leave the allocator locked.
struct Program {
    process: u32,
    mode: u8,
    names: Vec<String>,
    /// An entry of the environment: the variable, the reason, a letter for each test, and a NUL.
    entry: Box<[AtomicU8]>,
    output_entry: Box<[AtomicU8]>,
    read_output: test_output::Reader,
    path: CString,
    inheritance: Inheritance,
    arguments: Vec<usize>,
    environment: Vec<usize>,
}

static PROGRAM: OnceLock<Program> = OnceLock::new();
static IS_OVER: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The test that this thread runs, or that started it, and whether it is the test's own.
    static TEST: Cell<Option<(usize, bool)>> = const { Cell::new(None) };
}

impl Program {
    fn states(&self) -> &[AtomicU8] {
        &self.entry[STATES_VARIABLE.len() + 2..self.entry.len() - 1]
    }

    /// A forked child is a program of its own.
    fn is_in(&self, mode: u8) -> bool {
        self.mode == mode && self.process == std::process::id() && !IS_OVER.load(SeqCst)
    }

    /// Marks the calling thread's test. If that is in doubt, marks all that it might be.
    fn accuse(&self) -> Option<usize> {
        let states = self.states();
        let test = TEST.get();
        let is_doubtful = |(test, is_own): (usize, bool)| {
            let mut others = states.iter().enumerate().filter(|(other, _)| *other != test);
            !is_own && others.any(|(_, state)| state.load(SeqCst) == RUNNING)
        };
        if let Some((test, _)) = test.filter(|test| !is_doubtful(*test)) {
            states[test].store(GUILTY, SeqCst);
            return Some(test);
        }
        for state in states {
            _ = state.compare_exchange(RUNNING, SUSPECT, SeqCst, SeqCst);
        }
        if let Some((test, _)) = test {
            states[test].store(CHIEF_SUSPECT, SeqCst);
        }
        None
    }
}

#[derive(Default)]
pub struct Blame {
    pub test: Option<String>,
    /// If the test is not known, those that it might be.
    pub running: Vec<String>,
}

pub fn blame() -> Blame {
    let Some(program) = PROGRAM.get() else {
        // A program that a test has started.
        return Blame { test: std::env::var("NEXTEST_TEST_NAME").ok(), running: vec![] };
    };
    let test =
        if program.names.len() == 1 && program.mode == ALONE { Some(0) } else { program.accuse() };
    let tests = program.names.iter().zip(program.states());
    let suspects = tests.filter(|(_, state)| matches!(state.load(SeqCst), SUSPECT | CHIEF_SUSPECT));
    Blame {
        test: test.map(|test| program.names[test].clone()),
        running: suspects.map(|(name, _)| name.clone()).collect(),
    }
}

/// The number of the test that the calling thread runs, or that started it.
pub fn current() -> Option<usize> {
    let is_only = || PROGRAM.get().is_some_and(|it| it.names.len() == 1 && it.mode == ALONE);
    TEST.get().map(|(test, _)| test).or_else(|| is_only().then_some(0))
}

pub fn name(test: usize) -> Option<String> {
    PROGRAM.get()?.names.get(test).cloned()
}

pub fn is_running(test: usize) -> bool {
    let state = PROGRAM.get().and_then(|program| program.states().get(test));
    state.is_some_and(|state| state.load(SeqCst) == RUNNING)
}

/// The code with which a process that has had a violation exits.
pub fn exit_code() -> i32 {
    match PROGRAM.get() {
        Some(program) if program.is_in(ALONE) => ALONE_EXIT_CODE,
        _ => options::get().exitcode.into(),
    }
}

/// Returns if this is no test program, or is not to start again. Allocates nothing.
pub fn restart(reason: Reason) {
    let Some(program) = PROGRAM.get().filter(|it| it.is_in(TOGETHER) && may_restart()) else {
        return;
    };
    if let Reason::Crash = reason {
        program.accuse();
    }
    program.entry[STATES_VARIABLE.len() + 1].store(reason as u8, SeqCst);
    // Leaks are looked for at exit, so the last process must run these tests too.
    if switches::is_on(Switch::Leaks) {
        for state in program.states() {
            _ = state.compare_exchange(PASSED, NOT_PASSED, SeqCst, SeqCst);
        }
    }
    program.inheritance.restore();
    let states = program.states().iter().map(|state| state.load(SeqCst)).enumerate();
    let listed = states.filter(|(_, state)| ![NOT_PASSED, RUNNING].contains(state));
    let mut descriptor =
        test_output::save(program.read_output, listed.map(|(test, _)| test)).unwrap_or(0);
    for digit in program.output_entry.iter().rev().skip(1).take(10) {
        digit.store(b'0' + (descriptor % 10) as u8, SeqCst);
        descriptor /= 10;
    }
    let (arguments, environment) = (program.arguments.as_ptr(), program.environment.as_ptr());
    // SAFETY: the strings and the arrays end with null, and last as long as the process.
    unsafe { libc::execve(program.path.as_ptr(), arguments.cast(), environment.cast()) };
    output::to_stderr("error: bsan cannot start the program again: its other tests were not run\n");
}

/// Prints what the test that has had a violation printed, before the process ends.
pub fn print_output() {
    let Some(program) = PROGRAM.get().filter(|program| program.is_in(TOGETHER)) else { return };
    for (test, state) in program.states().iter().enumerate() {
        if matches!(state.load(SeqCst), GUILTY | CHIEF_SUSPECT) {
            test_output::print(program.read_output, test, &program.names[test]);
        }
    }
}

/// Whether this is the process that runs the tests, and no child of a test's.
pub fn is_own_process() -> bool {
    PROGRAM.get().is_some_and(|program| program.process == std::process::id())
}

fn may_restart() -> bool {
    options::get().halt_on_error.is_none() && !options::get().abort_on_error
}

fn c_string(text: impl Into<OsString>) -> CString {
    CString::new(text.into().into_vec()).unwrap_or_default()
}

/// An array of C strings that is never freed.
fn c_array(strings: impl Iterator<Item = CString>) -> Vec<usize> {
    strings.map(|string| string.into_raw().expose_provenance()).chain([0]).collect()
}

/// # Safety
/// Each of the lists is that many C strings, one after another.
pub unsafe fn begin(
    mode: u8,
    names: *const c_char,
    name_count: usize,
    arguments: *const c_char,
    argument_count: usize,
    read_output: test_output::Reader,
) {
    let list = |mut next: *const c_char, count| {
        (0..count).map(move |_| {
            // SAFETY: the caller's promise.
            let string = unsafe { std::ffi::CStr::from_ptr(next) };
            next = next.wrapping_add(string.count_bytes() + 1);
            string.to_owned()
        })
    };
    let entry = format!("{STATES_VARIABLE}=?").into_bytes().into_iter();
    let entry = entry.chain(std::iter::repeat_n(NOT_PASSED, name_count)).chain([0]);
    let entry: Box<[AtomicU8]> = entry.map(AtomicU8::new).collect();
    let variables = std::env::vars_os().map(|(mut name, value)| {
        name.extend(["=".into(), value]);
        c_string(name)
    });
    let mut environment = c_array(variables);
    let output_entry: Box<[_]> = OUTPUT_ENTRY.iter().copied().map(AtomicU8::new).collect();
    environment.splice(..0, [&entry, &output_entry].map(|it| it.as_ptr().expose_provenance()));
    _ = PROGRAM.set(Program {
        process: std::process::id(),
        mode,
        names: list(names, name_count).map(|name| name.to_string_lossy().into()).collect(),
        entry,
        output_entry,
        read_output,
        path: c_string(std::env::current_exe().unwrap_or_default()),
        inheritance: Inheritance::of_this_process(),
        arguments: c_array(list(arguments, argument_count)),
        environment,
    });
}

/// Whether `halt_on_error=0` asks for each test to run to its end, which it can do only alone.
#[unsafe(no_mangle)]
extern "C" fn __bsan_tests_carry_on() -> bool {
    options::get().halt_on_error == Some(false)
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_test_enter(test: usize, is_own_thread: bool) {
    if let Some(state) = PROGRAM.get().and_then(|program| program.states().get(test)) {
        TEST.set(Some((test, is_own_thread)));
        if is_own_thread {
            state.store(RUNNING, SeqCst);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_test_leave(test: usize, has_passed: bool) {
    if let Some(state) = PROGRAM.get().and_then(|program| program.states().get(test)) {
        let outcome = if has_passed { PASSED } else { NOT_PASSED };
        _ = state.compare_exchange(RUNNING, outcome, SeqCst, SeqCst);
    }
}

/// The results have been printed, so there is nothing left to start again for.
#[unsafe(no_mangle)]
extern "C" fn __bsan_tests_end() {
    IS_OVER.store(true, SeqCst);
}

/// An earlier or another process of this program has had a violation.
#[unsafe(no_mangle)]
extern "C" fn __bsan_tests_violated() {
    fail_at_exit();
}

/// The id of the process that must not exit with success. A forked child has a clean slate.
static FAILING_PROCESS: AtomicU32 = AtomicU32::new(0);

static IS_EXIT_WATCHED: AtomicBool = AtomicBool::new(false);

/// For one who has added an exit handler that ends in [`exit_if_failing`].
pub fn note_exit_watched() {
    IS_EXIT_WATCHED.store(true, SeqCst);
}

/// Handlers run in reverse order, so those that the program adds later all come before this one.
pub fn watch_exit() {
    note_exit_watched();
    // SAFETY: the handler takes no arguments and stays loaded until the process ends.
    unsafe { libc::atexit(exit_if_failing) };
}

pub extern "C" fn exit_if_failing() {
    if FAILING_PROCESS.load(SeqCst) == std::process::id() {
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        output::exit(exit_code());
    }
}

/// For one who goes on to call [`exit_if_failing`].
pub fn note_failing() {
    FAILING_PROCESS.store(std::process::id(), SeqCst);
}

pub fn fail_at_exit() {
    note_failing();
    if !IS_EXIT_WATCHED.load(SeqCst) {
        watch_exit();
    }
}
