//! Holds what the shortcuts claim against the model, for the option `verify_caches`.

use std::ops::Range;

use bsan_report::details::Permit;

use super::{more_writes, ranges, replay};
use crate::model::plain::is_plain_in;
use crate::model::{access, protectors, snapshot};
use crate::store::history::{Bytes, Reader};
use crate::store::node::{Record, Valid};
use crate::store::ranges::overlap;
use crate::store::{Flag, Id, Nursery, State, Tree};

/// Each verification copies the history, and takes time with the square of the nodes.
const MAX_SIZE: usize = 8192;
const MAX_LOG: usize = 256;
const MAX_NODES: usize = 24;

/// Verifies every range and flag that a later operation could hit, and stops the program at a difference.
#[cold]
#[inline(never)]
pub fn all(tree: &Tree) {
    require(first_difference(tree));
}

/// Likewise, that one access would pass and change nothing.
#[cold]
#[inline(never)]
pub fn hit(tree: &Tree, via: Id, bytes: &Range<usize>, is_write: bool) {
    let is_idle = if is_write { is_idle_write } else { is_idle_read };
    require(on_copy(tree, || (!is_idle(tree, via, bytes)).then_some("a remembered access")));
}

fn require(difference: Option<&str>) {
    if let Some(claim) = difference {
        bsan_report::internal_error(&format!("{claim} differs from the model"));
    }
}

/// Names the kind of claim that is wrong.
pub fn first_difference(tree: &Tree) -> Option<&'static str> {
    let in_node = |node: Id| {
        let plain_parts = || node.cells().plain_parts(node.range(), node.range());
        if !is_idle_read(tree, node, &ranges::readable(tree, node)) {
            Some("a read range")
        } else if !writable(tree, node).all(|bytes| is_idle_write(tree, node, &bytes)) {
            Some("a write range")
        } else if node.is(Flag::INTACT) && !plain_parts().all(|it| is_idle_read(tree, node, &it)) {
            Some("an intact reference")
        } else {
            None
        }
    };
    on_copy(tree, || {
        let listed = std::iter::successors(Some(tree.root), |node| node.next_cached.get().some());
        listed
            .take(MAX_NODES)
            .find_map(in_node)
            .or((!is_head_sound(tree)).then_some("the head of a log"))
    })
}

/// Replaying the real log would hide its faults.
fn on_copy<T>(tree: &Tree, search: impl FnOnce() -> Option<T>) -> Option<T> {
    if tree.has(State::DEAD | State::SILENT | State::EXPLICIT) || tree.size() > MAX_SIZE {
        return None;
    }
    let Some(history) = tree.existing_history() else { return search() };
    let mut copy = (history.log.accesses.len() <= MAX_LOG).then(|| history.copy())?;
    let record = &tree.root.allocation().record;
    let real = record.replace(Record::Written((&raw mut copy).expose_provenance()).into());
    let readers = history.log.accesses.iter().map(|it| it.via).filter(|&via| via != tree.root);
    let valid: Vec<_> = readers.map(|via| (via, via.reference().valid.get())).collect();
    replay::flush(tree);
    valid.into_iter().for_each(|(via, valid)| via.reference().valid.set(valid));
    let found = search();
    record.set(real);
    found
}

fn writable(tree: &Tree, node: Id) -> impl Iterator<Item = Range<usize>> {
    let writes = Some(node.writes.get()).filter(|writes| !writes.is_empty());
    let (mask, base) = more_writes::get(node);
    let more = writes.clone().map(|_| Bytes::Mask { base, mask });
    let all = writes.into_iter().chain(more.into_iter().flat_map(|more| more.ranges()));
    all.map(|addresses| addresses.start - tree.start()..addresses.end - tree.start())
}

fn is_idle_read(tree: &Tree, via: Id, bytes: &Range<usize>) -> bool {
    let is_told = |protector: Id| {
        let own = overlap(&protector.range(), bytes);
        let is_conflicted =
            || protector.exceptions().is_some_and(|it| it.conflicted.find(&own).is_some());
        own.is_empty() || !protector.is(Flag::UNIQUE) || protector.covers(via) || is_conflicted()
    };
    let is_quiet = |history| {
        access::read_newer::<false>(
            tree,
            history,
            via,
            bytes,
            Default::default(),
            (Valid::default(), Reader::NONE),
        )
        .is_ok_and(|read| !read.has_frozen)
    };
    // Conflicts are forgotten with a table of explicit permissions.
    (tree.has(State::LOOSE) || tree.protectors().take(MAX_NODES).all(is_told))
        && tree.existing_history().is_none_or(is_quiet)
}

fn is_idle_write(tree: &Tree, via: Id, bytes: &Range<usize>) -> bool {
    let is_allowed = access::check_writable(tree, via, bytes).is_ok()
        && protectors::write(tree, &mut Nursery::default(), via, bytes, false).is_ok()
        && is_idle_read(tree, via, bytes);
    let has_nothing_to_lose = |node: Id, offset: usize| match snapshot::permit(tree, node, offset) {
        Permit::Cell => true,
        // A reference that everything descends from loses nothing by seeming unwritten.
        Permit::Writable if node.covers(via) => tree.has(State::UNNAMED),
        Permit::Written => node.covers(via),
        Permit::Writable => !is_plain_in(node, offset..offset + 1),
        Permit::ReadOnly => false,
        Permit::Invalid => !node.covers(via),
    };
    let samples = [bytes.start, bytes.start.midpoint(bytes.end), bytes.end - 1];
    let is_unmoved = |node| samples.iter().all(|&offset| has_nothing_to_lose(node, offset));
    is_allowed && tree.nodes().take(MAX_NODES).all(is_unmoved)
}

fn is_head_sound(tree: &Tree) -> bool {
    let Some(history) = tree.existing_history() else { return true };
    let (head, granted) = (history.log.head, history.log.granted.clone());
    let mut edges = Vec::new();
    _ = history.update(granted.start as usize..granted.end as usize, |_, bytes| {
        edges.extend(bytes.ranges().map(|range| range.start));
        Ok(None)
    });
    // A conflict is the protectors' business.
    let has_conflicts = |node: Id| node.exceptions().is_some_and(|it| !it.conflicted.is_empty());
    let unique =
        head.path().take(MAX_NODES).filter(|&it| it.is(Flag::UNIQUE) && !has_conflicts(it));
    let may_write = |node, offset| {
        matches!(snapshot::permit(tree, node, offset), Permit::Writable | Permit::Written)
    };
    unique.into_iter().all(|node| edges.iter().all(|&offset| may_write(node, offset)))
}
