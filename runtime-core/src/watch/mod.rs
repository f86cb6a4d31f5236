//! Watches allocations, for the options `trace` and `stop_at`.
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
use crate::local::Local;
use crate::node::{Id, flag};
use crate::system;
use crate::tree::{NewReference, Tree, state};
use bsan_report::options;
use bsan_report::violation::{Action, Event, Place};

static IS_ON: AtomicBool = AtomicBool::new(false);

/// Follows the reading of the options.
pub fn start() {
    let options = options::get();
    let stops_at_line = matches!(options.stop_at, Stop::At(_));
    IS_ON.store(stops_at_line || options.trace != Traced::Nothing, Relaxed);
    if stops_at_line {
        // SAFETY: the function may run at any time.
        unsafe { libc::atexit(stop::warn_if_not_reached) };
    }
}

#[inline(always)]
pub fn is_on() -> bool {
    IS_ON.load(Relaxed)
}

impl Tree {
    #[inline(always)]
    pub fn is_watched(&self) -> bool {
        self.state().has(state::WATCHED)
    }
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
pub fn began(local: &mut Local, root: Id) {
    let tree = Tree::lock(root);
    let is_traced = system::unnoticed(|| trace::begin(&tree));
    if is_traced || matches!(options::get().stop_at, Stop::At(_)) {
        tree.state().insert(state::WATCHED);
        whole(&tree, local, Action::Allocate, root.made.get());
    }
}

#[cold]
#[inline(never)]
pub fn accessed(
    tree: &Tree,
    local: &mut Local,
    via: Option<Id>,
    event: Event,
    bytes: Range<usize>,
) {
    note(tree, local, Operation { event, via, bytes: offsets(tree, bytes), made: None });
}

/// `node` is `parent` if the reference needed no node of its own.
#[cold]
#[inline(never)]
pub fn retagged(local: &mut Local, tree: &Tree, nodes: [Id; 2], new: NewReference) {
    note(tree, local, retag(tree, nodes, new));
}

/// For a retag that was put off. Its read has been noted at its line, so this is no arrival there.
#[cold]
#[inline(never)]
pub fn woke(local: &mut Local, tree: &Tree, nodes: [Id; 2], new: NewReference) {
    tree.flush(local);
    if nodes[0] != nodes[1] {
        system::unnoticed(|| trace::record(tree, &retag(tree, nodes, new)));
    }
}

fn retag(tree: &Tree, [parent, node]: [Id; 2], new: NewReference) -> Operation {
    let event = Event { action: Action::Retag, place: new.place };
    let bytes = offsets(tree, new.address..new.address + new.size);
    let via = (!node.is(flag::DETACHED) || node == parent).then_some(parent);
    Operation { event, via, bytes, made: (node != parent).then_some(node) }
}

#[cold]
#[inline(never)]
pub fn released(tree: &Tree, local: &mut Local, node: Id, place: Place) {
    let event = Event { action: Action::Release, place };
    note(tree, local, Operation { event, via: Some(node), bytes: node.range(), made: None });
}

#[cold]
#[inline(never)]
pub fn ending(tree: &Tree, local: &mut Local, place: Place) {
    whole(tree, local, Action::Free, place);
}

fn whole(tree: &Tree, local: &mut Local, action: Action, place: Place) {
    let event = Event { action, place };
    note(tree, local, Operation { event, via: Some(tree.root), bytes: 0..tree.size(), made: None });
}

/// An empty reference may lie outside its allocation.
fn offsets(tree: &Tree, addresses: Range<usize>) -> Range<usize> {
    let offset = |address: usize| address.saturating_sub(tree.start()).min(tree.size());
    offset(addresses.start)..offset(addresses.end)
}

fn note(tree: &Tree, local: &mut Local, operation: Operation) {
    system::unnoticed(|| {
        tree.flush(local);
        trace::record(tree, &operation);
        stop::count(tree, &operation);
    });
}

/// `via` is none for a wildcard.
pub fn print_tree(tree: &Tree, via: Option<Id>, address: usize) {
    let borrows = (!tree.state().has(state::DEAD)).then(|| tree.snapshot_of_all(via, address));
    let details = bsan_report::details::Details { tree: borrows, trace: trace_of(tree) };
    bsan_report::digging::print_tree(&tree.describe_allocation(), &details);
}
