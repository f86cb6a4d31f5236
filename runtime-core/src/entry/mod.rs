//! The entry points that [`bsan_abi::entry`] declares.

mod absence;
mod accesses;
mod declarations;
mod deferred;
mod escapes;
mod lifetimes;
mod process;
mod references;
mod vacancy;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::compiler_fence;

use bsan_abi::{Provenance, Site, Thread};

use crate::local::Local;
use crate::node::Id;
use crate::tree::{Tree, Verdict};
use crate::wildcard::{self, Target, walks};
use crate::{collector, hosted, stale, system};
use bsan_report::violation::{Action, Allocation, Event, Place, Problem, Violation};

/// What an entry point found.
type Outcome<T = ()> = Result<T, Box<Violation>>;

/// Does nothing if this call has interrupted the runtime.
#[inline(always)]
fn while_busy<T>(thread: &Thread, operation: impl FnOnce() -> T) -> Option<T> {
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
fn enter(operation: impl FnOnce(&Thread, &mut Local) -> Outcome<Provenance>) -> Provenance {
    let thread = Thread::current();
    let word = while_busy(
        thread,
        #[inline(always)]
        || {
            let local = local_of(thread).or_else(|| process::begin_thread(thread))?;
            let word = operation(thread, local).unwrap_or_else(|violation| {
                // If the program carries on, the operation is left out, which can only hide others.
                fail(&violation);
                Provenance::UNKNOWN
            });
            if local.credit < 0 {
                collect(thread, local, word);
            }
            Some(word)
        },
    );
    word.flatten().unwrap_or(Provenance::UNKNOWN)
}

#[inline(always)]
fn fail(violation: &Violation) {
    if !absence::excuses(&violation.problem) {
        bsan_report::fail(violation);
    }
}

/// [`enter`], for an operation that returns no word.
#[inline(always)]
fn run(operation: impl FnOnce(&Thread, &mut Local) -> Outcome) {
    enter(|thread, local| operation(thread, local).map(|()| Provenance::UNKNOWN));
}

/// The caller has set `busy`, so this is the only reference.
#[inline(always)]
fn local_of<'a>(thread: &Thread) -> Option<&'a mut Local> {
    // SAFETY: it is null or came from a box, and belongs to this thread.
    unsafe { thread.core.get().cast::<Local>().as_mut() }
}

#[cold]
#[inline(never)]
fn collect(thread: &Thread, local: &mut Local, held: Provenance) {
    system::unnoticed(|| collector::collect(thread, local, held));
}

#[inline(always)]
fn place_of(thread: &Thread, site: *const Site) -> Place {
    match site.expose_provenance() & !Site::FLAGS {
        0 => Place(thread.site.get().expose_provenance()),
        site => Place(site),
    }
}

/// What the program tried to do.
#[derive(Clone, Copy)]
struct Attempt {
    event: Event,
    address: usize,
    size: usize,
    /// See [`Site::ISOLATED`].
    is_isolated: bool,
}

impl Attempt {
    /// A site may say that the operation stands for a retag.
    #[inline(always)]
    fn new(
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
    fn fail<T>(self, problem: Problem) -> Outcome<T> {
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
    fn fail_in(self, tree: &Tree, via: Option<Id>, problem: Box<Problem>) -> Outcome {
        if stale::excuses(tree, via, &problem, self.address, self.event.place) {
            return Ok(());
        }
        Err(Box::new(tree.violation(via, *problem, self.event, self.address, self.size)))
    }

    /// Finds a wildcard's allocation and runs a check on it. None if wildcards go unchecked there.
    fn as_wildcard<T>(
        self,
        local: &mut Local,
        check: impl FnOnce(&Tree, &mut Local) -> Verdict<T>,
    ) -> Outcome<Option<T>> {
        let Self { event, address, size, is_isolated } = self;
        if !walks::may_be_walk(event.action, address, size) {
            return self.in_target(local, check);
        }
        let is_step = walks::is_step(size, is_isolated);
        if is_step && local.walks_stack {
            return Ok(None);
        }
        let outcome = match self.in_target(local, check) {
            Err(violation) if walks::explains(&violation, is_step) => Ok(None),
            outcome => outcome,
        };
        local.walks_stack |= is_step && matches!(outcome, Ok(None));
        outcome
    }

    #[inline(always)]
    fn in_target<T>(
        self,
        local: &mut Local,
        check: impl FnOnce(&Tree, &mut Local) -> Verdict<T>,
    ) -> Outcome<Option<T>> {
        let Self { event, address, .. } = self;
        match wildcard::target(local, address) {
            Target::Listed(tree) => match check(&tree, local) {
                Ok(result) => Ok(Some(result)),
                Err(problem) => self.fail_in(&tree, None, problem).map(|()| None),
            },
            Target::Unlisted => {
                match system::unnoticed(|| wildcard::unlisted::judge(address, event.place)) {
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
    fn check_untracked(self, local: &mut Local, word: Provenance) -> Outcome {
        if self.size == 0 {
            Ok(())
        } else if self.address < bsan_abi::memory::NULL_PAGE_END
            && self.event.action != Action::Offset
        {
            self.fail(Problem::Null)
        } else if word == Provenance::NONE {
            self.fail(Problem::NoProvenance)
        } else if word == Provenance::STRIPPED && self.event.action != Action::Offset {
            self.check_stripped(local)
        } else if word == Provenance::UNKNOWN && hosted::is_on() {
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
        // A library that calls the allocator directly may have resized the block without a word.
        let is_doubtful = |problem: &Problem| {
            *problem == Problem::OutOfBounds && bsan_report::code::is_bound_to(hosted::realloc())
        };
        let found = found.filter(|(problem, _)| !is_doubtful(problem));
        found.map_or(Ok(()), |(problem, block)| self.fail_in_block(problem, block))
    }

    #[cold]
    fn fail_in_block<T>(self, problem: Problem, block: Allocation) -> Outcome<T> {
        self.fail(problem).map_err(|mut violation| {
            violation.allocation = Some(block);
            violation
        })
    }
}
