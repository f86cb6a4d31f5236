//! The end of a protector.

use std::ops::ControlFlow;

use super::access::disable;
use super::protectors::{is_above, note_conflict};
use crate::store::{Flag, Id, Mark, State, Tree};

/// The end of a protector looks at this many newer nodes and last writes for ones that it disables,
/// and climbs this far from each.
const MAX_RELEASE_VISITS: usize = 64;

/// Whether the end of a protector can affect no other node.
#[inline(always)]
pub fn ends_alone(tree: &Tree, ended: Id) -> bool {
    tree.newest_protector() == Some(ended) && !ended.is(Flag::FOREIGN_BIRTHS | Flag::EXCEPTIONS)
}

/// For a protector that [ends alone](ends_alone).
#[inline(always)]
pub fn pop(tree: &Tree, ended: Id) {
    let older = ended.reference().older_protector.get();
    tree.root.allocation().newest_protector.set(older);
    ended.flags.remove(Flag::PROTECTED);
    if older == Id::NONE && tree.has(State::CONFLICTED) {
        tree.state().remove(State::CONFLICTED);
    }
}

/// Ends any protector. That repeats its accesses, for the nodes that were born beside it meanwhile:
/// its reads here, and its writes in [`disable_outsiders`] for the nodes that are returned.
pub fn release(tree: &Tree, ended: Id, mark: Mark) -> Vec<Id> {
    let is_live = !tree.has(State::DEAD | State::SILENT | State::EXPLICIT);
    let older = ended.reference().older_protector.get();
    let mut has_foreign_births = ended.is(Flag::FOREIGN_BIRTHS);
    for newer in tree.protectors().take_while(|&protector| protector != ended) {
        has_foreign_births |= newer.is(Flag::FOREIGN_BIRTHS);
        if is_live && newer.is(Flag::UNIQUE) && !is_above(ended, newer) {
            let own = ended.cells().plain_parts(ended.range(), ended.range());
            let mut accessed: Vec<_> =
                if ended.is(Flag::CELLS) { own.collect() } else { vec![ended.range()] };
            accessed.extend(ended.exceptions().iter().flat_map(|rare| rare.accessed.ranges()));
            for bytes in accessed.iter().filter(|bytes| !bytes.is_empty()) {
                note_conflict(tree, newer, bytes, mark);
            }
        }
        if newer.reference().older_protector.get() == ended {
            newer.reference().older_protector.set(older);
        }
    }
    if tree.newest_protector() == Some(ended) {
        tree.root.allocation().newest_protector.set(older);
    }
    if tree.newest_protector().is_none() {
        tree.state().remove(State::CONFLICTED);
    }
    if let Some(older) = older.some().filter(|_| ended.is(Flag::FOREIGN_BIRTHS)) {
        older.flags.insert(Flag::FOREIGN_BIRTHS);
    }
    ended.flags.remove(Flag::PROTECTED | Flag::FOREIGN_BIRTHS);
    if ended.exceptions().is_some_and(|rare| rare.disabled.is_empty()) {
        ended.drop_exceptions();
    }
    if !(is_live && has_foreign_births && ended.is(Flag::UNIQUE)) {
        return Vec::new();
    }
    // Only those born after some write matter: the write itself disabled the rest.
    let newer = tree.nodes().take_while(|&node| node.serial.get() > ended.serial.get());
    let later =
        newer.take(MAX_RELEASE_VISITS).take_while(|node| node.epoch.get() > ended.epoch.get());
    // Oldest first, so that most parents are known.
    let (mut insiders, mut outsiders) = (Vec::new(), Vec::new());
    for node in later.collect::<Vec<_>>().into_iter().rev() {
        let parent = node.parent.get();
        let is_inside = insiders.contains(&parent)
            || (!outsiders.contains(&parent)
                && ended.covers_within(node, MAX_RELEASE_VISITS) != Some(false));
        if is_inside { insiders.push(node) } else { outsiders.push(node) }
    }
    outsiders
}

pub fn disable_outsiders(tree: &Tree, ended: Id, outsiders: &[Id], mark: Mark) {
    let Some(history) = tree.existing_history() else { return };
    let mut visits = 0;
    _ = history.visit_newer(0..tree.size(), ended.epoch.get(), |last, bytes| {
        let later = || outsiders.iter().filter(|it| it.epoch.get() >= last.time);
        let is_own = later().next().is_some()
            && ended.covers_within(last.tip, MAX_RELEASE_VISITS) == Some(true);
        for &node in later().take_while(|_| is_own) {
            for range in bytes.ranges() {
                if node.is(Flag::CELLS) {
                    let plain = node.cells().plain_parts(node.range(), range);
                    plain.for_each(|part| disable(tree, node, part, mark));
                } else {
                    disable(tree, node, range, mark);
                }
            }
        }
        visits += 1;
        if visits < MAX_RELEASE_VISITS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
}
