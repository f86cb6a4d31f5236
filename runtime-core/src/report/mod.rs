//! Turns a [`Violation`] into a report, and ends the process.
//!
//! `wording` says what happened, knowing nothing of files or terminals. `loaded` and `symbols`
//! resolve addresses, `backtrace` picks the frames that matter, and `render` lays it all out.

mod backtrace;
pub(crate) mod digging;
mod drawing;
mod loaded;
mod location;
pub(crate) mod output;
mod render;
mod source;
mod stack;
mod symbols;
#[cfg(test)]
mod tests;
mod wording;

use std::sync::atomic::{AtomicU64, Ordering};

use self::backtrace::Backtrace;
use self::loaded::Objects;
use crate::options;
use crate::violation::{Place, Violation};

/// `EX_SOFTWARE`, so that scripts can tell a fault in bsan from one in the program.
const INTERNAL_ERROR_EXIT_CODE: i32 = 70;

/// The ids of the process and the thread that is reporting, or zero.
static REPORTER: AtomicU64 = AtomicU64::new(0);

/// Reports undefined behaviour on the calling thread and ends the process. If several threads call
/// this, one reports and the others wait for the end.
///
/// The work is done on a stack of its own, so the caller needs little.
#[cold]
#[inline(never)]
pub fn fail(violation: &Violation) -> ! {
    become_reporter();
    // SAFETY: the handler takes no arguments and stays loaded until the process ends.
    unsafe { libc::atexit(hold_exit) };
    stack::run_on_large_stack(&mut || {
        let options = options::get();
        let objects = Objects::list();
        let frames = symbols::resolve(&objects, &stack::call_addresses());
        let backtrace = Backtrace::new(frames, thread_name());
        let mut log = output::Destination::open(&options.log_path);
        let style = render::Style {
            colored: log.wants_color(options.color),
            backtrace: options.backtrace,
            current_directory: std::env::current_dir().unwrap_or_default(),
        };
        log.write(&render::report(violation, &|place| objects.site(place), &backtrace, &style));
        digging::after_report();
        if options.abort_on_error {
            output::abort();
        }
        output::exit(options.exitcode.into())
    })
}

/// Ends the process because bsan itself cannot go on. Allocates nothing.
#[cold]
#[inline(never)]
pub fn internal_error(message: &str) -> ! {
    become_reporter();
    output::to_stderr("error: bsan cannot continue: ");
    output::to_stderr(message);
    output::to_stderr(
        "\nnote: this is a fault or a limit of bsan itself; the rest of the run was not checked\n",
    );
    if options::get().abort_on_error {
        output::abort();
    }
    output::exit(INTERNAL_ERROR_EXIT_CODE)
}

/// Whether a place is known to be in a Rust source file.
pub(crate) fn is_in_rust(place: Place) -> bool {
    let location = Objects::list().site(place);
    location.is_some_and(|location| location.path.extension().is_some_and(|kind| kind == "rs"))
}

/// Whether an address on the calling thread's stack may belong to a running function that is neither
/// Rust's nor the runtime's.
pub(crate) fn may_be_foreign_frame(address: usize) -> bool {
    let Some(code) = stack::frame_holding(address) else { return false };
    !symbols::mangled_name(&Objects::list(), code).is_some_and(|name| {
        name.starts_with("__bsan_") || rustc_demangle::try_demangle(&name).is_ok() && !is_cpp(&name)
    })
}

/// Rust's older mangling is C++'s for a name without parameters, followed by a hash.
fn is_cpp(name: &str) -> bool {
    name.starts_with("_ZN") && !name.contains("17h")
}

fn this_thread() -> u64 {
    // SAFETY: `gettid` has no preconditions.
    u64::from(std::process::id()) << 32 | unsafe { libc::gettid() } as u64
}

/// A reporter inherited through `fork` does not count, since it will never end this process.
fn is_another_thread(reporter: u64) -> bool {
    reporter != this_thread() && reporter >> 32 == this_thread() >> 32
}

fn become_reporter() {
    let claim = |reporter| (!is_another_thread(reporter)).then(this_thread);
    if REPORTER.fetch_update(Ordering::SeqCst, Ordering::SeqCst, claim).is_err() {
        wait_for_the_end();
    }
}

/// Keeps another thread from exiting with success while the report is being written.
extern "C" fn hold_exit() {
    if is_another_thread(REPORTER.load(Ordering::SeqCst)) {
        wait_for_the_end();
    }
}

fn wait_for_the_end() -> ! {
    loop {
        // SAFETY: `pause` has no preconditions.
        unsafe { libc::pause() };
    }
}

/// Describes the calling thread, unless it is the main one.
fn thread_name() -> Option<String> {
    if this_thread() as u32 == std::process::id() {
        return None;
    }
    // A thread that was given no name has its process's.
    let own = std::fs::read("/proc/thread-self/comm").ok();
    let name = own.filter(|own| std::fs::read("/proc/self/comm").is_ok_and(|main| main != *own));
    Some(match name {
        Some(name) => format!("thread `{}`", String::from_utf8_lossy(name.trim_ascii_end())),
        None => "a spawned thread".into(),
    })
}
