//! Frees the old nodes, of all threads, that marking has not found.

use bsan_report::violation::Storage;

use super::sweep::{Generation, Sweeper};
use crate::allocations::blocks;
use crate::store::node::Record;
use crate::store::{Flag, Id, Nursery, State, Tree, pool};

/// The freed nodes are shared out in lists of about this many places' worth.
const NODES_PER_LIST: usize = 2048;

/// Only a major collection frees such a node. A young one of an ended allocation may be freed at any
/// moment, with no lock.
fn is_old(node: Id) -> bool {
    node.flags.get() & (Flag::USED | Flag::YOUNG) == Flag::USED
}

pub fn clear_marks() {
    pool::all().filter(|&node| is_old(node)).for_each(|node| node.set_seen(false));
}

/// Returns the work that another sweep would take, in nodes. `nodes` is asked anew for each pass,
/// since the table grows meanwhile.
pub fn sweep<Nodes: ExactSizeIterator<Item = Id>>(
    nodes: impl Fn() -> Nodes,
    nursery: &mut Nursery,
    sweeper: &mut Sweeper,
) -> usize {
    sweeper.visits = 0;
    let mut ended = Vec::new();
    for_each(nursery, nodes(), |nursery, root| {
        // A young root has no old nodes.
        match (is_old(root) && root.is(Flag::ROOT)).then(|| Tree::lock(root)) {
            Some(tree) if tree.has(State::DEAD) => ended.push(root),
            Some(tree) => sweep_live(&tree, nursery, sweeper),
            None => {}
        }
    });
    // A dead allocation's nodes are kept only to say where a dangling pointer came from.
    let mut used = 0;
    for_each(nursery, nodes(), |nursery, node| {
        let is_dangling = node.flags.get() & (Flag::USED | Flag::ROOT) == Flag::USED
            && is_old(node.root())
            && node.root().has_state(State::DEAD);
        if is_dangling && !(is_old(node) && free_if_unnamed(nursery, node)) {
            node.root().set_seen(true);
        }
        used += usize::from(node.is(Flag::USED));
    });
    for_each(nursery, ended.into_iter(), |nursery, root| {
        used = used.saturating_sub(free_if_unnamed(nursery, root).into());
    });
    // Its lists may have grown as long as the largest tree.
    used.max(nodes().len() / 4) + std::mem::take(sweeper).visits / 4
}

fn for_each<T>(
    nursery: &mut Nursery,
    items: impl Iterator<Item = T>,
    mut visit: impl FnMut(&mut Nursery, T),
) {
    for (count, item) in items.enumerate() {
        visit(nursery, item);
        if count % NODES_PER_LIST == NODES_PER_LIST - 1 {
            nursery.free.share();
        }
    }
    nursery.free.share();
}

pub fn sweep_live(tree: &Tree, nursery: &mut Nursery, sweeper: &mut Sweeper) {
    let root = tree.root;
    if root.older.get() != Id::NONE {
        sweeper.sweep(tree, nursery, Generation::Old);
    }
    let is_listed = || matches!(root.storage(), Storage::Heap(_)) && blocks::is_listed(root);
    let is_findable = || tree.has(State::PERMANENT | State::EXPOSED) || is_listed();
    if !(root.is(Flag::YOUNG) || root.is_seen() || root.older.get() != Id::NONE || is_findable()) {
        tree.replace_record(nursery, Record::Bare);
        nursery.free.give(root);
    }
}

/// Frees an old node, if its allocation has ended and no pointer names it.
fn free_if_unnamed(nursery: &mut Nursery, node: Id) -> bool {
    let tree = Tree::lock(node.root());
    let is_unnamed = tree.has(State::DEAD) && !node.is(Flag::PROTECTED) && !node.is_seen();
    if is_unnamed {
        node.drop_exceptions();
        nursery.free.give(node);
    }
    is_unnamed
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::time::Duration;

    use bsan_abi::RetagInfo;

    use super::*;
    use crate::testing::{Cells, Harness};

    /// The life of a local that is borrowed once. Returns its two nodes.
    fn live_and_die(harness: &mut Harness) -> [Id; 2] {
        let slot = harness.begin_slot(8);
        let flags = RetagInfo::MUTABLE | RetagInfo::FREEZE;
        let reference = harness.retag(slot, 0..8, flags, Cells::ALL).unwrap();
        harness.end_slot(slot).unwrap();
        harness.collect(&[], false);
        [slot, reference].map(Id::of)
    }

    #[test]
    fn it_leaves_alone_the_nodes_that_another_thread_is_reusing() {
        let mut harness = Harness::new(8);
        harness.collect(&[harness.root()], false);
        let nodes = live_and_die(&mut harness);
        let is_done = AtomicBool::new(false);
        let are_reused = std::thread::scope(|scope| {
            scope.spawn(|| {
                let (mut nursery, mut sweeper) = Default::default();
                while !is_done.load(Relaxed) {
                    sweep(|| nodes.into_iter(), &mut nursery, &mut sweeper);
                }
            });
            let are_reused = (0..200_000).all(|_| live_and_die(&mut harness) == nodes);
            is_done.store(true, Relaxed);
            are_reused
        });
        assert!(are_reused);
    }

    #[test]
    fn an_ended_allocation_stays_ended_while_it_is_locked() {
        let mut harness = Harness::new(8);
        harness.collect(&[harness.root()], false);
        let slot = harness.begin_slot(8);
        harness.end_slot(slot).unwrap();
        let (tree, _) = Tree::of(slot).unwrap();
        harness.collect(&[], false);
        std::thread::scope(|scope| {
            let holder = scope.spawn(move || {
                std::thread::sleep(Duration::from_millis(50));
                tree.has(State::DEAD)
            });
            let next = harness.begin_slot(8);
            assert_eq!(Id::of(next), Id::of(slot));
            assert!(holder.join().unwrap());
            harness.end_slot(next).unwrap();
        });
    }
}
