//! The forms that an allocation takes, and its end.

use bsan_report::violation::Place;

use crate::cache::{self, Change, log, ranges, replay};
use crate::model::{access, explicit, protectors};
use crate::store::node::Record;
use crate::store::{Flag, Id, Nursery, State, Tree, Verdict};

/// The only node that any pointer has, as in a box. With nothing foreign to it, it may as well be the
/// root, whose writes need no record. `newest` is the newest node that counts.
#[inline(always)]
pub fn sole_owner(tree: &Tree, newest: Id) -> Option<Id> {
    const IN_THE_WAY: State = State::EXPOSED.union(State::READ_ONLY).union(State::HAS_DISABLED);
    let is_sole = tree.state().get() & (State::UNNAMED | IN_THE_WAY) == State::UNNAMED
        && newest.flags.get() & (Flag::UNIQUE | Flag::PROTECTED) == Flag::UNIQUE
        && newest.older.get() == Id::NONE;
    is_sole.then_some(newest)
}

/// Whether there is no node that a write could affect.
#[inline(always)]
pub(super) fn is_treeless(tree: &Tree) -> bool {
    let newest = tree.root.older.get();
    newest == Id::NONE || (tree.existing_history().is_none() && sole_owner(tree, newest).is_some())
}

/// Brings the history or the table up to date.
pub fn settle(tree: &Tree, nursery: &mut Nursery) {
    if tree.has(State::EXPLICIT) {
        explicit::current_table(tree, nursery);
    } else {
        replay::flush(tree);
    }
}

/// With no node left, the allocation is as it was before its first retag.
#[inline(always)]
pub fn forget_writes(tree: &Tree, nursery: &mut Nursery) {
    tree.replace_record(nursery, Record::Bare);
    tree.state().remove(State::HAS_DISABLED | State::RESERVED_IM | State::EXPLICIT);
    let all = 0..tree.size();
    if !tree.has(State::WATCHED) && !all.is_empty() {
        ranges::add_reads(tree, tree.root, &all);
        if !tree.has(State::READ_ONLY) {
            ranges::add_writes(tree, tree.root, &all);
        }
    }
}

/// Checks that the allocation may be freed through a node.
#[inline(always)]
pub fn check_free(tree: &Tree, nursery: &mut Nursery, via: Id) -> Verdict {
    #[inline(never)]
    fn check_as_write(tree: &Tree, nursery: &mut Nursery, via: Id) -> Verdict {
        let all = 0..tree.size();
        if tree.has(State::EXPLICIT) {
            return explicit::check_free(tree, nursery, Some(via));
        }
        if !all.is_empty() {
            access::check_writable(tree, via, &all)?;
            if tree
                .existing_history()
                .is_some_and(|it| log::admit_write(tree, &mut it.log, via, &all).is_none())
            {
                replay::flush(tree);
                let history = tree.history(nursery);
                access::check_write(tree, nursery, history, via, &all)?;
            }
            protectors::write(tree, nursery, via, &all, false)?;
        }
        protectors::check_free(tree, via)
    }
    if tree.has(State::SILENT) {
        Ok(())
    } else if via == tree.root && tree.newest_protector().is_none() {
        protectors::check_lock_free(tree, &(0..tree.size()))
    } else {
        check_as_write(tree, nursery, via)
    }
}

/// Its nodes stay, to explain a later use, until no pointer names them.
#[inline(always)]
pub fn end(tree: &Tree, nursery: &mut Nursery, place: Place) {
    cache::invalidate(tree, Change::Everything);
    tree.replace_record(nursery, Record::Ended(place));
    tree.state()
        .publish(tree.state().get().difference(State::PERMANENT | State::EXPLICIT) | State::DEAD);
}
