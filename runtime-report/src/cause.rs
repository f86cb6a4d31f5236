//! The place that the user must change, which is often not that of the access.

use crate::backtrace::Fault;
use crate::location::Locate;
use crate::location::Location;
use crate::violation::{Event, Place, Problem, Reference, Violation};

/// What happened at a place that led to a violation.
#[derive(Clone, Copy)]
pub enum Step<'a> {
    Made(&'a Reference),
    /// An access through another pointer took a reference's permission away.
    Disturbed(Event),
    Ended(Place),
    MovedInto(Place),
    Access,
}

pub struct Cause<'a> {
    pub step: Step<'a>,
    pub location: Option<Location>,
}

impl Step<'_> {
    pub fn place(self) -> Place {
        match self {
            Step::Made(reference) => reference.made,
            Step::Disturbed(event) => event.place,
            Step::Ended(place) | Step::MovedInto(place) => place,
            Step::Access => Place::default(),
        }
    }
}

/// The steps that could be to blame, the likelier first.
pub fn steps(violation: &Violation) -> [Step<'_>; 2] {
    let mut problem = &violation.problem;
    while let Problem::NotExposed { cause: Some(inner) } = problem {
        problem = inner;
    }
    match problem {
        Problem::Invalidated { culprit, by }
        | Problem::WriteAfterFreeze { culprit, by, .. }
        | Problem::WriteAfterConflict { culprit, by } => {
            // The other access is mostly meant, and the repair is to make a raw pointer instead.
            [Step::Made(culprit), Step::Disturbed(*by)]
        }
        Problem::WriteThroughShared { culprit } => [Step::Made(culprit); 2],
        Problem::Protected { protector, .. } | Problem::FreeProtected { protector } => {
            [Step::Made(protector), Step::Access]
        }
        Problem::Uninitialised { call } => [Step::MovedInto(*call), Step::Access],
        _ => match violation.allocation.as_ref().and_then(|it| it.ended) {
            Some(place) => [Step::Ended(place), Step::Access],
            None => [Step::Access; 2],
        },
    }
}

/// The cause, if it is the same wherever the access is. Finding that out takes a backtrace, which is slow.
pub fn find_without_access<'a>(violation: &'a Violation, locate: Locate) -> Option<Cause<'a>> {
    let best = Some(Location::new("".as_ref(), "own.rs".as_ref(), 1, 1));
    let cause = find(violation, locate, &Fault { location: best, inside: None });
    (!matches!(cause.step, Step::Access)).then_some(cause)
}

/// The likeliest step in the user's own code, or failing that, in any.
pub fn find<'a>(violation: &'a Violation, locate: Locate, fault: &Fault) -> Cause<'a> {
    let located = |step: Step<'a>| {
        let location = match step {
            Step::Access => fault.location.clone(),
            _ => locate(step.place()).filter(|at| at.line != 0),
        };
        Some((step, location?))
    };
    let rank = |(step, at): &(Step, Location)| {
        // C libraries free all their blocks in one wrapper, whose line tells nothing.
        let is_in_wrapper = matches!(step, Step::Ended(_)) && !at.is_rust();
        (at.is_in_dependency(), is_in_wrapper)
    };
    match steps(violation).into_iter().filter_map(located).min_by_key(rank) {
        Some((step, at)) => Cause { step, location: Some(at) },
        None => Cause { step: Step::Access, location: fault.location.clone() },
    }
}
