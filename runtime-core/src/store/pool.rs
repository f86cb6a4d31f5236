//! Hands out nodes, in batches that a thread then uses without a lock.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use bsan_abi::Provenance;

use super::flags::Flag;
use super::node::Id;
use crate::sys::lock::Lock;

const BATCH: u32 = 128;
const FIRST: u32 = Provenance::FIRST_NODE;
/// The table grows by this many bytes at a time.
const POPULATED: usize = 256 << 10;
/// An unlikely number, so that the collector seldom takes a program's data for a tag.
const FIRST_GENERATION: u64 = 0x5ba9_0001 << 32;
const GENERATION: u64 = 1 << 32;

/// Past the last node that has ever been handed out.
static END: AtomicU32 = AtomicU32::new(FIRST);
/// The heads of lists that threads have given back.
pub static SPARE: Lock<Vec<Id>> = Lock::new(Vec::new());

/// Linked through [`super::node::Node::older`].
#[derive(Default)]
pub struct FreeList(Id);

impl FreeList {
    /// The node has its new tag already, and no flags.
    #[inline(always)]
    pub fn take(&mut self) -> Id {
        let node = if self.0 == Id::NONE { refill() } else { self.0 };
        self.0 = node.older.get();
        node
    }

    #[inline(always)]
    pub fn give(&mut self, node: Id) {
        retire(node);
        node.older.set(self.0);
        self.0 = node;
    }

    pub fn share(&mut self) {
        if let Some(head) = std::mem::take(&mut self.0).some() {
            SPARE.lock().push(head);
        }
    }
}

/// Frees a node. Its old tag then names nothing, and the new one is returned.
#[inline(always)]
pub fn retire(node: Id) -> Provenance {
    let tag = Provenance(node.tag().0.wrapping_add(GENERATION));
    node.set_tag(tag);
    node.flags.set(Flag::empty());
    tag
}

#[cold]
fn refill() -> Id {
    let mut spare = SPARE.lock();
    if let Some(head) = spare.pop() {
        return head;
    }
    let start = END.load(Relaxed);
    let Some(end) = start.checked_add(BATCH * Provenance::STRIDE) else {
        bsan_report::internal_error(
            "the program holds more than 268 million blocks and references",
        );
    };
    let [first, last] = [start, end].map(|node| Provenance(node.into()).header());
    if first / POPULATED != last / POPULATED {
        crate::sys::os::populate(last / POPULATED * POPULATED..(last / POPULATED + 1) * POPULATED);
    }
    let mut next = Id::NONE;
    for node in (start..end).step_by(Provenance::STRIDE as usize).rev().map(Id) {
        node.set_tag(Provenance(FIRST_GENERATION | u64::from(node.0)));
        node.older.set(next);
        next = node;
    }
    END.store(end, Release);
    next
}

pub fn all() -> impl ExactSizeIterator<Item = Id> {
    (FIRST..END.load(Acquire)).step_by(Provenance::STRIDE as usize).map(Id)
}

/// Marks the node that a tag names, if it is a tag at all.
#[inline(always)]
pub fn mark(candidate: u64) {
    let node = Id(candidate as u32);
    let may_be_tag = node.0.is_multiple_of(Provenance::STRIDE)
        && node.0.wrapping_sub(FIRST) < END.load(Relaxed) - FIRST;
    if may_be_tag && node.tag().0 == candidate && !node.is_seen() {
        node.set_seen(true);
    }
}
