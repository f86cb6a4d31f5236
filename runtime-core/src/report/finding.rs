//! A violation as tools see it: its kind, what makes two of them the same, and its JSON form.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use super::location::Location;
use super::test_program::Blame;
use super::wording::Story;
use crate::violation::{Action, Place, Problem, Violation};

/// Raised only if a field is removed or changes its meaning.
const FORMAT_VERSION: u32 = 1;

/// Users store these names, so they never change.
pub fn kind(problem: &Problem) -> &'static str {
    match problem {
        Problem::Invalidated { .. } => "invalidated-reference",
        Problem::WriteThroughShared { .. } => "write-through-shared",
        Problem::WriteAfterFreeze { .. } => "write-after-freeze",
        Problem::WriteAfterConflict { .. } => "write-after-conflict",
        Problem::Protected { .. } => "protected-access",
        Problem::FreeProtected { .. } => "protected-free",
        Problem::NotExposed { .. } => "not-exposed",
        Problem::Dangling => "dangling-pointer",
        Problem::OutOfBounds => "out-of-bounds",
        Problem::WriteToConstant => "write-to-constant",
        Problem::Null => "null-pointer",
        Problem::NoProvenance => "no-provenance",
        Problem::Uninitialised { .. } => "uninitialised-place",
        Problem::InvalidFree => "invalid-free",
        Problem::MismatchedFree { .. } => "mismatched-free",
        Problem::InvalidRequest { .. } => "invalid-allocation",
        Problem::Unreachable => "unreachable",
    }
}

/// The earlier event that made the access wrong. One helper may be the scene of several bugs.
pub fn cause(violation: &Violation) -> Place {
    match &violation.problem {
        Problem::Invalidated { by, .. }
        | Problem::WriteAfterFreeze { by, .. }
        | Problem::WriteAfterConflict { by, .. } => by.place,
        Problem::WriteThroughShared { culprit: reference }
        | Problem::Protected { protector: reference, .. }
        | Problem::FreeProtected { protector: reference } => reference.made,
        Problem::Uninitialised { call } => *call,
        _ => violation.allocation.as_ref().and_then(|it| it.ended).unwrap_or_default(),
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
    pub kind: &'static str,
    pub location: Option<&'a Location>,
    pub cause: Option<Location>,
    pub function: Option<&'a str>,
}

impl Finding<'_> {
    /// Equal for the same bug in any program that is built from the same files.
    pub fn id(&self) -> u64 {
        let place = |at: &Location| (at.direct_path(), at.line, at.column);
        hash((self.kind, self.location.map(place), self.cause.as_ref().map(place)))
    }

    pub fn to_json(&self, story: &Story, blame: &Blame, rendered: &str) -> Value {
        let notes = story.notes.iter();
        let notes =
            notes.map(|it| json!({"message": it.text, "location": place(it.location.as_ref())}));
        let program = std::env::current_exe().unwrap_or_default();
        json!({
            "version": FORMAT_VERSION,
            "id": format!("{:016x}", self.id()),
            "kind": self.kind,
            "message": story.title,
            "location": place(self.location),
            "function": self.function,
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
