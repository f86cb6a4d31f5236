//! The list of threads, and the scanning of those that are asleep.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use bsan_abi::Thread;

use super::{coroutines, roots};
use crate::sys::lock::Lock;

/// A thread that has had the processor for this long with no collection of its own makes next to no
/// references, and is scanned as it runs. So is any other, once a collection has waited for [`PATIENCE`].
const BUSY: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(1);
const NOT_AWAITED: u64 = u64::MAX;
/// Asking the kernel is slow, and a running thread soon scans itself.
const ASK_EVERY: u32 = 8;

pub struct Record {
    id: AtomicUsize,
    stack: Range<usize>,
    /// The last major collection that its stack was scanned for.
    scanned: AtomicU64,
    /// Its run time in nanoseconds when a collection first waited for it, since its own last.
    awaited_since: AtomicU64,
    /// Its stack pointer at some past time, from where the stack is known to be mapped.
    mapped_from: AtomicUsize,
}

/// A thread takes itself off before its stack goes.
pub static THREADS: Lock<Vec<Arc<Record>>> = Lock::new(Vec::new());

fn own_id() -> usize {
    // SAFETY: it has no preconditions.
    unsafe { libc::gettid() as usize }
}

pub fn register(thread: &Thread) -> Arc<Record> {
    let stack = thread.stack_start.get()..thread.stack_start.get() + thread.stack_size.get();
    let here = (&raw const stack).addr();
    let record = Arc::new(Record {
        id: own_id().into(),
        mapped_from: if stack.contains(&here) { here } else { stack.end }.into(),
        stack,
        scanned: 0.into(),
        awaited_since: NOT_AWAITED.into(),
    });
    THREADS.lock().push(record.clone());
    record
}

pub fn stacks() -> Vec<Range<usize>> {
    THREADS.lock().iter().map(|record| record.stack.clone()).collect()
}

pub fn unregister(own: &Arc<Record>) {
    THREADS.lock().retain(|record| !Arc::ptr_eq(record, own));
}

pub fn forget_others(own: Option<Arc<Record>>) {
    own.iter().for_each(|record| record.id.store(own_id(), Relaxed));
    *THREADS.lock() = own.into_iter().collect();
}

impl Record {
    pub fn note_depth(&self, stack_pointer: usize) {
        self.mapped_from.store(stack_pointer, Relaxed);
    }

    pub fn note_scanned(&self, cycle: u64) {
        self.awaited_since.store(NOT_AWAITED, Relaxed);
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
    fn run_time(&self) -> Option<Duration> {
        let clock = (!(self.id.load(Relaxed) as libc::clockid_t) << 3) | 6;
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is writable.
        (unsafe { libc::clock_gettime(clock, &mut time) } == 0)
            .then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }

    fn is_busy(&self) -> bool {
        let now = self.run_time().unwrap_or_default().as_nanos() as u64;
        let since = self.awaited_since.fetch_min(now, Relaxed);
        Duration::from_nanos(now.saturating_sub(since)) > BUSY
    }

    /// Its stack pointer is unknown, so this takes in all the pages of its stack that are in use.
    fn scan_as_it_runs(&self) {
        const PAGE: usize = 4096;
        let is_in_use = |&page: &usize| {
            let mut state = 0_u8;
            // SAFETY: it writes one byte, for one page.
            unsafe { libc::mincore(page as *mut _, PAGE, &mut state) == 0 && state & 1 != 0 }
        };
        let known = self.mapped_from.load(Relaxed);
        let below =
            (self.stack.start.div_ceil(PAGE)..known.div_ceil(PAGE)).rev().map(|it| it * PAGE);
        roots::mark_if_mapped(below.take_while(is_in_use).last().unwrap_or(known)..known);
        self.scan_from(known);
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

/// A major collection's wait for the threads' stacks.
pub struct Wait {
    started: Instant,
    attempts: u32,
}

impl Wait {
    pub fn begin() -> Self {
        Self { started: Instant::now(), attempts: 0 }
    }

    pub fn are_all_scanned(&mut self, cycle: u64) -> bool {
        let may_ask = self.attempts.is_multiple_of(ASK_EVERY);
        self.attempts += 1;
        let threads = THREADS.lock();
        let mut are_all = true;
        for record in threads.iter().filter(|record| record.scanned.load(Acquire) < cycle) {
            if may_ask && record.scan_if_asleep().is_some() {
                record.scanned.fetch_max(cycle, Release);
            } else if may_ask && (record.is_busy() || self.started.elapsed() > PATIENCE) {
                record.scan_as_it_runs();
            } else {
                are_all = false;
            }
        }
        are_all
    }
}
