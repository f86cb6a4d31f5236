//! Wildcards that point into no exposed allocation.
//!
//! Most are harmless: they reach memory that bsan knows nothing of. Two kinds are certain faults: one
//! into a Rust allocation that nothing has exposed or seen, and one into an exposed allocation that
//! has ended, with nothing in its place. Telling them apart takes a search of every allocation, so a
//! process makes only so many.

use std::collections::VecDeque;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Thread;
use bsan_abi::entry::Family;

use super::{EXPOSED, live_tree, unknown};
use crate::allocations::stale;
use crate::model::describe::describe_allocation;
use crate::store::{Id, State, Tree, pool};
use bsan_report::violation::{Allocation, Place, Problem, Storage};

const MAX_ENDED: usize = 1024;
/// glibc may give a larger block a mapping of its own, whose addresses anything can take later.
const MAX_REMEMBERED_BLOCK: usize = 64 << 10;
/// The nodes that searches may still visit.
static BUDGET: AtomicUsize = AtomicUsize::new(8 << 20);
/// What looking at the loaded files costs, in visits.
const FILE_COST: usize = 1 << 20;

pub struct Ended {
    allocation: Allocation,
    /// [`unknown::count`] at its end. Any later one may have led to the memory's next owner.
    unknown_exposures: usize,
}

pub(super) fn remember(ended: &mut VecDeque<Ended>, tree: &Tree, place: Place) {
    if !has_budget() {
        return;
    }
    if ended.len() == MAX_ENDED {
        ended.pop_front();
    }
    let allocation = Allocation { ended: Some(place), ..describe_allocation(tree) };
    ended.push_back(Ended { allocation, unknown_exposures: unknown::count() });
}

pub(super) fn has_budget() -> bool {
    BUDGET.load(Relaxed) != 0
}

fn afford(cost: usize) -> Option<()> {
    let left = BUDGET.load(Relaxed);
    if left != 0 {
        BUDGET.store(left.saturating_sub(cost), Relaxed);
    }
    (left >= cost).then_some(())
}

/// What is certainly wrong with using an address at a place, if anything.
pub fn judge(address: usize, place: Place) -> Option<(Problem, Allocation)> {
    afford(pool::all().len() + MAX_ENDED)?;
    let holds = |root: &Id| root.live_bytes().is_some_and(|bytes| bytes.contains(&address));
    let mut holders = pool::all().filter(holds);
    match (holders.next(), holders.next()) {
        (None, _) => ended_at(address).map(|allocation| (Problem::Dangling, allocation)),
        (Some(root), None) => {
            let tree = live_tree(root.tag()).filter(|_| holds(&root))?;
            let is_private = !tree.has(State::EXPOSED | State::UNCHECKED_WILDCARDS)
                && !unknown::any_in(root.bytes());
            let allocation = is_private.then(|| describe_allocation(&tree))?;
            drop(tree);
            (is_rust_only(&allocation, place) && !stale::may_have_exposed(root, place))
                .then_some((Problem::NotExposed { cause: None }, allocation))
        }
        _ => None,
    }
}

/// C may turn a pointer into an integer a byte at a time, which exposes nothing.
fn is_rust_only(allocation: &Allocation, used: Place) -> bool {
    let is_rust = |place| afford(FILE_COST).is_some() && bsan_report::code::is_in_rust(place);
    match allocation.storage {
        Storage::Heap(Family::Rust) => is_rust(used),
        Storage::Stack => {
            Thread::current().is_on_stack(allocation.start)
                && is_rust(allocation.made)
                && is_rust(used)
        }
        _ => false,
    }
}

fn ended_at(address: usize) -> Option<Allocation> {
    let holds =
        |ended: &&Ended| address.wrapping_sub(ended.allocation.start) < ended.allocation.size;
    let registry = EXPOSED.lock();
    let ended = registry
        .ended
        .iter()
        .rfind(holds)
        .filter(|ended| ended.unknown_exposures == unknown::count())?;
    let allocation = ended.allocation.clone();
    drop(registry);
    let is_certain = match allocation.storage {
        Storage::Heap(_) => allocation.size <= MAX_REMEMBERED_BLOCK,
        // The place may now be a variable of an unchecked function, which has passed its address.
        Storage::Stack => {
            Thread::current().is_on_stack(address)
                && afford(FILE_COST).is_some()
                && !bsan_report::code::may_be_foreign_frame(address)
        }
        _ => false,
    };
    is_certain.then_some(allocation)
}
