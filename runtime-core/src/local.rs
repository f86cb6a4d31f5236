//! What the core keeps for each thread, so that the usual operation shares nothing.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;

use crate::node::Id;
use crate::pool::FreeList;
use crate::tree::{Loan, Spares};

/// A protector, and the call that it lasts for.
pub struct Protector {
    pub frame: usize,
    pub scope: u32,
    pub node: Id,
    pub loan: Option<Arc<Loan>>,
}

#[derive(Default)]
pub struct Local {
    pub free: FreeList,
    /// Node visits and creations that may still happen before the next collection.
    pub credit: isize,
    /// Innermost last.
    pub protectors: Vec<Protector>,
    /// The stack slots that may be live, oldest first.
    pub slots: Vec<Provenance>,
    pub large_slots: crate::stacks::LargeSlots,
    /// Names the current nursery, among those of all threads.
    pub nursery: u32,
    /// The allocations that the nursery has nodes in.
    pub touched: Vec<Provenance>,
    /// Nodes made old, and visits made to old ones, since the collector was last told.
    pub promoted: usize,
    pub spares: Spares,
    pub memo: crate::memo::Memo,
    pub thread_locals: Vec<(usize, Provenance)>,
    /// What the thread has spent on allocations whose permissions are spelled out.
    pub table_visits: usize,
    pub last_wildcard_root: Id,
    pub recent_wildcards: crate::wildcard::Recent,
    pub recent_in_host: crate::hosted::Recent,
    /// The addresses around the last pointer of unknown provenance that it exposed.
    pub last_stranger: std::ops::Range<usize>,
    /// It has been seen to [walk its own stack](crate::wildcard::walks).
    pub walks_stack: bool,
    pub pace: crate::collector::Pace,
}

/// The cost of making and collecting a node, in visits.
pub const NODE_COST: isize = 4;

impl Local {
    /// A few visits are part of any access. More mean that a collection would help.
    #[inline(always)]
    pub fn note_visits(&mut self, visits: usize) {
        const USUAL: usize = 16;
        if visits > USUAL {
            self.credit -= visits as isize;
            self.promoted += visits / USUAL;
        }
    }

    pub fn start_nursery(&mut self) {
        static NURSERIES: AtomicU32 = AtomicU32::new(1);
        self.nursery = NURSERIES.fetch_add(1, Relaxed);
    }
}
