//! The collector, which never stops or signals another thread.
//!
//! A *minor* collection frees a thread's young nodes. A young node can be named only by that thread's
//! stack and registers, unless it is marked: storing a word anywhere else marks it.
//!
//! A *major* collection clears the marks of the old nodes, marks what shadow memory holds, and then
//! waits until each thread's stack has been scanned, by its own next minor collection or, if it is
//! asleep, by the collecting thread. Whichever thread sees that complete sweeps the whole table.
//!
//! A word that is overlooked becomes unknown provenance: a missed report, never a false one.

mod coroutines;
mod roots;
mod threads;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Instant;

use bsan_abi::{Provenance, Thread};
pub use coroutines::{STACKS, add_stack};
pub use threads::{THREADS, forget_other_threads, register, unregister};

use crate::local::{Local, NODE_COST};
use crate::lock::Lock;
use crate::node::flag;
use crate::pool;
use crate::tree::{SweepExtent, Tree, state};
use bsan_report::options;

/// Visits between minor collections. Its nodes fit in a second-level cache.
const NURSERY_VISITS: isize = 2048 * NODE_COST;
/// The fewest promotions between major collections.
const MIN_PROMOTIONS: usize = 1 << 15;
/// With `collect_interval` set, every so many collections start a major one.
const FORCED_MAJOR_EVERY: u64 = 4;

/// Counts the major collections whose marking of shadow memory is complete.
static CYCLE: AtomicU64 = AtomicU64::new(0);
static PROMOTED: AtomicUsize = AtomicUsize::new(0);
/// The count of promotions that starts a major collection. Zero while one is under way.
static PROMOTION_LIMIT: AtomicUsize = AtomicUsize::new(MIN_PROMOTIONS);
static MINOR_COUNT: AtomicU64 = AtomicU64::new(0);
pub static MAJOR: Lock<Option<Major>> = Lock::new(None);

/// A major collection that is waiting for stacks.
pub struct Major {
    started: Instant,
    shadow_slots: usize,
    attempts: u32,
}

/// A thread's own part in pacing the collector.
#[derive(Default)]
pub struct Pace {
    record: Option<std::sync::Arc<threads::Record>>,
    swept: usize,
    live_slots: usize,
    /// The ends of the coroutines' stacks that it has run on since its last collection.
    visited_stacks: Vec<usize>,
}

impl Pace {
    pub fn note_swept(&mut self, visits: usize) {
        self.swept += visits;
    }
}

/// The credit until the next collection, which grows with the cost of this one.
pub fn next_credit(stack_words: usize) -> isize {
    match options::get().collect_interval {
        None => NURSERY_VISITS.max(stack_words as isize),
        Some(0) => isize::MAX,
        Some(interval) => (interval - 1).try_into().unwrap_or(isize::MAX),
    }
}

/// The thread may be about to go to another stack.
pub fn note_stack_left(thread: &Thread, local: &mut Local, stack_pointer: usize) {
    if !local.large_slots.is_own_frame(thread, stack_pointer) {
        local.pace.visited_stacks.extend(coroutines::note_left(stack_pointer, local.nursery));
    } else if let Some(record) = &local.pace.record {
        record.note_depth(stack_pointer);
    }
}

/// Returns the words scanned.
fn mark_stacks(thread: &Thread, local: &mut Local, cycle: u64) -> usize {
    let (stack_pointer, mut words) = roots::mark_own(thread);
    if !thread.is_on_stack(stack_pointer) {
        words += coroutines::mark_running(stack_pointer);
    }
    if !local.pace.visited_stacks.is_empty() {
        words += coroutines::mark_left(local.pace.visited_stacks.drain(..));
    }
    if let Some(record) = &local.pace.record {
        match local.large_slots.is_own_frame(thread, stack_pointer) {
            true => record.note_depth(stack_pointer),
            false => words += record.scan_from_last_depth(),
        }
        record.note_scanned(cycle);
    }
    words
}

