//! Retags that the pass put off, and that now need their nodes.

use bsan_abi::{Deferred, DeferredWrite, Provenance, RetagInfo, Thread};

use super::enter::{place_of, run};
use super::local::Local;
use super::references::{may_protect, note_protector, retag_untagged, reuse};
use crate::allocations::watch;
use crate::borrows;
use crate::model::retag::{NewReference, implies_frozen_child};
use crate::store::cells::Layout;
use crate::store::{Id, Mark, State, Tree};
use bsan_report::violation::Action;

/// # Safety
/// `retag` is a record that the pass has filled in, in the frame of the calling function.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_wake(retag: *mut Deferred, frame: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if (*retag).root != Deferred::AWAKE {
            run(|thread, local| {
                wake(thread, local, retag, frame);
                Ok(())
            });
        }
    }
}

/// The read and the writes have passed as the parent's, so nothing here is reported.
///
/// # Safety
/// As for [`__bsan_wake`].
unsafe fn wake(thread: &Thread, local: &mut Local, record: *mut Deferred, frame: usize) {
    // SAFETY: the caller's promise. The frame's own code is waiting, so nothing else uses it.
    let retag = unsafe { &mut *record };
    if retag.root == Deferred::AWAKE {
        return;
    }
    retag.root = Deferred::AWAKE;
    if !retag.parent.is_null() {
        // SAFETY: the parent's record was filled in earlier, in the same frame.
        retag.word = unsafe {
            wake(thread, local, retag.parent, frame);
            (*retag.parent).word
        };
    }
    let mut info = retag.info;
    let is_released = retag.noted & Deferred::RELEASED != 0;
    if info.has(RetagInfo::PROTECTED)
        && (is_released || !may_protect(thread, local, Id::of(retag.word), info, frame))
    {
        info.0 &= !RetagInfo::PROTECTED;
        // It began as Reserved in its cells too.
        if is_released && info.has(RetagInfo::MUTABLE) {
            info.0 |= RetagInfo::FREEZE;
        }
    }
    if retag.word.names_node() && implies_frozen_child(Id::of(retag.word), info) {
        return;
    }
    // SAFETY: the layout is null, or the pass made it.
    let cells = unsafe { Layout::from_pass(retag.cells) };
    let (address, size, place) = (retag.address, retag.size, place_of(thread, retag.site));
    let new = NewReference { address, size, info, cells, place };
    let count = local.protectors.len();
    if new.is_shared_with_cells()
        && let Some(tag) = reuse(thread, local, retag.word, &new, frame)
    {
        retag.word = tag;
        return order_protectors(local, count, frame, info);
    }
    let Some((tree, parent)) = Tree::of(retag.word) else {
        if retag.word == Provenance::WILDCARD {
            retag.word = retag_untagged(local, retag.word, new, frame).unwrap_or(retag.word);
            local.memo.note_retag(Provenance::WILDCARD, &new, retag.word);
        }
        return;
    };
    let Ok(node) = borrows::retag_after_read(&tree, &mut local.nursery, parent, &new) else {
        return;
    };
    retag.word = note_protector(local, parent, node, new, frame);
    order_protectors(local, count, frame, info);
    local.memo.note_retag(parent.tag(), &new, retag.word);
    let mut writes = retag.noted & !Deferred::RELEASED;
    while writes != 0 {
        // SAFETY: the pass sets a write's bit when it has filled in that write, behind the record.
        let write = unsafe {
            &*record.add(1).cast::<DeferredWrite>().add(writes.trailing_zeros() as usize)
        };
        writes &= writes - 1;
        if let Some(bytes) = tree.locate(write.address, write.size).ok().filter(|b| !b.is_empty()) {
            _ = borrows::write(
                &tree,
                &mut local.nursery,
                node,
                bytes,
                Mark::new(Action::Write, place_of(thread, write.site)),
            );
        }
    }
    if tree.has(State::OBSERVED) {
        watch::woke(&mut local.nursery, &tree, [parent, node], new);
    }
}

/// Calls that began inside that of a woken retag must end first. There were `count` protectors before.
#[inline(always)]
fn order_protectors(local: &mut Local, count: usize, frame: usize, info: RetagInfo) {
    let inner = local.protectors[..count].iter().rev();
    let inner = inner.take_while(|other| other.is_within(frame, u64::from(info.scope()) + 1));
    let first_inner = count - inner.count();
    if first_inner < count && local.protectors.len() > count {
        local.protectors[first_inner..].rotate_right(1);
    }
}
