//! A thread's beginning, its stack and its end.

use core::ffi::c_void;
use core::mem::MaybeUninit;
use core::ops::Range;
use core::ptr;
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicU32, compiler_fence};

use bsan_abi::{Thread, entry};

use crate::block::{Block, while_busy};
use crate::system::{__libc_stack_end, PAGE, fatal, keeping_errno};
use crate::{atomic, cancellation, shadow};

/// A main stack that grows beyond this is treated like any other memory.
const MAIN_STACK_LIMIT: usize = 256 << 20;
/// glibc's `PTHREAD_DESTRUCTOR_ITERATIONS`.
const DESTRUCTOR_ROUNDS: usize = 4;

/// The scope of a landing that is no jump: a function is about to give back its `alloca` memory.
const ORDERLY_RELEASE: u32 = u32::MAX;

static END_KEY: AtomicU32 = AtomicU32::new(0);

pub fn create_key() {
    // SAFETY: a key is a `u32`, and no other thread uses the runtime yet.
    if unsafe { libc::pthread_key_create(END_KEY.as_ptr(), Some(destructor)) } != 0 {
        fatal(format_args!("cannot start: the process has no thread-specific key left"));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn __bsan_thread_begin() {
    let block = Block::current();
    if block.begun.replace(true) {
        return;
    }
    let thread = &block.shared;
    let stack = keeping_errno(|| {
        while_busy(thread, || {
            arm_destructor(1);
            find_stack()
        })
    });
    // A stack that the program supplied may share its first and last pages with other data.
    let stack = stack.start.next_multiple_of(PAGE)..stack.end / PAGE * PAGE;
    shadow::begin_stack(stack.clone());
    thread.stack_start.set(stack.start);
    compiler_fence(SeqCst);
    thread.stack_size.set(stack.len());
}

fn find_stack() -> Range<usize> {
    // For the main thread, glibc would parse /proc/self/maps, which is slow and may be missing.
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    unsafe { libc::getrlimit(libc::RLIMIT_STACK, &mut limit) };
    let top = __libc_stack_end.next_multiple_of(PAGE);
    let main = top - (limit.rlim_cur as usize).min(MAIN_STACK_LIMIT)..top;
    if main.contains(&(&raw const limit).addr()) {
        return main;
    }
    let mut attributes = MaybeUninit::uninit();
    let (mut start, mut size) = (ptr::null_mut(), 0);
    // SAFETY: the attributes are used only once they are initialised.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    start.addr()..start.addr() + size
}

fn arm_destructor(round: usize) {
    // SAFETY: the key exists, and its value is never dereferenced.
    unsafe { libc::pthread_setspecific(END_KEY.load(Relaxed), ptr::without_provenance(round)) };
}

/// Waits for the last round, so that the program's own destructors are still checked.
extern "C" fn destructor(round: *mut c_void) {
    if round.addr() < DESTRUCTOR_ROUNDS {
        return arm_destructor(round.addr() + 1);
    }
    cancellation::resume_checks();
    let thread = Thread::current();
    // SAFETY: the thread has begun, and ends only here.
    unsafe { entry::__bsan_thread_end() };
    thread.ended.set(true);
    let (start, size) = (thread.stack_start.get(), thread.stack_size.replace(0));
    compiler_fence(SeqCst);
    shadow::end_stack(start..start + size);
}

#[unsafe(no_mangle)]
extern "C" fn __bsan_landed(frame: usize, scope: u32, stack_pointer: usize) {
    // SAFETY: the arguments are the checked caller's own.
    let is_elsewhere = unsafe { entry::__bsan_caught(frame, scope, stack_pointer) };
    if scope == ORDERLY_RELEASE {
        let here = (&raw const scope).addr();
        return shadow::clear(here, stack_pointer.saturating_sub(here));
    }
    // An atomic operation that faults can be left by a `longjmp` from the signal handler.
    atomic::release_own();
    let thread = Thread::current();
    if thread.is_on_stack(stack_pointer) && !is_elsewhere {
        shadow::clear_dead_stack(thread.stack_start.get()..stack_pointer);
    }
}
