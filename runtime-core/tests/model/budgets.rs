//! Traces that are too long for the textbook: what wildcards may cost, and what happens beyond that.

use bsan_abi::{Provenance, RetagInfo};
use bsan_core::testing::{Cells, Harness};

const SIZE: usize = 8;

fn reborrow(harness: &mut Harness, parent: Provenance) -> Provenance {
    harness.retag(parent, 0..SIZE, RetagInfo::MUTABLE | RetagInfo::FREEZE, Cells::ALL).unwrap()
}

/// Both the root and a child of it are exposed.
fn ambiguous() -> (Harness, Provenance) {
    let mut harness = Harness::new(SIZE);
    let root = harness.root();
    let child = reborrow(&mut harness, root);
    harness.expose(root);
    harness.expose(child);
    (harness, child)
}

fn write_until_the_budget_ends(harness: &mut Harness, via: Provenance) {
    for _ in 0..100_000 {
        harness.write(via, 0..SIZE).unwrap();
        harness.read(Provenance::WILDCARD, 0..SIZE).unwrap();
        if !harness.is_exact() {
            return;
        }
    }
    panic!("the budget has no end");
}

#[test]
fn exposed_nodes_do_not_pile_up() {
    let mut harness = Harness::new(SIZE);
    let root = harness.root();
    for round in 0..5000 {
        let child = reborrow(&mut harness, root);
        harness.expose(child);
        harness.write(Provenance::WILDCARD, 0..SIZE).unwrap();
        harness.collect(&[], round % 10 == 0);
        assert!(harness.node_count() < 100);
    }
}

#[test]
fn tagged_pointers_are_still_checked_beyond_the_budget() {
    let (mut harness, child) = ambiguous();
    write_until_the_budget_ends(&mut harness, child);
    harness.write(harness.root(), 0..SIZE).unwrap();
    assert!(harness.read(child, 0..SIZE).is_err());
}

#[test]
fn a_detached_reference_is_not_taken_for_a_stranger_beyond_the_budget() {
    let (mut harness, child) = ambiguous();
    let detached = reborrow(&mut harness, Provenance::WILDCARD);
    harness.expose(detached);
    write_until_the_budget_ends(&mut harness, detached);
    harness.write(detached, 0..SIZE).unwrap();
    harness.write(child, 0..SIZE).unwrap();
    assert!(harness.read(detached, 1..SIZE + 1).is_err());
}

#[test]
fn a_shared_heir_of_a_writer_lets_no_wildcard_write() {
    let mut harness = Harness::new(SIZE);
    let root = harness.root();
    let (stale, writer) = (reborrow(&mut harness, root), reborrow(&mut harness, root));
    harness.write(writer, 0..SIZE).unwrap();
    let heir = harness.retag(writer, 0..SIZE, RetagInfo::FREEZE, Cells::ALL).unwrap();
    harness.collect(&[root, stale, heir], false);
    harness.expose(heir);
    harness.expose(stale);
    assert!(harness.write(Provenance::WILDCARD, 0..SIZE).is_err());
}
