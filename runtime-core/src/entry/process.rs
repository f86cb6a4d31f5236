//! The beginnings and ends of threads and processes.

use std::ffi::c_char;

use bsan_abi::Thread;

use super::lifetimes::end_slots_below;
use super::references::release_within;
use super::{absence, local_of, run, while_busy};
use crate::local::Local;
use crate::lock::{self, RawLock};
use crate::{allocator, collector, declared, globals, hosted, pool, stale, watch, wildcard};
use bsan_report::options;
use bsan_report::violation::Place;

/// # Safety
/// `environment` is null, or an array of C strings that ends with null.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_start(environment: *const *const c_char) {
    extern "C" fn print_statistics() {
        bsan_report::output::to_stderr(&collector::statistics());
    }
    // SAFETY: the caller's promise.
    unsafe { bsan_report::start(environment) };
    hosted::start();
    watch::start();
    if options::get().print_stats {
        // SAFETY: the function may run at any time.
        unsafe { libc::atexit(print_statistics) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_module_loaded() {
    bsan_report::unchecked::note_checked_code();
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_unloading() {
    bsan_report::unchecked::tell_callees_now();
}

#[cold]
#[inline(never)]
pub(super) fn begin_thread<'a>(thread: &Thread) -> Option<&'a mut Local> {
    if thread.ended.get() {
        return None;
    }
    // SAFETY: it may be called at any time.
    unsafe { bsan_abi::entry::__bsan_thread_begin() };
    let local =
        Box::leak(Box::new(Local { credit: collector::next_credit(0), ..Local::default() }));
    local.start_nursery();
    collector::register(thread, local);
    thread.core.set(std::ptr::from_mut(local).cast());
    Some(local)
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_thread_end() {
    let thread = Thread::current();
    if thread.core.get().is_null() {
        return;
    }
    run(|_, local| {
        release_within(local, usize::MAX, 0, Place::default());
        end_slots_below(local, usize::MAX, Place::default());
        globals::end_thread_locals(local);
        // This asks for a last collection.
        local.credit = -1;
        Ok(())
    });
    while_busy(thread, || {
        thread.ended.set(true);
        // SAFETY: it came from a box, and nothing can reach it now.
        let mut local =
            unsafe { Box::from_raw(thread.core.replace(std::ptr::null_mut()).cast::<Local>()) };
        collector::unregister(&mut local);
        local.free.share();
        drop(local);
        allocator::give_back_all();
    });
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_interrupted(has_begun: bool) {
    lock::note_interruption(has_begun);
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_goes_unchecked() {
    absence::note_cancellable();
}

/// In the order in which they nest. An allocation's own lock is dealt with when it is next taken.
fn global_locks() -> [&'static RawLock; 12] {
    [
        &collector::MAJOR.raw,
        &collector::THREADS.raw,
        &collector::STACKS.raw,
        &globals::GLOBALS.raw,
        &wildcard::EXPOSED.raw,
        &pool::SPARE.raw,
        &declared::PARTS.raw,
        &watch::TRACES.raw,
        &watch::ARRIVALS.raw,
        &stale::SEARCHES.raw,
        &hosted::BLOCKS.raw,
        &allocator::SHARED.raw,
    ]
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_before_fork() {
    // Other fork handlers that run while the locks are held go unchecked.
    if !Thread::current().busy.replace(true) {
        global_locks().into_iter().for_each(|lock| _ = lock.lock());
        FORKING.store(true, std::sync::atomic::Ordering::Relaxed);
    }
}

/// Whether the locks were taken: not if a signal handler forks from inside the runtime.
static FORKING: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);

#[unsafe(no_mangle)]
extern "C" fn __bsan_after_fork(in_child: bool) {
    let thread = Thread::current();
    if !FORKING.swap(false, std::sync::atomic::Ordering::Relaxed) {
        return;
    }
    global_locks().into_iter().for_each(RawLock::unlock);
    if in_child {
        lock::note_forked_child();
        collector::forget_other_threads(local_of(thread).as_deref());
    }
    thread.busy.set(false);
}
