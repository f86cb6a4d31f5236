//! The beginnings and ends of threads and processes.

use std::ffi::c_char;

use bsan_abi::Thread;

use super::absence;
use super::enter::{run, while_busy};
use super::lifetimes::end_slots_below;
use super::local::Local;
use super::references::release_within;
use crate::allocations::{declared, globals, hosted, stale, watch, wildcard};
use crate::gc::{self, Collector};
use crate::store::pool;
use crate::sys::allocator;
use crate::sys::lock::{self, RawLock};
use bsan_report::options;
use bsan_report::violation::Place;

/// # Safety
/// `environment` is null, or an array of C strings that ends with null.
#[unsafe(no_mangle)]
unsafe extern "C" fn __bsan_start(environment: *const *const c_char) {
    extern "C" fn print_statistics() {
        bsan_report::output::to_stderr(&gc::statistics());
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

#[unsafe(no_mangle)]
extern "C" fn __bsan_thread_end() {
    let thread = Thread::current();
    if thread.core.get().is_null() {
        return;
    }
    run(|_, local| {
        release_within(local, usize::MAX, 0, Place::default);
        end_slots_below(local, usize::MAX, Place::default());
        globals::end_thread_locals(&mut local.nursery, &mut local.thread_locals);
        // This asks for a last collection.
        local.nursery.credit = -1;
        Ok(())
    });
    while_busy(thread, || {
        thread.ended.set(true);
        // SAFETY: it came from a box, and nothing can reach it now.
        let mut local =
            unsafe { Box::from_raw(thread.core.replace(std::ptr::null_mut()).cast::<Local>()) };
        local.collector.unregister(&mut local.nursery);
        local.nursery.give_back();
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
    // SAFETY: the fork handlers release only what they have taken, and no guard is in use meanwhile.
    unsafe {
        [
            gc::MAJOR.raw(),
            gc::THREADS.raw(),
            gc::STACKS.raw(),
            globals::GLOBALS.raw(),
            wildcard::EXPOSED.raw(),
            pool::SPARE.raw(),
            declared::PARTS.raw(),
            watch::TRACES.raw(),
            watch::ARRIVALS.raw(),
            stale::SEARCHES.raw(),
            hosted::BLOCKS.raw(),
            allocator::SHARED.raw(),
        ]
    }
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_before_fork() {
    // Other fork handlers that run while the locks are held go unchecked.
    if !Thread::current().busy.replace(true) {
        global_locks().into_iter().for_each(|lock| _ = lock.take());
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
    global_locks().into_iter().for_each(RawLock::release);
    if in_child {
        lock::note_forked_child();
        Collector::forget_other_threads(Local::of(thread).map(|local| &local.collector));
    }
    thread.busy.set(false);
}
