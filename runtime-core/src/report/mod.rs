//! Turns a [`Violation`] into a report, and decides what becomes of the process.
//!
//! `wording` says what happened, knowing nothing of files or terminals. `loaded` and `symbols`
//! resolve addresses, `backtrace` picks the frames that matter, and `render` lays it all out.
//! `cause` picks the place to blame. `finding` is a report for tools, and `journal` takes it to `cargo bsan`.

mod backtrace;
mod cause;
mod crash;
pub(crate) mod digging;
mod doctest;
mod drawing;
mod files;
mod finding;
mod inheritance;
mod journal;
mod loaded;
mod location;
pub(crate) mod output;
mod render;
mod signals;
mod source;
mod stack;
mod suppressions;
mod symbols;
mod test_output;
mod test_program;
#[cfg(test)]
mod tests;
mod turn;
pub(crate) mod unchecked;
mod wording;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::json;

use self::backtrace::Backtrace;
use self::finding::{Finding, Seen, Spot};
use self::loaded::Objects;
use self::test_program::{Blame, Reason};
use self::turn::Turn;
use crate::options::{self, Format, Log};
use crate::system::unnoticed;
use crate::violation::{Place, Violation};

/// `EX_SOFTWARE`, so that scripts can tell a fault in bsan from one in the program.
const INTERNAL_ERROR_EXIT_CODE: i32 = 70;

static SEEN: Seen = Seen::new();

/// The id of the process that must not exit with success. A forked child has a clean slate.
static FAILING_PROCESS: AtomicU32 = AtomicU32::new(0);

/// Called once the options are known, with a way to read the environment.
pub(crate) fn start<'a>(variable: impl Fn(&str) -> Option<&'a [u8]>) {
    _ = crate::limits::LISTENER.set(journal::append_line);
    suppressions::start(&variable);
    journal::start(variable);
    if options::get().halt_on_error == Some(false) {
        // Handlers run in reverse order, so the program's own all come before this one.
        // SAFETY: the handler takes no arguments and stays loaded until the process ends.
        unsafe { libc::atexit(exit_if_failing) };
    }
}

extern "C" fn exit_if_failing() {
    if FAILING_PROCESS.load(SeqCst) == std::process::id() {
        // SAFETY: null stands for every stream.
        unsafe { libc::fflush(std::ptr::null_mut()) };
        output::exit(test_program::exit_code());
    }
}

fn fail_at_exit() {
    let is_first = FAILING_PROCESS.swap(std::process::id(), SeqCst) == 0;
    if is_first && options::get().halt_on_error != Some(false) {
        // SAFETY: as in `start`.
        unsafe { libc::atexit(exit_if_failing) };
    }
}

/// Reports undefined behaviour on the calling thread. Returns only if the program is to carry on,
/// because of a suppression or `halt_on_error=0`. Other threads that call this wait meanwhile.
///
/// The work is done on a stack of its own, so the caller needs little.
#[cold]
#[inline(never)]
pub fn fail(violation: &Violation) {
    let (kind, place) = (finding::kind(&violation.problem), violation.event.place);
    let is_destructive = finding::is_destructive(violation);
    let earlier = cause::steps(violation).map(|step| step.place().0);
    let key = finding::hash((kind, place.0, earlier, is_destructive));
    if SEEN.contains(key) {
        return;
    }
    unnoticed(|| {
        let turn = Turn::take();
        turn.hold_exits();
        stack::run_on_large_stack(&mut || examine(violation, &turn));
        if place != Place::default() {
            SEEN.insert(key);
        }
    });
}

fn examine(violation: &Violation, turn: &Turn) {
    let options = options::get();
    let objects = Objects::list();
    let locate = |place| objects.site(place);
    if is_suppressed_by_cause(violation, &locate, turn) {
        return;
    }
    let frames = symbols::resolve(&objects, &stack::call_addresses());
    let backtrace = Backtrace::new(frames, thread_name());
    let fault = backtrace.fault(locate(violation.event.place));
    let cause = cause::find(violation, &locate, &fault);
    let function = fault.location.as_ref().and_then(|at| backtrace.function_at(at));
    let cause_function = cause.location.as_ref().and_then(|at| at.function.as_deref());
    let is_at_access = matches!(cause.step, cause::Step::Access);
    let finding = Finding {
        kind: finding::kind(&violation.problem),
        access: Spot { location: fault.location.as_ref(), function },
        cause: Spot {
            location: cause.location.as_ref(),
            function: cause_function.or(function.filter(|_| is_at_access)),
        },
        earlier: cause::steps(violation).map(|step| locate(step.place())),
    };
    let is_new = SEEN.insert(finding.id());
    if note_suppressed(&finding, suppressions::matching(&finding, turn)) {
        return;
    }
    let story = wording::tell(violation, &locate, &fault);
    let step = wording::describe_step(cause.step, violation, &locate, &story);
    let record = |blame: &Blame, rendered: &str| finding.to_json(&story, &step, blame, rendered);
    if journal::accepts_all()
        && journal::append(&json!({"accepted": record(&Blame::default(), "")}))
    {
        return;
    }
    let carries_on = options.halt_on_error == Some(false) && !finding::is_destructive(violation);
    if !is_new && carries_on {
        return;
    }

    let doctest = doctest::current();
    let mut blame = test_program::blame();
    blame.test = doctest.map(|doctest| doctest.name.clone()).or(blame.test);
    let record = |rendered: &str| record(&blame, rendered);
    let is_recorded = publish(violation, &story.title, &record, &objects, &backtrace);
    digging::after_report();
    if options.abort_on_error {
        output::abort();
    }
    if is_recorded && doctest.is_some_and(|doctest| doctest.should_panic) {
        output::exit(0);
    }
    if carries_on {
        return fail_at_exit();
    }
    unchecked::tell_callees();
    test_program::restart(Reason::Violation);
    test_program::print_output();
    output::exit(test_program::exit_code())
}

