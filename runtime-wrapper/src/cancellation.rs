//! An asynchronous cancellation could end a thread halfway through an operation of the core, with a
//! lock held. So a thread stays out of the core for as long as it allows one.

use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::compiler_fence;

use crate::atomic;
use crate::block::Block;

pub fn suspend_checks() {
    let block = Block::current();
    if !block.shared.busy.replace(true) {
        block.is_cancellable.set(true);
        bsan_abi::entry::__bsan_goes_unchecked();
    }
    compiler_fence(SeqCst);
}

/// The thread can no longer be cancelled asynchronously, or has been.
pub fn resume_checks() {
    compiler_fence(SeqCst);
    let block = Block::current();
    if block.is_cancellable.replace(false) {
        atomic::release_own();
        block.shared.busy.set(false);
    }
}
