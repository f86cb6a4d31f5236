//! What a report says. `borrows` words the aliasing rules, `declared` those of `bsan.h`, `memory`
//! those of lifetimes and bounds, and `faults` and `bindings` the rest.

mod bindings;
mod borrows;
mod declared;
mod faults;
mod memory;

use bsan_abi::Site;

pub use self::borrows::reference_name;
use super::backtrace::Fault;
use super::cause::Step;
pub use crate::location::Locate;
use crate::location::Location;
use crate::violation::{Action, Allocation, Event, Place, Problem, Storage, Violation};

#[derive(Default)]
pub struct Story {
    /// Follows "Undefined Behavior:", or "memory leak:".
    pub title: String,
    /// Goes under the faulting expression.
    pub label: String,
    /// The rule that was broken, in plain words.
    pub rule: &'static str,
    /// The usual repair.
    pub help: Option<&'static str>,
    /// What led up to the fault, in the order that it happened.
    pub notes: Vec<Note>,
}

pub struct Note {
    pub text: String,
    pub location: Option<Location>,
}

struct Teller<'a> {
    violation: &'a Violation,
    locate: Locate<'a>,
    fault: &'a Fault<'a>,
    story: Story,
}

pub fn tell(violation: &Violation, locate: Locate, fault: &Fault) -> Story {
    let mut teller = Teller { violation, locate, fault, story: Story::default() };
    teller.story.label = teller.label();
    teller.note_allocation();
    teller.explain(&violation.problem);
    teller.story
}

/// What happens at a violation's cause.
pub fn describe_step(step: Step, violation: &Violation, locate: Locate, story: &Story) -> String {
    let allocation = violation.allocation.as_ref();
    match step {
        Step::Made(reference) => borrows::describe_making(reference, locate),
        Step::Disturbed(Event { action: Action::Release, .. }) => {
            "the end of a call takes another reference's permission away".into()
        }
        Step::Disturbed(Event { action: Action::Retag, .. }) => {
            "making, moving or passing a reference or `Box` takes another's permission away".into()
        }
        Step::Disturbed(event) => {
            format!("a {} takes another reference's permission away", noun(event.action))
        }
        Step::Ended(_) => match allocation.map(|it| (it.storage, it.is_reallocated)) {
            Some((Storage::Heap(_), true)) => "a heap block is reallocated, and used later",
            Some((Storage::Heap(_), false)) => "a heap block is freed, and used later",
            Some((Storage::Stack, _)) => "a local goes out of scope, and is used later",
            _ => "memory ends, and is used later",
        }
        .into(),
        Step::MovedInto(_) => "a call takes a value whose place is read later".into(),
        Step::Access => story.title.clone(),
    }
}

fn name(place: Place, locate: Locate) -> Option<String> {
    let name = locate(place)?.name.filter(|name| !name.starts_with(Site::CAPTURE))?;
    Some(super::symbols::demangle(&name))
}

/// The variable that a closure captured, if that is what the reference of a place is.
fn capture(place: Place, locate: Locate) -> Option<String> {
    Some(locate(place)?.name?.strip_prefix(Site::CAPTURE)?.into())
}

/// A short name for an allocation.
pub fn memory_name(allocation: &Allocation, locate: Locate) -> String {
    match (allocation.storage, name(allocation.made, locate)) {
        (Storage::Heap(_), _) => "the heap block".into(),
        (_, Some(name)) => format!("`{name}`"),
        (storage, None) => format!("the {}", storage_noun(storage)),
    }
}

fn bytes(count: usize) -> String {
    if count == 1 { "1 byte".into() } else { format!("{count} bytes") }
}

fn noun(action: Action) -> &'static str {
    match action {
        Action::Read => "read",
        Action::Write => "write",
        Action::Retag => "reborrow",
        Action::Free => "deallocation",
        Action::Release => "return",
        Action::Offset => "pointer arithmetic",
        Action::Allocate => "allocation",
    }
}

