//! Traces that are too particular for random ones: what may follow once a shared object is quiescent.

use bsan_abi::{Provenance, RetagInfo};
use bsan_core::testing::{Call, Cells, Harness};
use bsan_report::violation::Problem;

const SIZE: usize = 8;
const PLAIN: std::ops::Range<usize> = 0..4;
const CELL: std::ops::Range<usize> = 4..8;
const MUTABLE: u64 = RetagInfo::MUTABLE | RetagInfo::FREEZE;

struct Object {
    harness: Harness,
    root: Provenance,
    cells: Cells,
}

impl Object {
    fn new() -> Self {
        let harness = Harness::new(SIZE);
        Self { root: harness.root(), harness, cells: Cells::new(&[CELL]) }
    }

    fn share(&mut self, parent: Provenance) -> Provenance {
        self.harness.retag(parent, 0..SIZE, 0, self.cells).unwrap()
    }

    /// Repeats a retag until it gives the same node twice.
    fn share_often(&mut self, parent: Provenance) -> Provenance {
        let tags: Vec<_> = (0..4).map(|_| self.share(parent)).collect();
        assert_eq!(tags[2], tags[3]);
        tags[3]
    }

    /// Repeats a call until it is given the node of the one before, and stays in that one.
    fn call_without_lock(&mut self) -> Call {
        let mut previous = Provenance::UNKNOWN;
        for _ in 0..20 {
            let call = self.harness.begin_call(self.root, 0..SIZE, 0, self.cells).unwrap();
            if std::mem::replace(&mut previous, call.argument) == call.argument {
                return call;
            }
            self.harness.end_call(call);
        }
        panic!("every call makes a node");
    }

    /// Writes a cell through two references in turn, until the writes are remembered.
    fn make_quiescent(&mut self, parent: Provenance) -> Provenance {
        let first = self.share(parent);
        let second = self.harness.retag(parent, 0..SIZE, 0, Cells::new(&[CELL])).unwrap();
        for via in [first, second].repeat(8) {
            self.harness.write(via, CELL).unwrap();
        }
        second
    }

    /// The birth of a unique protector does that.
    fn empty_caches(&mut self) {
        let call = self.harness.begin_call(self.root, 0..0, MUTABLE, Cells::ALL).unwrap();
        self.harness.end_call(call);
    }

    /// Two pointers are exposed, and a wildcard is used.
    fn make_explicit(&mut self) {
        let other = self.share(self.root);
        [self.root, other].into_iter().for_each(|pointer| self.harness.expose(pointer));
        self.harness.read(Provenance::WILDCARD, CELL).unwrap();
    }
}

#[track_caller]
fn assert_protected(verdict: Result<(), Box<Problem>>) {
    assert!(matches!(*verdict.unwrap_err(), Problem::Protected { .. }));
}

#[test]
fn a_lock_free_protector_outlasts_the_last_pointer_and_later_ones() {
    let mut object = Object::new();
    let _first = object.call_without_lock();
    object.harness.switch_to(1);
    let second = object.call_without_lock();
    object.harness.end_call(second);
    object.harness.collect(&[], true);
    object.harness.write(object.root, CELL).unwrap();
    assert_protected(object.harness.write(object.root, PLAIN));
}

#[test]
fn a_lock_free_protector_forbids_a_free() {
    let mut object = Object::new();
    let _call = object.call_without_lock();
    assert_protected(object.harness.free(object.root));
}

#[test]
fn a_lock_free_protector_holds_once_permissions_are_explicit() {
    let mut object = Object::new();
    let _call = object.call_without_lock();
    object.make_explicit();
    assert_protected(object.harness.write(Provenance::WILDCARD, PLAIN));
    assert_protected(object.harness.free(Provenance::WILDCARD));
}

#[test]
fn the_end_of_a_lock_free_protector_reads_for_a_newer_protector() {
    let mut object = Object::new();
    let shared = object.call_without_lock();
    object.harness.switch_to(1);
    let unique = object.harness.begin_call(object.root, PLAIN, MUTABLE, Cells::ALL).unwrap();
    object.harness.end_call(shared);
    let problem = object.harness.write(unique.argument, PLAIN).unwrap_err();
    assert!(matches!(*problem, Problem::WriteAfterConflict { .. }));
}

#[test]
fn a_repeated_retag_reads_for_a_newer_protector() {
    let mut object = Object::new();
    object.share_often(object.root);
    let unique = object.harness.begin_call(object.root, PLAIN, MUTABLE, Cells::ALL).unwrap();
    object.share(object.root);
    assert!(object.harness.write(unique.argument, PLAIN).is_err());
}

