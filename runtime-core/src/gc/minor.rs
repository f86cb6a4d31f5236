//! Frees the young nodes of one thread that marking has not found.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use super::sweep::{Generation, Sweeper};
use crate::cache::replay;
use crate::store::{Flag, Id, Nursery, State, Tree, pool};

/// Roots are fetched into the processor's cache this far ahead.
const LOOKAHEAD: usize = 6;

pub fn sweep(nursery: &mut Nursery, sweeper: &mut Sweeper) {
    let mut touched = std::mem::take(&mut nursery.touched);
    for (index, &tag) in touched.iter().enumerate() {
        touched.get(index + LOOKAHEAD).inspect(|&&later| Id::of(later).prefetch());
        touched.get(index + LOOKAHEAD / 2).inspect(|&&soon| Id::of(soon).older.get().prefetch());
        if Id::of(tag).has_state(State::DEAD) {
            continue;
        }
        let Some((tree, root)) = Tree::of_live(tag) else { continue };
        if root.allocation().nursery.get() == nursery.id {
            sweeper.sweep(&tree, nursery, Generation::Young);
        } else {
            replay::flush(&tree);
            tree.existing_history()
                .into_iter()
                .for_each(|it| nursery.give_log(&mut it.log.accesses));
        }
    }
    touched.clear();
    nursery.touched = touched;
    recycle(nursery);
    // Whoever locks one of them now sees its new tag, or else the nursery sees the lock.
    fence(SeqCst);
    nursery.start_afresh();
}

/// Newest first, so that a dangling reference keeps its root.
fn recycle(nursery: &mut Nursery) {
    for index in (0..nursery.born).rev() {
        nursery.tags.get(index.wrapping_sub(LOOKAHEAD)).inspect(|&&later| Id::of(later).prefetch());
        let tag = nursery.tags[index];
        let node = Id::of(tag);
        let is_dead = node.flags.get() == Flag::SWEPT || is_dangling_and_unnamed(node);
        // Another thread may have made it old, and a major collection have freed it since.
        nursery.tags[index] = if is_dead && node.tag() == tag {
            node.drop_exceptions();
            pool::retire(node)
        } else {
            keep(nursery, tag);
            nursery.free.take().tag()
        };
    }
}

/// Nothing adds to or walks the tree of an allocation that has ended, so this needs no lock.
#[inline(always)]
fn is_dangling_and_unnamed(node: Id) -> bool {
    node.root().allocation().state.acquire().contains(State::DEAD)
        && node.flags.get() & (Flag::YOUNG | Flag::PROTECTED) == Flag::YOUNG
        && !node.is_seen()
}

#[inline(never)]
fn keep(nursery: &mut Nursery, tag: bsan_abi::Provenance) {
    if let Some((tree, node)) = Id::of(tag).is(Flag::YOUNG).then(|| Tree::of(tag)).flatten() {
        nursery.promote(node);
        nursery.promote(tree.root);
    }
}
