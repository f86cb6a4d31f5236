//! An asynchronous cancellation could end a thread halfway through an operation of the core, with a
//! lock held. So a thread stays out of the core for as long as it allows one.

use core::mem::transmute;
use core::sync::atomic::Ordering::SeqCst;
use core::sync::atomic::{AtomicUsize, compiler_fence};

use crate::atomic;
use crate::call::interposers;
use crate::pointer::Pointer;
use crate::system::libc_function;
use crate::thread::Block;

const PTHREAD_CANCEL_DEFERRED: i32 = 0;
const PTHREAD_CANCEL_ASYNCHRONOUS: i32 = 1;

unsafe extern "C" {
    /// The core's. It stops trusting what such a thread would have told it.
    safe fn __bsan_goes_unchecked();
}

fn suspend_checks() {
    let block = Block::current();
    if !block.shared.busy.replace(true) {
        block.is_cancellable.set(true);
        __bsan_goes_unchecked();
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

interposers! { call;
    fn pthread_setcanceltype(kind: i32, previous: Pointer) -> i32 {
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        let original = libc_function(c"pthread_setcanceltype", &ORIGINAL);
        let original = transmute::<usize, unsafe extern "C" fn(i32, usize) -> i32>(original);
        if !previous.is_null() {
            previous.write(size_of::<i32>());
        }
        if kind == PTHREAD_CANCEL_ASYNCHRONOUS {
            suspend_checks();
        }
        let error = original(kind, previous.address);
        if kind == PTHREAD_CANCEL_DEFERRED {
            resume_checks();
        }
        error
    }
}
