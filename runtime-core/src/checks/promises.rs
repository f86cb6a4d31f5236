//! What the callers of unsafe functions have promised, and not kept.

use bsan_abi::checks::{Promise, Switch};
use bsan_abi::rustc::library::PRECONDITION_TEXT;
use bsan_abi::{Provenance, Site};
use bsan_report::fault::Fault;
use bsan_report::switches::is_on;
use bsan_report::violation::{Action, Problem};

use super::report;
use crate::ops::attempt::Attempt;
use crate::ops::enter::run;
use crate::store::{Id, State, Tree};

#[unsafe(no_mangle)]
extern "C" fn __bsan_broken(promise: u64, site: *const Site) {
    report(Switch::BrokenPromises, site, || Fault::Broken(Promise::ALL[promise as usize]));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_precondition(text: *const u8, length: usize, site: *const Site) {
    // SAFETY: it is a constant of the caller's.
    let text = unsafe { std::slice::from_raw_parts(text, length) };
    report(Switch::BrokenPromises, site, || {
        let text = String::from_utf8_lossy(text);
        let first_line = text.trim_start_matches(PRECONDITION_TEXT).lines().next();
        Fault::Precondition(first_line.unwrap_or_default().into())
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_overlap(to: usize, from: usize, shared: usize, site: *const Site) {
    report(Switch::BrokenPromises, site, || Fault::Overlap {
        ahead: to.wrapping_sub(from) as isize,
        shared,
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_distance(from: usize, to: usize, pointer: Provenance, site: *const Site) {
    let (root, low, high) = (Id::of(pointer).root(), from.min(to), from.max(to));
    let is_inside = root.bytes().start <= low && high <= root.bytes().end;
    if from == to || (is_inside && !root.has_state(State::DEAD)) || !is_on(Switch::BrokenPromises) {
        return;
    }
    run(|thread, _| {
        let Some((tree, via)) = Tree::of(pointer) else { return Ok(()) };
        let attempt = Attempt::new(thread, Action::Offset, site, low, high - low);
        let Err(problem) = tree.locate(low, high - low) else { return Ok(()) };
        attempt.fail_in(&tree, Some(via), problem).map_err(|mut violation| {
            violation.problem = Problem::Fault(Fault::Distance);
            violation
        })
    });
}
