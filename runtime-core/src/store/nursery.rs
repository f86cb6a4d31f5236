//! The nodes that a thread has made since its last collection, and what it may spend until the next.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;

use super::flags::Flag;
use super::history::{History, Logged};
use super::node::Id;
use super::pool::FreeList;

/// The cost of making and collecting a node, in visits.
pub const NODE_COST: isize = 4;
/// Nodes are fetched into the processor's cache this many births ahead.
const LOOKAHEAD: usize = 3;
const GROWTH: usize = 32;
/// A thread keeps this many histories for reuse, each with room for a short log, and this many long logs.
const SPARE_HISTORIES: usize = 64;
const SHORT_LOG: usize = 16;
const SPARE_LOGS: usize = 8;

#[derive(Default)]
pub struct Nursery {
    /// The young nodes in order of birth, and then those that are ready. One that dies young keeps
    /// its place, so the same few are used again and again.
    pub tags: Vec<Provenance>,
    pub born: usize,
    /// Node visits and creations that may still happen before the next collection.
    pub credit: isize,
    /// Even, and different for each thread and each collection.
    pub id: u32,
    /// The allocations in which it has references, or has begun a log.
    pub touched: Vec<Provenance>,
    /// Nodes made old, and visits made to old ones, since the collector was last told.
    pub promoted: usize,
    pub free: FreeList,
    /// What the thread has spent on allocations with explicit permissions.
    pub table_visits: usize,
    #[expect(clippy::vec_box, reason = "it is the boxes that are reused")]
    histories: Vec<Box<History>>,
    logs: Vec<Vec<Logged>>,
}

impl Nursery {
    pub fn start_afresh(&mut self) {
        static NURSERIES: AtomicU32 = AtomicU32::new(2);
        (self.id, self.born) = (NURSERIES.fetch_add(2, Relaxed), 0);
    }

    /// What a young root has in place of [`Self::id`] until it is in [`Self::touched`].
    #[inline(always)]
    pub fn untouched(&self) -> u32 {
        self.id | 1
    }

    /// The node has its new tag already, and no flags.
    #[inline(always)]
    pub fn take(&mut self) -> Id {
        if self.born + LOOKAHEAD >= self.tags.len() {
            self.grow();
        }
        // SAFETY: it has just been seen to that both are in bounds.
        let [tag, later] =
            [0, LOOKAHEAD].map(|it| unsafe { *self.tags.get_unchecked(self.born + it) });
        Id::of(later).prefetch();
        self.born += 1;
        self.credit -= NODE_COST;
        // If it was a root, another thread may have locked it just before it was freed.
        Id::of(tag).lock.wait_until_free();
        Id::of(tag)
    }

    #[cold]
    #[inline(never)]
    fn grow(&mut self) {
        self.tags.extend((0..GROWTH).map(|_| self.free.take().tag()));
    }

    /// Makes a node of a locked tree old. It counts as seen, in case a major collection has already
    /// looked for it.
    #[inline(always)]
    pub fn promote(&mut self, node: Id) {
        if node.is(Flag::YOUNG) {
            node.set_seen(true);
            node.flags.remove(Flag::YOUNG);
            self.promoted += 1;
        }
    }

    /// A few visits are part of any access. More mean that a collection would help.
    #[inline(always)]
    pub fn note_visits(&mut self, visits: usize) {
        const USUAL: usize = 16;
        if visits > USUAL {
            self.credit -= visits as isize;
            self.promoted += visits / USUAL;
        }
    }

    #[inline(always)]
    pub fn take_history(&mut self) -> Box<History> {
        self.histories.pop().unwrap_or_default()
    }

    #[inline(always)]
    pub fn give_history(&mut self, mut history: Box<History>) {
        history.log.accesses.clear();
        if history.log.accesses.capacity() > SHORT_LOG {
            self.give_log(&mut history.log.accesses);
        }
        if history.is_empty() && history.rare.is_none() && self.histories.len() < SPARE_HISTORIES {
            self.histories.push(history);
        } else {
            discard(history);
        }
    }

    /// Makes room for one more access.
    #[cold]
    #[inline(never)]
    pub fn grow_log(&mut self, log: &mut Vec<Logged>) {
        match (log.len() == SHORT_LOG).then(|| self.logs.pop()).flatten() {
            Some(mut long) => {
                long.append(log);
                *log = long;
            }
            None => log.reserve(1),
        }
    }

    /// Takes the memory of an empty log, which an allocation that is not written again would waste.
    #[inline(never)]
    pub fn give_log(&mut self, log: &mut Vec<Logged>) {
        let log = std::mem::take(log);
        if log.capacity() > SHORT_LOG && self.logs.len() < SPARE_LOGS {
            self.logs.push(log);
        }
    }

    /// For a thread that is ending, after its last collection.
    pub fn give_back(&mut self) {
        self.tags.drain(..).for_each(|tag| self.free.give(Id::of(tag)));
        self.free.share();
    }
}

#[inline(never)]
fn discard(history: Box<History>) {
    drop(history);
}
