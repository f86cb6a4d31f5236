//! Frees the old nodes, of all threads, that marking has not found.

use bsan_report::violation::Storage;

use super::sweep::{Generation, Sweeper};
use crate::allocations::blocks;
use crate::store::node::Record;
use crate::store::{Flag, Id, Nursery, State, Tree, pool};

/// The freed nodes are shared out in lists of about this many places' worth.
const NODES_PER_LIST: usize = 2048;

pub fn clear_marks() {
    let is_old = |node: &Id| node.flags.get() & (Flag::USED | Flag::YOUNG) == Flag::USED;
    pool::all().filter(is_old).for_each(|node| node.set_seen(false));
}

/// Returns the work that another sweep would take, in nodes.
pub fn sweep(nursery: &mut Nursery, sweeper: &mut Sweeper) -> usize {
    sweeper.visits = 0;
    let mut ended = Vec::new();
    for_each(nursery, pool::all(), |nursery, root| {
        let tree = root.is(Flag::ROOT).then(|| Tree::lock(root)).filter(|_| root.is(Flag::ROOT));
        match tree {
            Some(tree) if tree.has(State::DEAD) => ended.push(root.tag()),
            Some(tree) => sweep_live(&tree, nursery, sweeper),
            None => {}
        }
    });
    // A dead allocation's nodes are kept only to say where a dangling pointer came from.
    let mut used = 0;
    for_each(nursery, pool::all(), |nursery, node| {
        let is_dangling = || !node.is(Flag::ROOT) && node.root().has_state(State::DEAD);
        if node.is(Flag::USED) && is_dangling() && !free_if_unnamed(nursery, node.tag()) {
            node.root().set_seen(true);
        }
        used += usize::from(node.is(Flag::USED));
    });
    for_each(nursery, ended.into_iter(), |nursery, root| {
        used = used.saturating_sub(free_if_unnamed(nursery, root).into());
    });
    // Its lists may have grown as long as the largest tree.
    used.max(pool::all().len() / 4) + std::mem::take(sweeper).visits / 4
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

/// For a node of an allocation that has ended.
fn free_if_unnamed(nursery: &mut Nursery, tag: bsan_abi::Provenance) -> bool {
    let Some((tree, node)) = Tree::of(tag) else { return false };
    let is_unnamed =
        tree.has(State::DEAD) && !node.is(Flag::YOUNG | Flag::PROTECTED) && !node.is_seen();
    if is_unnamed {
        node.drop_exceptions();
        nursery.free.give(node);
    }
    is_unnamed
}
