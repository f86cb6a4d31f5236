//! Snapshots of whole reports. `UPDATE_EXPECT=1` rewrites them.

mod backtraces;

use std::path::Path;

use bsan_abi::entry::Family;
use expect_test::expect_file;

use super::backtrace::Backtrace;
use super::location::Location;
use super::render::{self, Style};
use crate::options::BacktraceStyle;
use crate::violation::Action::{self, Allocate, Free, Offset, Read, Release, Retag, Write};
use crate::violation::ReferenceKind::{self, InPlace, Mutable, Shared};
use crate::violation::{Allocation, Event, Place, Problem, Reference, Storage, Violation};

const DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests");
const START: usize = 0x5000;

/// A place is a line of `program.txt`.
fn locate(file: &str, Place(line): Place) -> Option<Location> {
    let (column, name) = match line {
        0 => return None,
        2 => (0, Some("x")),
        3 | 5 => (14, None),
        4 => (15, None),
        8 => (11, None),
        10 => (0, Some("callee")),
        11 => (17, None),
        _ => (0, None),
    };
    let location = Location::new(Path::new(DIRECTORY), Path::new(file), line as u32, column);
    Some(Location { name: name.map(Into::into), ..location })
}

fn render(violation: &Violation, file: &str, colored: bool) -> String {
    let style =
        Style { colored, backtrace: BacktraceStyle::Short, current_directory: DIRECTORY.into() };
    render::report(violation, &|place| locate(file, place), &Backtrace::new(vec![], None), &style)
}

fn event(action: Action, line: usize) -> Event {
    Event { action, place: Place(line) }
}

fn reference(kind: ReferenceKind, line: usize) -> Reference {
    Reference { kind, made: Place(line), is_argument: line == 10, bytes: 0..4 }
}

fn violation(action: Action, problem: Problem) -> Violation {
    let allocation = Allocation {
        storage: Storage::Stack,
        start: START,
        size: 4,
        align: 4,
        made: Place(2),
        ended: None,
        is_reallocated: false,
    };
    Violation {
        problem,
        event: event(action, 8),
        address: START,
        size: 4,
        allocation: Some(allocation),
        pointer: None,
        ancestry: vec![],
        details: Default::default(),
    }
}

fn stored(storage: Storage, action: Action, problem: Problem) -> Violation {
    let ended = (problem == Problem::Dangling).then_some(Place(12));
    let mut violation = violation(action, problem);
    let made = if matches!(storage, Storage::Heap(_)) { Place(11) } else { Place(2) };
    violation.allocation =
        violation.allocation.map(|old| Allocation { storage, made, ended, ..old });
    violation
}

fn bare(address: usize, action: Action, problem: Problem) -> Violation {
    Violation { address, allocation: None, ..violation(action, problem) }
}

fn invalidated(kind: ReferenceKind, by: Action) -> Problem {
    Problem::Invalidated { culprit: reference(kind, 3), by: event(by, 7) }
}

fn render_all(violations: &[Violation]) -> String {
    violations.iter().map(|violation| render(violation, "program.txt", false)).collect()
}

#[test]
fn aliasing() {
    let (culprit, argument) = (|| reference(Mutable, 3), |kind| reference(kind, 10));
    let written = event(Write, 6);
    let protected = |kind, written| Problem::Protected { protector: argument(kind), written };
    expect_file!["aliasing.txt"].assert_eq(&render_all(&[
        violation(Write, invalidated(Mutable, Write)),
        violation(Retag, invalidated(Shared, Release)),
        violation(Free, invalidated(ReferenceKind::Box, Write)),
        Violation {
            pointer: Some(reference(Shared, 5)),
            ancestry: vec![reference(ReferenceKind::Owner, 2), culprit(), reference(Mutable, 4)],
            ..violation(Read, invalidated(Mutable, Write))
        },
        violation(Write, Problem::WriteThroughShared { culprit: reference(Shared, 5) }),
        violation(
            Write,
            Problem::WriteAfterFreeze { culprit: culprit(), written, by: event(Retag, 5) },
        ),
        violation(
            Write,
            Problem::WriteAfterConflict { culprit: argument(Mutable), by: event(Read, 7) },
        ),
        Violation { pointer: Some(culprit()), ..violation(Write, protected(Shared, None)) },
        violation(Read, protected(Mutable, Some(written))),
        violation(Read, protected(InPlace, Some(written))),
        violation(Free, Problem::FreeProtected { protector: argument(Mutable) }),
        violation(Write, Problem::NotExposed { cause: None }),
        violation(Read, Problem::NotExposed { cause: Some(invalidated(Mutable, Write).into()) }),
    ]));
}

#[test]
fn memory() {
    let heap = Storage::Heap(Family::Rust);
    let freed_as =
        |family, size, align| stored(heap, Free, Problem::MismatchedFree { family, size, align });
    expect_file!["memory.txt"].assert_eq(&render_all(&[
        stored(heap, Read, Problem::Dangling),
        stored(heap, Free, Problem::Dangling),
        stored(Storage::Stack, Retag, Problem::Dangling),
        stored(Storage::ThreadLocal, Write, Problem::Dangling),
        bare(START, Read, Problem::Dangling),
        Violation { address: START + 1, ..violation(Write, Problem::OutOfBounds) },
        Violation { address: START - 4, ..stored(heap, Offset, Problem::OutOfBounds) },
        stored(Storage::Constant, Write, Problem::WriteToConstant),
        bare(0, Read, Problem::Null),
        bare(8, Retag, Problem::Null),
        bare(START, Read, Problem::NoProvenance),
        violation(Free, Problem::InvalidFree),
        Violation { address: START + 1, ..stored(heap, Free, Problem::InvalidFree) },
        freed_as(Family::Malloc, 0, 0),
        freed_as(Family::Rust, 8, 4),
        freed_as(Family::Rust, 4, 1),
        bare(0, Allocate, Problem::InvalidRequest { size: 8, align: 3 }),
        bare(0, Allocate, Problem::InvalidRequest { size: usize::MAX, align: 1 }),
        bare(0, Read, Problem::Unreachable),
    ]));
}

#[test]
fn missing_source_and_missing_places() {
    let known = violation(Write, invalidated(Mutable, Write));
    let problem = Problem::Invalidated { culprit: reference(Mutable, 0), by: event(Write, 0) };
    let unknown = Violation {
        event: event(Write, 0),
        ancestry: vec![reference(Mutable, 4)],
        ..violation(Write, problem)
    };
    let reports = [known, unknown].map(|violation| render(&violation, "no such file.rs", false));
    expect_file!["missing.txt"].assert_eq(&reports.concat());
}

#[test]
fn colour_is_optional() {
    let violation = violation(Write, invalidated(Mutable, Write));
    assert!(render(&violation, "program.txt", true).contains('\x1b'));
    assert!(!render(&violation, "program.txt", false).contains('\x1b'));
}
