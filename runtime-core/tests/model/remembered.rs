//! Traces that are too particular for random ones: what is remembered must lapse when the tree changes.

use std::ops::Range;

use bsan_abi::{Provenance, RetagInfo};
use bsan_core::testing::{Cells, Harness};
use bsan_report::violation::Problem;

const SIZE: usize = 4096;
const MUTABLE: u64 = RetagInfo::MUTABLE | RetagInfo::FREEZE;
/// They are too far apart for one node's cached ranges.
const CELLS: [Range<usize>; 3] = [0..4, 200..204, 400..404];

fn share(harness: &mut Harness, parent: Provenance) -> Provenance {
    harness.retag(parent, 0..SIZE, 0, Cells::new(&CELLS)).unwrap()
}

fn write_often(harness: &mut Harness, via: Provenance, cells: &[Range<usize>]) {
    for cell in cells.iter().cycle().take(20 * cells.len()) {
        harness.write(via, cell.clone()).unwrap();
    }
}

/// Gives a shared reference under a unique one, whose writes the thread remembers.
fn quiescent() -> (Harness, Provenance) {
    let mut harness = Harness::new(SIZE);
    let owner = harness.retag(harness.root(), 0..SIZE, MUTABLE, Cells::ALL).unwrap();
    let shared = share(&mut harness, owner);
    write_often(&mut harness, shared, &CELLS);
    (harness, shared)
}

#[test]
fn a_foreign_write_ends_quiescence() {
    let (mut harness, shared) = quiescent();
    harness.write(harness.root(), CELLS[0].clone()).unwrap();
    let problem = harness.write(shared, CELLS[0].clone()).unwrap_err();
    assert!(matches!(*problem, Problem::Invalidated { .. }));
}

#[test]
fn a_foreign_read_ends_quiescence() {
    let (mut harness, shared) = quiescent();
    harness.read(harness.root(), CELLS[0].clone()).unwrap();
    let problem = harness.write(shared, CELLS[0].clone()).unwrap_err();
    assert!(matches!(*problem, Problem::WriteAfterFreeze { .. }));
}

#[test]
fn a_later_quiescence_does_not_renew_what_was_remembered() {
    let (mut harness, shared) = quiescent();
    let root = harness.root();
    let other = share(&mut harness, root);
    write_often(&mut harness, other, &CELLS);
    let problem = harness.write(shared, CELLS[0].clone()).unwrap_err();
    assert!(matches!(*problem, Problem::Invalidated { .. }));
}

#[test]
fn a_unique_protector_ends_quiescence() {
    let mut harness = Harness::new(SIZE);
    let root = harness.root();
    let shared = share(&mut harness, root);
    write_often(&mut harness, shared, &CELLS);
    harness.read(root, 0..SIZE).unwrap();
    write_often(&mut harness, shared, &CELLS);
    let _call = harness.begin_call(root, CELLS[0].clone(), MUTABLE, Cells::ALL).unwrap();
    let problem = harness.write(shared, CELLS[0].clone()).unwrap_err();
    assert!(matches!(*problem, Problem::Protected { .. }));
}

#[test]
fn a_write_after_a_birth_is_no_repeat() {
    let mut harness = Harness::new(SIZE);
    let root = harness.root();
    let shared = share(&mut harness, root);
    write_often(&mut harness, shared, &CELLS);
    let newborn = harness.retag(root, CELLS[2].clone(), MUTABLE, Cells::ALL).unwrap();
    write_often(&mut harness, shared, &CELLS[..2]);
    harness.write(shared, CELLS[2].clone()).unwrap();
    let problem = harness.read(newborn, CELLS[2].clone()).unwrap_err();
    assert!(matches!(*problem, Problem::Invalidated { .. }));
}

#[test]
fn an_outer_protector_disables_what_was_born_beside_an_inner_one() {
    let mut harness = Harness::new(8);
    let outer = harness.begin_call(harness.root(), 0..4, MUTABLE, Cells::ALL).unwrap();
    harness.write(outer.argument, 0..4).unwrap();
    let inner = harness.begin_call(outer.argument, 0..2, MUTABLE, Cells::ALL).unwrap();
    let outsider = harness.retag(harness.root(), 4..8, MUTABLE, Cells::ALL).unwrap();
    harness.end_call(inner);
    harness.end_call(outer);
    let problem = harness.read(outsider, 2..4).unwrap_err();
    assert!(matches!(*problem, Problem::Invalidated { .. }));
}

#[test]
fn a_span_that_one_node_has_read_is_new_to_another() {
    let mut harness = Harness::new(SIZE);
    let root = harness.root();
    let owner = harness.retag(root, 0..SIZE, MUTABLE, Cells::ALL).unwrap();
    for offset in (0..SIZE).step_by(100) {
        let element = harness.retag(owner, offset..offset + 1, MUTABLE, Cells::ALL).unwrap();
        harness.write(element, offset..offset + 1).unwrap();
    }
    for reader in [owner, root] {
        harness.read(reader, 0..SIZE).unwrap();
    }
    let problem = harness.write(owner, 0..1).unwrap_err();
    assert!(matches!(*problem, Problem::WriteAfterFreeze { .. }));
}
