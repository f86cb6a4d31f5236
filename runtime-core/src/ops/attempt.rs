//! An operation of the program's, and the violation that it becomes if it fails.

use bsan_abi::{Provenance, Site, Thread};
use bsan_report::details::Details;
use bsan_report::violation::{Action, Allocation, Event, Problem, Violation};

use super::enter::{Outcome, place_of};
use super::local::Local;
use crate::allocations::wildcard::{self, Target, walks};
use crate::allocations::{hosted, stale, watch};
use crate::cache::replay;
use crate::model::describe::{describe, describe_allocation};
use crate::model::snapshot;
use crate::store::{Id, State, Tree, Verdict};
use crate::sys::os;

/// What the program tried to do.
#[derive(Clone, Copy)]
pub struct Attempt {
    pub event: Event,
    pub address: usize,
    pub size: usize,
    /// See [`Site::ISOLATED`].
    pub is_isolated: bool,
}

impl Attempt {
    /// A site may say that the operation stands for a retag.
    #[inline(always)]
    pub fn new(
        thread: &Thread,
        action: Action,
        site: *const Site,
        address: usize,
        size: usize,
    ) -> Self {
        let action = if site.addr() & Site::REBORROW != 0 { Action::Retag } else { action };
        let is_isolated = site.addr() & Site::ISOLATED != 0;
        Self { event: Event { action, place: place_of(thread, site) }, address, size, is_isolated }
    }

    #[cold]
    pub fn fail<T>(self, problem: Problem) -> Outcome<T> {
        let Self { event, address, size, .. } = self;
        Err(Box::new(Violation {
            problem,
            event,
            address,
            size,
            allocation: None,
            pointer: None,
            ancestry: Vec::new(),
            details: Default::default(),
        }))
    }

    /// Succeeds after all if the pointer's provenance may be stale.
    #[cold]
    #[inline(never)]
    pub fn fail_in(self, tree: &Tree, via: Option<Id>, problem: Box<Problem>) -> Outcome {
        if stale::excuses(tree, via, &problem, self.address, self.event.place) {
            return Ok(());
        }
        Err(Box::new(self.violation(tree, via, *problem)))
    }

    /// Copies what a report needs out of a tree. `via` is none if the pointer was a wildcard.
    fn violation(self, tree: &Tree, via: Option<Id>, problem: Problem) -> Violation {
        /// A report shows no more of a pointer's ancestry than this.
        const MAX_ANCESTRY: usize = 64;
        let Self { event, address, size, .. } = self;
        replay::flush(tree);
        let live = via.filter(|_| !tree.has(State::DEAD));
        let ancestors = live.into_iter().flat_map(|via| via.path().skip(1).take(MAX_ANCESTRY));
        let mut ancestry: Vec<_> = ancestors.map(|node| describe(tree, node)).collect();
        ancestry.reverse();
        let bytes = tree.locate(address, size).ok().filter(|bytes| !bytes.is_empty());
        let number = |node| watch::number(tree, node);
        let details = Details {
            tree: bytes.and_then(|bytes| snapshot::of_fault(tree, via, &problem, bytes, &number)),
            trace: watch::trace_of(tree),
        };
        let (allocation, pointer) =
            (Some(describe_allocation(tree)), via.map(|via| describe(tree, via)));
        Violation { problem, event, address, size, allocation, pointer, ancestry, details }
    }

    /// Finds a wildcard's allocation and runs a check on it. None if wildcards go unchecked there.
    pub fn as_wildcard<T>(
        self,
        local: &mut Local,
        check: impl FnOnce(&Tree, &mut Local) -> Verdict<T>,
    ) -> Outcome<Option<T>> {
        let Self { event, address, size, is_isolated } = self;
        if !walks::may_be_walk(event.action, address, size) {
            return self.in_target(local, check);
        }
        let is_step = walks::is_step(size, is_isolated);
        if is_step && local.wildcards.walks_stack {
            return Ok(None);
        }
        let outcome = match self.in_target(local, check) {
            Err(violation) if walks::explains(&violation, is_step) => Ok(None),
            outcome => outcome,
        };
        local.wildcards.walks_stack |= is_step && matches!(outcome, Ok(None));
        outcome
    }

    #[inline(always)]
    fn in_target<T>(
        self,
        local: &mut Local,
        check: impl FnOnce(&Tree, &mut Local) -> Verdict<T>,
    ) -> Outcome<Option<T>> {
        let Self { event, address, .. } = self;
        match wildcard::target(&mut local.wildcards, address) {
            Target::Listed(tree) => match check(&tree, local) {
                Ok(result) => Ok(Some(result)),
                Err(problem) => self.fail_in(&tree, None, problem).map(|()| None),
            },
            Target::Unlisted => {
                match os::unnoticed(|| wildcard::unlisted::judge(address, event.place)) {
                    Some((problem, allocation)) => self.fail_in_block(problem, allocation),
                    None => Ok(None),
                }
            }
            Target::Unchecked => Ok(None),
        }
    }

    /// A stripped pointer is wrong where even a wildcard would have no exposed pointer to stand for.
    fn check_stripped(self, local: &mut Local) -> Outcome {
        self.as_wildcard(local, |_, _| Ok(())).map(drop).map_err(|mut violation| {
            violation.problem = Problem::NoProvenance;
            violation
        })
    }

    /// For a pointer with no allocation.
    #[cold]
    pub fn check_untracked(self, local: &mut Local, tag: Provenance) -> Outcome {
        if self.size == 0 {
            Ok(())
        } else if self.address < bsan_abi::memory::NULL_PAGE_END
            && self.event.action != Action::Offset
        {
            self.fail(Problem::Null)
        } else if tag == Provenance::NONE {
            self.fail(Problem::NoProvenance)
        } else if tag == Provenance::STRIPPED && self.event.action != Action::Offset {
            self.check_stripped(local)
        } else if tag == Provenance::UNKNOWN && hosted::is_on() {
            self.check_by_address(local)
        } else {
            Ok(())
        }
    }

    fn check_by_address(self, local: &mut Local) -> Outcome {
        // Arithmetic may start just past one block's end, for all that its address shows.
        if self.event.action == Action::Offset {
            return Ok(());
        }
        let bytes = self.address..self.address.saturating_add(self.size);
        let found = hosted::judge(&mut local.recent_in_host, bytes);
        // A library that calls the allocator directly may have resized the block without a tag.
        let is_doubtful = |problem: &Problem| {
            *problem == Problem::OutOfBounds && bsan_report::code::is_bound_to(hosted::realloc())
        };
        let found = found.filter(|(problem, _)| !is_doubtful(problem));
        found.map_or(Ok(()), |(problem, block)| self.fail_in_block(problem, block))
    }

    #[cold]
    pub fn fail_in_block<T>(self, problem: Problem, block: Allocation) -> Outcome<T> {
        self.fail(problem).map_err(|mut violation| {
            violation.allocation = Some(block);
            violation
        })
    }
}
