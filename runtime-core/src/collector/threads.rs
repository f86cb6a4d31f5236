//! The list of threads, and the scanning of those that are asleep.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use bsan_abi::Thread;

use super::{CYCLE, Major, coroutines, roots};
use crate::local::Local;
use crate::lock::Lock;

/// A thread that runs this long with no collection of its own is scanned as it runs.
const PATIENCE: Duration = Duration::from_secs(1);
/// Asking the kernel is slow, and a running thread soon scans itself.
const ASK_EVERY: u32 = 8;

pub struct Record {
    id: AtomicUsize,
    stack: Range<usize>,
    /// The last major collection that its stack was scanned for.
    scanned: AtomicU64,
    /// Its stack pointer at some past time, from where the stack is known to be mapped.
    mapped_from: AtomicUsize,
}

/// A thread takes itself off before its stack goes.
pub static THREADS: Lock<Vec<Arc<Record>>> = Lock::new(Vec::new());

fn own_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() as usize }
}

pub fn register(thread: &Thread, local: &mut Local) {
    let stack = thread.stack_start.get()..thread.stack_start.get() + thread.stack_size.get();
    let here = (&raw const stack).addr();
    let record = Arc::new(Record {
        id: own_id().into(),
        mapped_from: if stack.contains(&here) { here } else { stack.end }.into(),
        stack,
        scanned: 0.into(),
    });
    THREADS.lock().push(record.clone());
    local.pace.record = Some(record);
}

pub fn unregister(local: &mut Local) {
    if let Some(own) = local.pace.record.take() {
        THREADS.lock().retain(|record| !Arc::ptr_eq(record, &own));
    }
    super::PROMOTED.fetch_add(std::mem::take(&mut local.promoted), Relaxed);
}

/// For the child of a `fork`.
pub fn forget_other_threads(local: Option<&Local>) {
    let own = local.and_then(|local| local.pace.record.clone());
    own.iter().for_each(|record| record.id.store(own_id(), Relaxed));
    *THREADS.lock() = own.into_iter().collect();
}

impl Record {
    pub fn note_depth(&self, stack_pointer: usize) {
        self.mapped_from.store(stack_pointer, Relaxed);
    }

    pub fn note_scanned(&self, cycle: u64) {
        self.scanned.store(cycle, Release);
    }

    /// For a thread that may be on another stack. Returns the words scanned.
    pub fn scan_from_last_depth(&self) -> usize {
        let address = self.mapped_from.load(Relaxed);
        self.scan_from(address);
        (self.stack.end - address) / 8
    }

    fn scan_from(&self, address: usize) {
        // SAFETY: the stack reached this far, stacks do not shrink, and a listed thread has not ended.
        unsafe { roots::mark_memory(address..self.stack.end) };
    }

    /// The time that the thread has run for, by the kernel's clock for it.
    fn run_time(&self) -> Option<(i64, i64)> {
        let clock = (!(self.id.load(Relaxed) as libc::clockid_t) << 3) | 6;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is writable.
        (unsafe { libc::clock_gettime(clock, &mut time) } == 0)
            .then_some((time.tv_sec, time.tv_nsec))
    }

    /// Succeeds if the thread was in a system call, and did not run during the scan.
    fn scan_if_asleep(&self) -> Option<()> {
        let Some(before) = self.run_time() else {
            // It has gone without saying so, and so may its stack have.
            return Some(());
        };
        let call =
            std::fs::read_to_string(format!("/proc/self/task/{}/syscall", self.id.load(Relaxed)))
                .ok()?;
        // The call's number, its six arguments, the stack pointer and the program counter.
        let stack_pointer =
            usize::from_str_radix(call.split_whitespace().nth(7)?.strip_prefix("0x")?, 16).ok()?;
        let last_depth = self.mapped_from.load(Relaxed);
        if self.stack.contains(&stack_pointer) {
            // It may be on a coroutine's stack within its own.
            self.scan_from(stack_pointer.min(last_depth));
        } else {
            self.scan_from(last_depth);
            coroutines::mark_running(stack_pointer);
        }
        (self.run_time() == Some(before)).then_some(())
    }
}

pub fn are_all_scanned(cycle: u64, major: &mut Major) -> bool {
    debug_assert_eq!(cycle, CYCLE.load(Relaxed));
    let may_ask = major.attempts.is_multiple_of(ASK_EVERY);
    major.attempts += 1;
    let threads = THREADS.lock();
    let mut are_all = true;
    for record in threads.iter().filter(|record| record.scanned.load(Acquire) < cycle) {
        if may_ask && record.scan_if_asleep().is_some() {
            record.scanned.fetch_max(cycle, Release);
        } else if may_ask && major.started.elapsed() > PATIENCE {
            record.scan_from_last_depth();
        } else {
            are_all = false;
        }
    }
    are_all
}