#[test]
fn a_repeated_write_fails_once_its_owner_is_frozen() {
    let mut object = Object::new();
    let owner = object.harness.retag(object.root, 0..SIZE, MUTABLE, Cells::ALL).unwrap();
    let shared = object.make_quiescent(owner);
    object.harness.read(object.root, CELL).unwrap();
    assert!(object.harness.write(shared, CELL).is_err());
}

#[test]
fn a_repeated_write_fails_once_its_owner_is_disabled_and_in_later_versions() {
    let mut object = Object::new();
    let owner = object.harness.retag(object.root, 0..SIZE, MUTABLE, Cells::ALL).unwrap();
    let shared = object.make_quiescent(owner);
    object.harness.write(object.root, CELL).unwrap();
    assert!(object.harness.write(shared, CELL).is_err());
    object.make_quiescent(object.root);
    assert!(object.harness.write(shared, CELL).is_err());
}

#[test]
fn a_repeated_read_allows_no_write() {
    let mut object = Object::new();
    let frozen = object.harness.retag(object.root, PLAIN, RetagInfo::FREEZE, Cells::ALL).unwrap();
    object.empty_caches();
    object.make_quiescent(object.root);
    object.harness.read(frozen, PLAIN).unwrap();
    assert!(object.harness.write(frozen, PLAIN).is_err());
}

#[test]
fn a_node_that_is_found_intact_again_is_disabled_by_a_write() {
    let mut object = Object::new();
    let shared = object.share(object.root);
    object.empty_caches();
    assert_eq!(object.share(shared), shared);
    object.harness.write(object.root, PLAIN).unwrap();
    assert!(object.harness.read(shared, PLAIN).is_err());
}

#[test]
fn a_wildcard_that_goes_unchecked_gives_no_node() {
    let mut object = Object::new();
    object.harness.expose(object.root);
    object.share_often(Provenance::WILDCARD);
    object.harness.give_up_on_wildcards();
    assert_eq!(object.share(Provenance::WILDCARD), Provenance::WILDCARD);
}

/// The exposure looks only at the newest nodes for one that came from a wildcard.
#[test]
fn a_wildcard_gives_a_new_node_once_another_pointer_is_exposed() {
    for is_reborrowed in [false, true] {
        let mut object = Object::new();
        let frozen =
            object.harness.retag(object.root, 0..SIZE, RetagInfo::FREEZE, Cells::ALL).unwrap();
        object.harness.expose(frozen);
        let earlier = object.share_often(Provenance::WILDCARD);
        for _ in 0..200 {
            object.harness.retag(object.root, PLAIN, RetagInfo::FREEZE, Cells::ALL).unwrap();
        }
        object.harness.expose(object.root);
        if is_reborrowed {
            object.share(earlier);
        }
        let shared = object.share(Provenance::WILDCARD);
        object.harness.write(shared, CELL).unwrap();
    }
}

#[test]
fn a_node_that_serves_again_outlasts_a_collection_under_way() {
    let mut object = Object::new();
    let shared = object.share_often(object.root);
    object.harness.collect(&[object.root, shared], false);
    object.harness.begin_major(&[object.root]);
    assert_eq!(object.share(object.root), shared);
    object.harness.finish_major();
    assert_eq!(object.harness.node_count(), 1);
}

/// Only the last-write form can say whether a node is as good as new.
#[test]
fn no_node_serves_again_while_permissions_are_explicit() {
    let mut object = Object::new();
    object.make_explicit();
    let tags: Vec<_> = (0..4).map(|_| object.share(Provenance::WILDCARD)).collect();
    assert_ne!(tags[2], tags[3]);
}

#[test]
fn a_protector_far_out_serves_its_own_thread_and_no_other() {
    let mut harness = Harness::new(SIZE);
    let share = |harness: &mut Harness, parent| {
        harness.begin_call(parent, 0..SIZE, RetagInfo::FREEZE, Cells::ALL).unwrap()
    };
    let (root, slot) = (harness.root(), harness.begin_slot(SIZE));
    let mut calls = vec![share(&mut harness, root)];
    let held = calls[0].argument;
    for _ in 0..2 {
        calls.extend((0..50).map(|_| share(&mut harness, slot)));
        calls.push(share(&mut harness, held));
        assert_eq!(calls.last().unwrap().argument, held);
    }

    harness.switch_to(1);
    let others = [slot, held].map(|parent| share(&mut harness, parent));
    calls.into_iter().rev().for_each(|call| harness.end_call(call));
    assert_protected(harness.write(root, 0..SIZE));
    others.into_iter().rev().for_each(|call| harness.end_call(call));
    harness.end_slot(slot).unwrap();
}
