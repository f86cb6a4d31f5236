//! The collector, which never stops or signals another thread.
//!
//! A *minor* collection frees a thread's young nodes. A young node can be named only by that thread's
//! stack and registers, unless it is marked: storing a tag anywhere else marks it.
//!
//! A *major* collection clears the marks of the old nodes, marks what shadow memory holds, and then
//! waits until each thread's stack has been scanned, by its own next minor collection or, if it is
//! asleep, by the collecting thread. Whichever thread sees that complete sweeps the whole table.
//!
//! A tag that is overlooked becomes unknown provenance: a missed report, never a false one.

mod coroutines;
pub mod major;
pub mod minor;
mod roots;
pub mod sweep;
pub mod threads;
mod votes;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use bsan_abi::{Provenance, Thread};
pub use coroutines::{STACKS, add_stack};
pub use threads::THREADS;

use bsan_report::options;

use self::sweep::Sweeper;
use crate::allocations::stacks::LargeSlots;
use crate::store::nursery::NODE_COST;
use crate::store::{Nursery, pool};
use crate::sys::lock::Lock;

/// Visits between minor collections. Its nodes fit in a second-level cache.
const NURSERY_VISITS: isize = 2048 * NODE_COST;
/// The fewest promotions between major collections.
const MIN_PROMOTIONS: usize = 1 << 15;
/// Up to this many more may pile up, since marking costs more than their memory does.
const AFFORDABLE: usize = 1 << 18;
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
    wait: threads::Wait,
    shadow_slots: usize,
}

/// A thread's own part of the collector.
#[derive(Default)]
pub struct Collector {
    record: Option<std::sync::Arc<threads::Record>>,
    pub sweeper: Sweeper,
    /// The ends of the coroutines' stacks that it has run on since its last collection.
    visited_stacks: Vec<usize>,
}

/// The credit until the next collection, which grows with the cost of this one.
pub fn next_credit(stack_words: usize) -> isize {
    match options::get().collect_interval {
        None => NURSERY_VISITS.max(stack_words as isize),
        Some(0) => isize::MAX,
        Some(interval) => (interval - 1).try_into().unwrap_or(isize::MAX),
    }
}

impl Collector {
    pub fn register(thread: &Thread) -> Self {
        Self { record: Some(threads::register(thread)), ..Self::default() }
    }

    pub fn unregister(&mut self, nursery: &mut Nursery) {
        self.record.take().iter().for_each(threads::unregister);
        PROMOTED.fetch_add(std::mem::take(&mut nursery.promoted), Relaxed);
    }

    /// For the child of a `fork`.
    pub fn forget_other_threads(own: Option<&Self>) {
        threads::forget_others(own.and_then(|own| own.record.clone()));
    }

    /// The thread may be about to go to another stack.
    pub fn note_stack_left(&mut self, nursery: &Nursery, stack_pointer: usize, is_own: bool) {
        if !is_own {
            self.visited_stacks.extend(coroutines::note_left(stack_pointer, nursery.id));
        } else if let Some(record) = &self.record {
            record.note_depth(stack_pointer);
        }
    }

    /// Returns the words scanned.
    fn mark_stacks(&mut self, thread: &Thread, large_slots: &LargeSlots, cycle: u64) -> usize {
        let (stack_pointer, mut words) = roots::mark_own(thread);
        if !thread.is_on_stack(stack_pointer) {
            words += coroutines::mark_running(stack_pointer);
        }
        if !self.visited_stacks.is_empty() {
            words += coroutines::mark_left(self.visited_stacks.drain(..));
        }
        if let Some(record) = &self.record {
            match large_slots.is_own_frame(thread, stack_pointer) {
                true => record.note_depth(stack_pointer),
                false => words += record.scan_from_last_depth(),
            }
            record.note_scanned(cycle);
        }
        words
    }

    /// `held` is a tag that the caller is about to return.
    pub fn collect(
        &mut self,
        thread: &Thread,
        nursery: &mut Nursery,
        large_slots: &LargeSlots,
        held: Provenance,
    ) {
        let count = MINOR_COUNT.fetch_add(1, Relaxed);
        let promoted = PROMOTED.fetch_add(std::mem::take(&mut nursery.promoted), Relaxed);
        let is_forced =
            options::get().collect_interval.is_some() && count.is_multiple_of(FORCED_MAJOR_EVERY);
        let is_due = is_forced || promoted >= PROMOTION_LIMIT.load(Relaxed);
        let mut major = is_due.then(|| MAJOR.try_lock()).flatten();
        if let Some(major) = &mut major {
            major.get_or_insert_with(start_major);
        }

        let cycle = CYCLE.load(Acquire);
        pool::mark(held.0);
        let stack_words = self.mark_stacks(thread, large_slots, cycle);
        minor::sweep(nursery, &mut self.sweeper);
        nursery.credit = next_credit(stack_words);

        if let Some(major) = &mut major
            && let Some(done) = major.take_if(|major| major.wait.are_all_scanned(cycle))
        {
            let scanned = done.shadow_slots + coroutines::mark_all();
            let live = major::sweep(pool::all, nursery, &mut self.sweeper);
            // Each promotion pays for a constant share of the next collection.
            PROMOTED.store(0, Relaxed);
            PROMOTION_LIMIT
                .store(MIN_PROMOTIONS.max(live / 2 + live.min(AFFORDABLE) + scanned / 32), Relaxed);
        }
    }
}

fn start_major() -> Major {
    PROMOTION_LIMIT.store(0, Relaxed);
    major::clear_marks();
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
    // SAFETY: the wrapper has started, or nothing would be calling the core.
    let shadow_slots = unsafe { bsan_abi::entry::__bsan_mark_shadow() };
    CYCLE.fetch_add(1, Release);
    Major { wait: threads::Wait::begin(), shadow_slots }
}

pub fn statistics() -> String {
    let (minor, major, nodes) = (MINOR_COUNT.load(Relaxed), CYCLE.load(Relaxed), pool::all().len());
    format!("bsan: {minor} minor collections, {major} major collections, at most {nodes} nodes\n")
}