impl Teller<'_> {
    fn explain(&mut self, problem: &Problem) {
        if self.explain_declared(problem) {
            return;
        }
        match problem {
            Problem::Invalidated { culprit, by } => self.invalidated(culprit, *by),
            Problem::WriteThroughShared { culprit } => self.write_through_shared(culprit),
            Problem::WriteAfterFreeze { culprit, written, by } => {
                self.write_after_freeze(culprit, *written, *by);
            }
            Problem::WriteAfterConflict { culprit, by } => self.write_after_conflict(culprit, *by),
            Problem::Protected { protector, written } => self.protected(protector, *written),
            Problem::FreeProtected { protector } => self.free_protected(protector),
            Problem::NotExposed { cause } => self.not_exposed(cause.as_deref()),
            Problem::Dangling => self.dangling(),
            Problem::OutOfBounds => self.out_of_bounds(),
            Problem::WriteToConstant => self.write_to_constant(),
            Problem::Null => self.null(),
            Problem::NoProvenance => self.no_provenance(),
            Problem::Uninitialised { call } => self.uninitialised(*call),
            Problem::InvalidFree => self.invalid_free(),
            Problem::MismatchedFree { family, size, align } => {
                self.mismatched_free(*family, *size, *align);
            }
            Problem::InvalidRequest { size, align } => self.invalid_request(*size, *align),
            Problem::Unreachable => self.unreachable(),
            Problem::Fault(fault) => self.explain_fault(fault),
        }
    }

    fn action(&self) -> Action {
        self.violation.event.action
    }

    fn noun(&self) -> &'static str {
        noun(self.action())
    }

    fn location(&self, place: Place) -> Option<Location> {
        (self.locate)(place).filter(|location| location.line != 0)
    }

    /// The variable or function that a place declares.
    fn name(&self, place: Place) -> Option<String> {
        name(place, self.locate)
    }

    /// Adds a note whose text leads up to a place.
    fn note(&mut self, text: impl Into<String>, place: Place) {
        let location = self.location(place);
        let end = if location.is_some() { " here" } else { " at an unknown place" };
        self.story.notes.push(Note { text: text.into() + end, location });
    }

    /// Negative before the allocation's start.
    fn offset(&self, allocation: &Allocation) -> isize {
        self.violation.address.wrapping_sub(allocation.start) as isize
    }

    fn memory(&self, allocation: &Allocation) -> String {
        memory_name(allocation, self.locate)
    }

    fn label(&self) -> String {
        let size = bytes(self.violation.size);
        let verb = match self.action() {
            Action::Read => "reads",
            Action::Write => "writes",
            Action::Retag => "makes a reference to",
            Action::Release => "ends a call that accessed",
            Action::Offset => return format!("moves the pointer by {size}"),
            Action::Allocate => return format!("asks for {size}"),
            Action::Free => {
                return match &self.violation.allocation {
                    None => "frees the pointer".into(),
                    Some(allocation) => match self.offset(allocation) {
                        0 => format!("frees {}", self.memory(allocation)),
                        offset => format!("frees offset {offset} of {}", self.memory(allocation)),
                    },
                };
            }
        };
        match &self.violation.allocation {
            Some(allocation) => {
                let (offset, memory) = (self.offset(allocation), self.memory(allocation));
                format!("{verb} {size} at offset {offset} of {memory}")
            }
            None => format!("{verb} {size}"),
        }
    }

    fn note_allocation(&mut self) {
        let Some(allocation) = &self.violation.allocation else { return };
        let (kind, size) = (storage_noun(allocation.storage), bytes(allocation.size));
        let name = self.name(allocation.made);
        let (text, made) = match (allocation.storage, name) {
            (Storage::Heap(_), _) => (format!("the memory is a {kind} of {size}"), "allocated"),
            (Storage::Stack, Some(name)) => {
                (format!("`{name}` is a local variable of {size}"), "declared")
            }
            (Storage::Constant, Some(name)) => {
                (format!("`{name}` is a read-only static of {size}"), "declared")
            }
            (_, Some(name)) => (format!("`{name}` is a {kind} of {size}"), "declared"),
            (Storage::Stack, None) => (format!("the memory is a {kind} of {size}"), "made"),
            (_, None) => (format!("the memory is a {kind} of {size}"), "declared"),
        };
        match self.location(allocation.made) {
            Some(_) => self.note(format!("{text}, {made}"), allocation.made),
            None => self.story.notes.push(Note { text, location: None }),
        }
    }
}

fn storage_noun(storage: Storage) -> &'static str {
    match storage {
        Storage::Heap(_) => "heap block",
        Storage::Stack => "local value",
        Storage::Global => "static",
        Storage::Constant => "constant",
        Storage::ThreadLocal => "thread-local",
        Storage::Block => "pool block",
        Storage::SharedBorrow => "shared borrow",
        Storage::UniqueBorrow => "unique borrow",
    }
}
