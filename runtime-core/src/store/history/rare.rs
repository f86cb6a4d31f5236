//! What few allocations need.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::Provenance;

use crate::store::node::Id;
use crate::store::table::Table;

#[derive(Default)]
pub struct Rare {
    pub exposure: Exposure,
    pub lock_free_protectors: Vec<Arc<LockFreeProtector>>,
    /// A sweep empties it, since that frees and renumbers nodes.
    pub informed: Vec<Informed>,
}

/// Such an access through the node would pass and change nothing, in the protectors up to a serial.
pub struct Informed {
    pub via: Id,
    pub horizon: u32,
    pub bytes: Range<usize>,
    pub is_write: bool,
}

impl Informed {
    #[inline(always)]
    pub fn covers(&self, protector: Id) -> bool {
        protector.serial.get() <= self.horizon
    }
}

#[derive(Default)]
pub struct Exposure {
    /// The exposed nodes other than the root, and the newest of them.
    pub count: usize,
    pub newest: Id,
    pub table: Option<Box<Table>>,
    /// What the table has cost so far.
    pub visits: usize,
}

/// Says whether a call is under way that protects a shared reference with cells.
pub struct LockFreeProtector {
    pub tag: Provenance,
    /// Only its thread writes it.
    pub is_held: AtomicBool,
}

impl LockFreeProtector {
    #[inline(always)]
    pub fn is_held(&self) -> bool {
        self.is_held.load(Relaxed)
    }

    /// None if it has been collected.
    #[inline(always)]
    pub fn node(&self) -> Option<Id> {
        Id::live(self.tag)
    }
}