/// `held` is a word that the caller is about to return.
#[cold]
#[inline(never)]
pub fn collect(thread: &Thread, local: &mut Local, held: Provenance) {
    let count = MINOR_COUNT.fetch_add(1, Relaxed);
    let promoted = PROMOTED.fetch_add(std::mem::take(&mut local.promoted), Relaxed);
    let is_forced =
        options::get().collect_interval.is_some() && count.is_multiple_of(FORCED_MAJOR_EVERY);
    let mut major = (is_forced || promoted >= PROMOTION_LIMIT.load(Relaxed))
        .then(|| MAJOR.try_lock())
        .flatten();
    if let Some(major) = &mut major {
        major.get_or_insert_with(start_major);
    }

    let cycle = CYCLE.load(Acquire);
    pool::mark(held.0);
    let stack_words = mark_stacks(thread, local, cycle);
    sweep_young(local);
    forget_dead_slots(local);
    local.credit = next_credit(stack_words);

    if let Some(major) = &mut major
        && let Some(done) = major.take_if(|major| threads::are_all_scanned(cycle, major))
    {
        let scanned = done.shadow_slots + coroutines::mark_all();
        let live = sweep_old(local);
        // Each promotion pays for a constant share of the next collection.
        PROMOTED.store(0, Relaxed);
        PROMOTION_LIMIT.store(MIN_PROMOTIONS.max(live / 2 + scanned / 32), Relaxed);
    }
}

fn start_major() -> Major {
    PROMOTION_LIMIT.store(0, Relaxed);
    for node in
        pool::all().filter(|node| node.flags.get() & (flag::USED | flag::YOUNG) == flag::USED)
    {
        node.seen.store(0, Relaxed);
    }
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    // SAFETY: the wrapper has started, or nothing would be calling the core.
    let shadow_slots = unsafe { bsan_abi::entry::__bsan_mark_shadow() };
    CYCLE.fetch_add(1, Release);
    Major { started: Instant::now(), shadow_slots, attempts: 0 }
}

pub fn sweep_young(local: &mut Local) {
    let mut touched = std::mem::take(&mut local.touched);
    for word in touched.drain(..) {
        if let Some((tree, root)) = Tree::of(word)
            && root.allocation().nursery.get() == local.nursery
        {
            tree.sweep(local, SweepExtent::Young);
        }
    }
    local.touched = touched;
    local.start_nursery();
}

/// Returns the work that another sweep would take, in nodes.
fn sweep_old(local: &mut Local) -> usize {
    /// The freed nodes are shared out in lists of about this many roots' worth.
    const ROOTS_PER_LIST: usize = 1024;
    local.pace.swept = 0;
    let is_root = |node: &crate::node::Id| node.is(flag::ROOT);
    for (count, root) in pool::all().filter(is_root).enumerate() {
        let tree = Tree::lock(root);
        if is_root(&root) {
            tree.sweep(local, SweepExtent::Old);
        }
        if count % ROOTS_PER_LIST == ROOTS_PER_LIST - 1 {
            local.free.share();
        }
    }
    local.free.share();
    let used = pool::all().filter(|node| node.is(flag::USED)).count();
    used.max(pool::all().len() / 4) + local.pace.swept / 4
}

fn forget_dead_slots(local: &mut Local) {
    if local.slots.len() > 2 * local.pace.live_slots {
        local.slots.retain(|&word| {
            let root = crate::node::Id::of(word);
            root.word() == word && !root.has_state(state::DEAD)
        });
        local.pace.live_slots = local.slots.len();
    }
}

pub fn statistics() -> String {
    let (minor, major, nodes) = (MINOR_COUNT.load(Relaxed), CYCLE.load(Relaxed), pool::all().len());
    format!("bsan: {minor} minor collections, {major} major collections, at most {nodes} nodes\n")
}
