//! Reports a violation, and decides what becomes of the process.

use serde_json::json;

use crate::backtrace::Backtrace;
use crate::fault::Fault;
use crate::finding::{Finding, Seen, Spot};
use crate::loaded::Objects;
use crate::options::{self, Format, Log};
use crate::test_program::{Blame, Reason};
use crate::turn::Turn;
use crate::unnoticed::unnoticed;
use crate::violation::{Place, Problem, Violation};
use crate::{
    cause, digging, doctest, files, finding, journal, output, render, stack, suppressions, symbols,
    test_program, unchecked, wording,
};

/// `EX_SOFTWARE`, so that scripts can tell a fault in bsan from one in the program.
const INTERNAL_ERROR_EXIT_CODE: i32 = 70;

static SEEN: Seen = Seen::new();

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
    // A leak is found at the end, far from what caused it.
    let is_leak = violation.problem.is_leak();
    let frames =
        if is_leak { Vec::new() } else { symbols::resolve(&objects, &stack::call_addresses()) };
    let backtrace = Backtrace::new(frames, thread_name());
    let fault = backtrace.fault(locate(violation.event.place));
    let cause = cause::find(violation, &locate, &fault);
    let function = fault.location.as_ref().and_then(|at| backtrace.function_at(at));
    let function = if is_leak {
        fault.location.as_ref().and_then(|at| at.function.as_deref())
    } else {
        function
    };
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
    let carries_on =
        is_leak || options.halt_on_error == Some(false) && !finding::is_destructive(violation);
    if !is_new && carries_on {
        return;
    }

    let doctest = doctest::current();
    let mut blame = match &violation.problem {
        Problem::Fault(Fault::Leak { tests, .. }) if !tests.is_empty() => {
            Blame { test: tests.first().cloned(), running: Vec::new() }
        }
        _ => test_program::blame(),
    };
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
    if is_leak {
        return test_program::note_failing();
    }
    if carries_on {
        return test_program::fail_at_exit();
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