/// One cause may have hundreds of accesses, and this spares each the reading of debug information.
fn is_suppressed_by_cause(violation: &Violation, locate: wording::Locate, turn: &Turn) -> bool {
    let Some(cause) = cause::find_without_access(violation, locate) else { return false };
    let (access, location) = (locate(violation.event.place), cause.location.as_ref());
    let finding = Finding {
        kind: finding::kind(&violation.problem),
        access: Spot { location: access.as_ref(), function: None },
        cause: Spot { location, function: location.and_then(|at| at.function.as_deref()) },
        earlier: cause::steps(violation).map(|step| locate(step.place())),
    };
    note_suppressed(&finding, suppressions::matching_by_cause(&finding, turn))
}

/// Returns whether any rule matched.
fn note_suppressed(finding: &Finding, by: Vec<serde_json::Value>) -> bool {
    let (id, kind) = (finding.id(), finding.kind.name());
    if !by.is_empty() {
        journal::append(&json!({"suppressed": {"id": id, "kind": kind, "by": by}}));
    }
    !by.is_empty()
}

/// Writes the report wherever it is wanted. Returns whether `cargo bsan` will hear of it.
fn publish(
    violation: &Violation,
    title: &str,
    record: &dyn Fn(&str) -> serde_json::Value,
    objects: &Objects,
    backtrace: &Backtrace,
) -> bool {
    let options = options::get();
    let current_directory = std::env::current_dir().unwrap_or_default();
    let locate = |place| objects.site(place);
    let fault = backtrace.fault(locate(violation.event.place));
    let render = |colored| {
        let current_directory = current_directory.clone();
        let style = render::Style { colored, backtrace: options.backtrace, current_directory };
        render::report(violation, &locate, backtrace, &style)
    };
    let record = record(&render(false));
    let text = |is_terminal| match options.log_format {
        Format::Text => render(output::wants_color(options.color, is_terminal)),
        Format::Json => format!("{record}\n"),
    };

    let deferred = journal::deferred().filter(|_| options.log_path == Log::Stderr).map(text);
    let entry = json!({"record": record, "to_show": deferred, "exit_code": options.exitcode});
    let is_recorded = journal::append(&json!({"violation": entry}));
    if is_recorded && deferred.is_some() {
        let place = fault.location.map(|at| format!(" at {}", at.shown(&current_directory)));
        let place = place.unwrap_or_default();
        output::to_stderr(&format!("bsan: violation{place}: {title} (reported at the end)\n"));
    } else {
        output::to_log(&options.log_path, text);
    }
    is_recorded
}

/// Ends the process because bsan itself cannot go on. Allocates nothing.
#[cold]
#[inline(never)]
pub fn internal_error(message: &str) -> ! {
    let _turn = Turn::take();
    journal::append_line("\"gave_up\"\n");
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

/// Whether a library other than the system's holds a function's address, as when it calls it directly.
pub(crate) fn is_bound_to(function: usize) -> bool {
    let mut others = Objects::list().0.into_iter().filter(|object| !object.is_system());
    others.any(|object| object.holds_word(function))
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

/// Describes the calling thread, unless it is the main one.
fn thread_name() -> Option<String> {
    // SAFETY: `gettid` has no preconditions.
    let (process, thread) = (std::process::id(), unsafe { libc::gettid() } as u32);
    if thread == process {
        return None;
    }
    // A thread that was given no name has its process's.
    let own = files::read(format!("/proc/{process}/task/{thread}/comm"));
    let main = files::read(format!("/proc/{process}/comm"));
    let name = own.filter(|own| main.is_some_and(|main| main != *own));
    Some(match name {
        Some(name) => format!("thread `{}`", String::from_utf8_lossy(name.trim_ascii_end())),
        None => "a spawned thread".into(),
    })
}
