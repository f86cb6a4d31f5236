//! The way into the core, and out of it.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use bsan_abi::{Provenance, Site, Thread};
use bsan_report::violation::{Place, Violation};

use super::absence;
use super::local::Local;

/// What an entry point found.
pub type Outcome<T = ()> = Result<T, Box<Violation>>;

/// Does nothing if this call has interrupted the runtime.
#[inline(always)]
pub fn while_busy<T>(thread: &Thread, operation: impl FnOnce() -> T) -> Option<T> {
    if thread.busy.replace(true) {
        return None;
    }
    compiler_fence(SeqCst);
    let result = operation();
    compiler_fence(SeqCst);
    thread.busy.set(false);
    Some(result)
}

/// Runs an operation on the calling thread's state, and then the collector if it is due. Does nothing
/// if this call has interrupted the runtime.
#[inline(always)]
pub fn enter(operation: impl FnOnce(&Thread, &mut Local) -> Outcome<Provenance>) -> Provenance {
    let thread = Thread::current();
    let tag = while_busy(
        thread,
        #[inline(always)]
        move || {
            let local = Local::of(thread).or_else(|| Local::begin(thread))?;
            // If the program carries on, the operation is left out, which can only hide others.
            let tag = operation(thread, local).unwrap_or_else(|violation| fail(local, violation));
            if local.nursery.credit < 0 {
                local.collect(thread, tag);
            }
            Some(tag)
        },
    );
    tag.flatten().unwrap_or(Provenance::UNKNOWN)
}

#[cold]
#[inline(never)]
fn fail(local: &mut Local, violation: Box<Violation>) -> Provenance {
    match &mut local.caught {
        _ if absence::excuses(&violation.problem) => {}
        Some(caught) => caught.push(*violation),
        None => bsan_report::fail(&violation),
    }
    Provenance::UNKNOWN
}

/// [`enter`], for an operation that returns no tag.
#[inline(always)]
pub fn run(operation: impl FnOnce(&Thread, &mut Local) -> Outcome) {
    enter(
        #[inline(always)]
        move |thread, local| operation(thread, local).map(|()| Provenance::UNKNOWN),
    );
}

#[inline(always)]
pub fn place_of(thread: &Thread, site: *const Site) -> Place {
    match site.expose_provenance() & !Site::FLAGS {
        0 => Place(thread.site.get().expose_provenance()),
        site => Place(site),
    }
}
