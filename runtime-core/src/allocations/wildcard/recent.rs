//! Where a thread's last few wildcards led, so that a loop over one takes no lock.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use crate::store::Id;

/// Counts the changes to the list of exposed allocations.
static CHANGES: AtomicUsize = AtomicUsize::new(0);

/// The list's lock is held.
pub(super) fn note_change() {
    CHANGES.store(CHANGES.load(Relaxed).wrapping_add(1), Relaxed);
}

#[derive(Default)]
pub struct Recent {
    /// Addresses, with an exposed node there. Where wildcards go unchecked it is [`Id::NONE`], whose
    /// caches hold everything past the null page.
    regions: [(Range<usize>, Id); 4],
    next: usize,
    /// The count of changes at which they were true.
    changes: usize,
    pub(super) last_root: Id,
    /// The addresses around the last pointer of unknown provenance that the thread exposed.
    pub(super) last_unknown: Range<usize>,
    /// It has been seen to [walk its own stack](super::walks).
    pub walks_stack: bool,
}

impl Recent {
    pub fn note(&mut self, addresses: Range<usize>, node: Id) {
        let changes = CHANGES.load(Relaxed);
        if self.changes != changes {
            (self.regions, self.changes) = (Default::default(), changes);
        }
        let region = (addresses, node);
        if !self.regions.contains(&region) {
            self.next = (self.next + 1) % self.regions.len();
            self.regions[self.next] = region;
        }
    }

    /// An access that one exposed node allows with no effect has none as a wildcard's either.
    #[inline(always)]
    pub fn allows(&self, address: usize, size: usize, is_write: bool) -> bool {
        let allows = |(addresses, node): &(Range<usize>, Id)| {
            addresses.contains(&address)
                && if is_write { &node.writes } else { &node.reads }.holds(address, size)
        };
        self.changes == CHANGES.load(Relaxed) && self.regions.iter().any(allows)
    }
}
