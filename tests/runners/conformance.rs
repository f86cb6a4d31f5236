//! Holds the test programs against the list of behaviours in `tests/conformance.md`.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use bsan_tests::program::{self, KNOWN_MISSES, Program, SUITE};
use bsan_tests::repository;

/// Each behaviour's identifier, and whether it is undefined.
fn behaviours() -> BTreeMap<String, bool> {
    let list = fs::read_to_string(repository().join("tests/conformance.md")).unwrap();
    let rows = list.lines().filter_map(|row| {
        let mut cells = row.strip_prefix("| `")?.split('|');
        let id = cells.next()?.trim_end_matches(['`', ' ']);
        Some((id.to_owned(), cells.next()?.trim() == "UB"))
    });
    rows.collect()
}

fn programs(directory: &str) -> Vec<Program> {
    program::read_all(Path::new(directory)).unwrap()
}

#[test]
fn the_cases_cover_exactly_the_listed_behaviours() {
    let behaviours = behaviours();
    let mut untested = behaviours.clone();
    for program in [SUITE, KNOWN_MISSES].into_iter().flat_map(programs) {
        for case in &program.cases {
            for id in &case.covers {
                let place = format!("{}, case {}", program.path.display(), case.name);
                let undefined = behaviours.get(id).unwrap_or_else(|| panic!("{place}: no `{id}`"));
                assert_eq!(*undefined, case.fault.is_some(), "{place}: not the verdict of `{id}`");
                untested.remove(id);
            }
        }
    }
    assert!(untested.is_empty(), "no case covers {:?}", untested.keys());
}

#[test]
fn every_known_miss_is_documented() {
    let limits = fs::read_to_string(repository().join("docs/limits.md")).unwrap();
    for program in programs(KNOWN_MISSES) {
        let name = program.path.strip_prefix(KNOWN_MISSES).unwrap().to_str().unwrap();
        assert!(limits.contains(name), "docs/limits.md does not mention {name}");
    }
}
