//! Reads of a thread's own stack by address, as a conservative garbage collector makes them.
//!
//! They pass over locals that were never exposed, are smaller than a word, or have ended.

use bsan_abi::Thread;

use bsan_report::violation::{Action, Problem, Violation};

const WORD: usize = size_of::<usize>();
/// A read that goes this far past the local that it starts in was not meant for that local.
const FAR: usize = 64;

/// Whether an operation through a wildcard has the shape of such a read.
pub fn may_be_walk(action: Action, address: usize, size: usize) -> bool {
    matches!(action, Action::Read | Action::Retag)
        && (address | size).is_multiple_of(WORD)
        && Thread::current().is_on_stack(address)
}

pub fn is_step(size: usize, is_isolated: bool) -> bool {
    size == WORD && !is_isolated
}

/// For the violation of an operation that [may be a walk](may_be_walk).
pub fn explains(violation: &Violation, is_step: bool) -> bool {
    let end = violation.address.saturating_add(violation.size);
    let goes_far = violation.allocation.as_ref().is_some_and(|it| end >= it.start + it.size + FAR);
    let misses_local = matches!(
        violation.problem,
        Problem::NotExposed { cause: None } | Problem::Dangling | Problem::OutOfBounds
    );
    misses_local && (is_step || goes_far)
}
