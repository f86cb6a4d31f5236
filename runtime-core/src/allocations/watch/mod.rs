//! Watches allocations, for the options `trace`, `stop_at` and `verify_caches`.
//!
//! A watched allocation's inline caches are emptied after every operation, so that the next reaches
//! the runtime too. Other allocations pay one test of a bit, and only when they miss their caches.

mod line;
mod stop;
mod trace;

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bsan_report::options::{Stop, Traced};

pub use self::stop::ARRIVALS;
pub use self::trace::{TRACES, number, trace_of};
use crate::borrows;
use crate::cache::{self, Change, verify};
use crate::model::describe::describe_allocation;
use crate::model::retag::NewReference;
use crate::model::snapshot;
use crate::store::{Id, Nursery, State, Tree};
use crate::sys::os;
use bsan_report::options;
use bsan_report::violation::{Action, Event, Place};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Follows the reading of the options.
pub fn start() {
    let options = options::get();
    let stops_at_line = matches!(options.stop_at, Stop::At(_));
    IS_ON.store(
        stops_at_line
            || options.trace != Traced::Nothing
            || options.verify_caches
            || !options.lazy_trees,
        Relaxed,
    );
    if stops_at_line {
        // SAFETY: the function may run at any time.
        unsafe { libc::atexit(stop::warn_if_not_reached) };
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

/// Something that has just been done to a watched allocation.
struct Operation {
    event: Event,
    /// None for a wildcard.
    via: Option<Id>,
    bytes: Range<usize>,
    made: Option<Id>,
}

#[cold]
#[inline(never)]
pub fn began(nursery: &mut Nursery, root: Id) {
    let tree = Tree::lock(root);
    if !options::get().lazy_trees {
        tree.history(nursery);
    }
    if options::get().verify_caches {
        tree.state().insert(State::VERIFIED);
    }
    let is_traced = os::unnoticed(|| trace::begin(&tree));
    if is_traced || matches!(options::get().stop_at, Stop::At(_)) {
        tree.state().insert(State::WATCHED);
        whole(&tree, nursery, Action::Allocate, root.made.get());
    }
}

#[cold]
#[inline(never)]
pub fn accessed(
    tree: &Tree,
    nursery: &mut Nursery,
    via: Option<Id>,
    event: Event,
    bytes: Range<usize>,
) {
    note(tree, nursery, Operation { event, via, bytes: offsets(tree, bytes), made: None });
}

/// `node` is `parent` if the reference needed no node of its own.
#[cold]
#[inline(never)]
pub fn retagged(nursery: &mut Nursery, tree: &Tree, nodes: [Id; 2], new: NewReference) {
    note(tree, nursery, retag(tree, nodes, new));
}

/// For a retag that was put off. Its read has been noted at its line, so this is no arrival there.
#[cold]
#[inline(never)]
pub fn woke(nursery: &mut Nursery, tree: &Tree, nodes: [Id; 2], new: NewReference) {
    if !tree.has(State::WATCHED) {
        return verify::all(tree);
    }
    flush(tree, nursery);
    if nodes[0] != nodes[1] {
        os::unnoticed(|| trace::record(tree, &retag(tree, nodes, new)));
    }
}

fn retag(tree: &Tree, [parent, node]: [Id; 2], new: NewReference) -> Operation {
    let event = Event { action: Action::Retag, place: new.place };
    let bytes = offsets(tree, new.address..new.address + new.size);
    let via = (!node.is_detached() || node == parent).then_some(parent);
    Operation { event, via, bytes, made: (node != parent).then_some(node) }
}

#[cold]
#[inline(never)]
pub fn released(tree: &Tree, nursery: &mut Nursery, node: Id, place: Place) {
    let event = Event { action: Action::Release, place };
    note(tree, nursery, Operation { event, via: Some(node), bytes: node.range(), made: None });
}

#[cold]
#[inline(never)]
pub fn ending(tree: &Tree, nursery: &mut Nursery, place: Place) {
    whole(tree, nursery, Action::Free, place);
}

fn whole(tree: &Tree, nursery: &mut Nursery, action: Action, place: Place) {
    let event = Event { action, place };
    note(
        tree,
        nursery,
        Operation { event, via: Some(tree.root), bytes: 0..tree.size(), made: None },
    );
}

/// An empty reference may lie outside its allocation.
fn offsets(tree: &Tree, addresses: Range<usize>) -> Range<usize> {
    let offset = |address: usize| address.saturating_sub(tree.start()).min(tree.size());
    offset(addresses.start)..offset(addresses.end)
}

fn note(tree: &Tree, nursery: &mut Nursery, operation: Operation) {
    if !tree.has(State::WATCHED) {
        return verify::all(tree);
    }
    os::unnoticed(|| {
        flush(tree, nursery);
        trace::record(tree, &operation);
        stop::count(tree, &operation);
    });
}

/// `via` is none for a wildcard.
pub fn print_tree(tree: &Tree, via: Option<Id>, address: usize) {
    let borrows = (!tree.has(State::DEAD))
        .then(|| snapshot::of_all(tree, via, address, &|node| number(tree, node)));
    let details = bsan_report::details::Details { tree: borrows, trace: trace_of(tree) };
    bsan_report::digging::print_tree(&describe_allocation(tree), &details);
}

/// Makes every access to the allocation reach the runtime, and the history complete.
pub fn flush(tree: &Tree, nursery: &mut Nursery) {
    if !tree.has(State::DEAD) {
        borrows::settle(tree, nursery);
        cache::invalidate(tree, Change::Everything);
    }
}
