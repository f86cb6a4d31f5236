//! A violation as tools see it: its kind, what makes two of them the same, and its JSON form.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Kind;
use serde_json::{Value, json};

use crate::location::Location;
use crate::source::Excerpt;
use crate::test_program::Blame;
use crate::violation::{Action, Problem, Violation};
use crate::wording::Story;

/// Raised only if a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

pub fn kind(problem: &Problem) -> Kind {
    match problem {
        Problem::Invalidated { .. } => Kind::InvalidatedReference,
        Problem::WriteThroughShared { .. } => Kind::WriteThroughShared,
        Problem::WriteAfterFreeze { .. } => Kind::WriteAfterFreeze,
        Problem::WriteAfterConflict { .. } => Kind::WriteAfterConflict,
        Problem::Protected { .. } => Kind::ProtectedAccess,
        Problem::FreeProtected { .. } => Kind::ProtectedFree,
        Problem::NotExposed { .. } => Kind::NotExposed,
        Problem::Dangling => Kind::DanglingPointer,
        Problem::OutOfBounds => Kind::OutOfBounds,
        Problem::WriteToConstant => Kind::WriteToConstant,
        Problem::Null => Kind::NullPointer,
        Problem::NoProvenance => Kind::NoProvenance,
        Problem::Uninitialised { .. } => Kind::UninitialisedPlace,
        Problem::InvalidFree => Kind::InvalidFree,
        Problem::MismatchedFree { .. } => Kind::MismatchedFree,
        Problem::InvalidRequest { .. } => Kind::InvalidAllocation,
        Problem::Unreachable => Kind::Unreachable,
        Problem::Fault(fault) => fault.kind(),
    }
}

/// Whether letting the operation happen could damage other memory, or is sure to crash.
pub fn is_destructive(violation: &Violation) -> bool {
    match violation.problem {
        Problem::Invalidated { .. }
        | Problem::WriteThroughShared { .. }
        | Problem::WriteAfterFreeze { .. }
        | Problem::WriteAfterConflict { .. }
        | Problem::Protected { .. }
        | Problem::FreeProtected { .. }
        | Problem::NotExposed { .. } => false,
        Problem::Null | Problem::Unreachable => true,
        Problem::Fault(ref fault) => fault.is_final(),
        _ => matches!(violation.event.action, Action::Write | Action::Free | Action::Allocate),
    }
}

pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish().max(1)
}

/// The hashes of violations that the program has carried on from. It needs no lock, so a loop
/// that repeats one stays fast. Once it is full, further ones are dealt with each time.
pub struct Seen([AtomicU64; 4096]);

impl Seen {
    pub const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; _])
    }

    fn slot(&self, hash: u64) -> Option<&AtomicU64> {
        let (before, after) = self.0.split_at(hash as usize % self.0.len());
        after.iter().chain(before).find(|slot| [0, hash].contains(&slot.load(Relaxed)))
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.slot(hash).is_some_and(|slot| slot.load(Relaxed) == hash)
    }

    /// Only the thread whose turn it is may call this. Returns whether the hash is new.
    pub fn insert(&self, hash: u64) -> bool {
        self.slot(hash).is_none_or(|slot| slot.swap(hash, Relaxed) != hash)
    }
}

pub struct Finding<'a> {
    pub kind: Kind,
    pub access: Spot<'a>,
    pub cause: Spot<'a>,
    /// The steps before the access. One helper may be the scene of several bugs.
    pub earlier: [Option<Location>; 2],
}

#[derive(Clone, Copy)]
pub struct Spot<'a> {
    pub location: Option<&'a Location>,
    pub function: Option<&'a str>,
}

impl Spot<'_> {
    pub fn code(&self) -> Option<String> {
        Some(Excerpt::read(self.location?)?.compact())
    }
}

impl Finding<'_> {
    /// Equal for the same bug in any program that is built from the same files.
    pub fn id(&self) -> u64 {
        let places = [self.access.location, self.earlier[0].as_ref(), self.earlier[1].as_ref()];
        let place = |at: &Location| (at.direct_path(), at.line, at.column);
        hash((self.kind.name(), places.map(|at| at.map(place))))
    }

    /// `step` says what happens at the cause.
    pub fn to_json(&self, story: &Story, step: &str, blame: &Blame, rendered: &str) -> Value {
        let notes = story.notes.iter();
        let notes =
            notes.map(|it| json!({"message": it.text, "location": place(it.location.as_ref())}));
        let program = std::env::current_exe().unwrap_or_default();
        json!({
            "version": FORMAT_VERSION,
            "id": format!("{:016x}", self.id()),
            "kind": self.kind.name(),
            "message": story.title,
            "location": place(self.access.location),
            "function": self.access.function,
            "code": self.access.code(),
            "cause": {
                "message": step,
                "location": place(self.cause.location),
                "function": self.cause.function,
                "code": self.cause.code(),
            },
            "notes": notes.collect::<Vec<_>>(),
            "occurrences": [{
                "program": program.to_string_lossy(),
                "test": blame.test,
                "running": blame.running,
            }],
            "rendered": rendered,
        })
    }
}

fn place(location: Option<&Location>) -> Value {
    let known = |number: u32| (number != 0).then_some(number);
    location.map_or(Value::Null, |at| {
        let path = at.direct_path();
        json!({"path": path.to_string_lossy(), "line": known(at.line), "column": known(at.column)})
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colliding_hashes_are_kept_apart_and_a_full_table_forgets_nothing() {
        let seen = Seen::new();
        let hashes = (1..=seen.0.len() as u64).map(|number| number << 32 | 7);
        assert!(hashes.clone().all(|hash| !seen.contains(hash) && seen.insert(hash)));
        assert!(seen.insert(1) && !seen.contains(1));
        assert!(hashes.into_iter().all(|hash| seen.contains(hash) && !seen.insert(hash)));
    }
}
