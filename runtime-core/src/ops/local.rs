//! What the core keeps for each thread, so that the usual operation shares nothing.

use std::cell::Cell;
use std::sync::Arc;

use bsan_abi::{Provenance, Thread};
use bsan_report::violation::Violation;

use crate::allocations::globals::ThreadLocals;
use crate::allocations::stacks::LargeSlots;
use crate::allocations::{hosted, wildcard};
use crate::cache::memo::Memo;
use crate::gc::{self, Collector};
use crate::store::history::LockFreeProtector;
use crate::store::{Flag, Id, Nursery, State};

/// A protector, and the call that it lasts for.
pub struct Protector {
    pub frame: usize,
    pub scope: u32,
    pub node: Id,
    pub lock_free: Option<Arc<LockFreeProtector>>,
}

impl Protector {
    /// Whether it belongs to this scope of this frame, or to anything inside it.
    #[inline(always)]
    pub fn is_within(&self, frame: usize, scope: u64) -> bool {
        self.frame < frame || (self.frame == frame && u64::from(self.scope) >= scope)
    }
}

#[derive(Default)]
#[repr(C)]
pub struct Local {
    /// Innermost last.
    pub protectors: Vec<Protector>,
    /// The stack slots that may be live, oldest first.
    pub slots: Vec<Provenance>,
    pub large_slots: LargeSlots,
    pub nursery: Nursery,
    /// How many slots were live when the list was last thinned.
    live_slots: usize,
    /// Where among the protectors a node with that hash was last found.
    found_at: [Cell<u32>; 32],
    pub memo: Memo,
    pub thread_locals: ThreadLocals,
    pub wildcards: wildcard::Recent,
    pub recent_in_host: hosted::Recent,
    pub collector: Collector,
    /// In a test of the core, violations go here and are not reported.
    pub caught: Option<Vec<Violation>>,
}

impl Local {
    /// The caller has set `busy`, so this is the only reference.
    #[inline(always)]
    pub fn of<'a>(thread: &Thread) -> Option<&'a mut Local> {
        // SAFETY: it is null or came from a box, and belongs to this thread.
        unsafe { thread.core.get().cast::<Local>().as_mut() }
    }

    #[cold]
    #[inline(never)]
    pub fn begin<'a>(thread: &Thread) -> Option<&'a mut Local> {
        if thread.ended.get() {
            return None;
        }
        // SAFETY: it may be called at any time.
        unsafe { bsan_abi::entry::__bsan_thread_begin() };
        let local = Box::leak(Box::new(Local {
            collector: Collector::register(thread),
            ..Local::default()
        }));
        local.nursery.start_afresh();
        local.nursery.credit = gc::next_credit(0);
        thread.core.set(std::ptr::from_mut(local).cast());
        Some(local)
    }

    /// Whether one of the thread's calls protects a node. It may overlook one that is far out.
    #[inline(always)]
    pub fn protects(&self, node: Id) -> bool {
        const SEARCHED: usize = 256;
        if !node.is(Flag::PROTECTED) {
            return false;
        }
        let is_of_node = |protector: &Protector| protector.node == node;
        let hint = &self.found_at[(node.0 / Provenance::STRIDE) as usize % self.found_at.len()];
        self.protectors.get(hint.get() as usize).is_some_and(is_of_node) || {
            let first = self.protectors.len().saturating_sub(SEARCHED);
            let found = self.protectors[first..].iter().rposition(is_of_node);
            found.inspect(|index| hint.set((first + index) as u32)).is_some()
        }
    }

    /// `held` is a tag that the caller is about to return.
    #[cold]
    #[inline(never)]
    pub fn collect(&mut self, thread: &Thread, held: Provenance) {
        crate::sys::os::unnoticed(|| {
            self.collector.collect(thread, &mut self.nursery, &self.large_slots, held);
        });
        if self.slots.len() > 2 * self.live_slots {
            self.slots
                .retain(|&tag| Id::of(tag).tag() == tag && !Id::of(tag).has_state(State::DEAD));
            self.live_slots = self.slots.len();
        }
    }

    pub fn note_stack_left(&mut self, thread: &Thread, stack_pointer: usize) {
        let is_own = self.large_slots.is_own_frame(thread, stack_pointer);
        self.collector.note_stack_left(&self.nursery, stack_pointer, is_own);
    }
}
