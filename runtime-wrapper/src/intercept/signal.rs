//! Signal handlers, which run between any two instructions of a call in progress.
//!
//! Each distinct handler gets a stub of its own. So an action that unchecked code has saved, to
//! restore it or chain to it, keeps its meaning whatever is installed later.

use core::mem::{MaybeUninit, transmute};
use core::sync::atomic::Ordering::{Relaxed, SeqCst};
use core::sync::atomic::{AtomicUsize, compiler_fence};

use bsan_abi::Thread;

use crate::arch::{STUB_SIZE, numbered_stubs};
use crate::call::interceptors;
use crate::pointer::Pointer;
use crate::shadow;
use crate::system::PAGE;

/// Handlers beyond this many are installed as they are, which can only lose provenance.
const STUBS: usize = 128;
/// glibc's `SIG_HOLD`, the greatest of the small numbers that stand for a disposition.
const LAST_DISPOSITION: usize = 2;

static HANDLERS: [AtomicUsize; STUBS] = [const { AtomicUsize::new(0) }; STUBS];

numbered_stubs!(stubs, STUBS, deliver);

/// The kernel passes all three arguments, whether or not the handler asked for them.
unsafe extern "C" fn deliver(signal: i32, information: usize, context: usize, index: usize) {
    type Handler = unsafe extern "C" fn(i32, usize, usize);
    let thread = Thread::current();
    // SAFETY: the block is plain data.
    let saved = unsafe { core::ptr::read(thread) };
    thread.callee.set(0);
    shadow::clear(information, size_of::<libc::siginfo_t>());
    shadow::clear(context, core::mem::offset_of!(libc::ucontext_t, uc_sigmask));
    let resumes_at = || {
        // SAFETY: the kernel's context lasts until this function returns.
        unsafe { (*(context as *const libc::ucontext_t)).uc_mcontext.gregs[libc::REG_RIP as usize] }
    };
    // A handler that chains to this one need not pass the context on. The kernel's is close above.
    let has_context = context.wrapping_sub((&raw const saved).addr()) < PAGE / 2;
    let interrupted = (saved.busy.get() && has_context).then(resumes_at);
    interrupted.inspect(|_| bsan_abi::entry::__bsan_interrupted(true));
    compiler_fence(SeqCst);
    // SAFETY: a stub is handed out only once its entry holds the program's handler.
    unsafe {
        let handler = transmute::<usize, Handler>(HANDLERS[index % STUBS].load(Relaxed));
        handler(signal, information, context);
    }
    if interrupted.is_some_and(|place| place == resumes_at()) {
        bsan_abi::entry::__bsan_interrupted(false);
    }
    compiler_fence(SeqCst);
    // The names go first, as in a call: a second signal can then only make provenance unknown.
    thread.callee.set(saved.callee.get());
    thread.returner.set(saved.returner.get());
    compiler_fence(SeqCst);
    thread.site.set(saved.site.get());
    thread.first_variadic.set(saved.first_variadic.get());
    thread.end_variadic.set(saved.end_variadic.get());
    let slots = thread.returns.iter().chain(&thread.arguments);
    let saved_slots = saved.returns.iter().chain(&saved.arguments);
    slots.zip(saved_slots).for_each(|(slot, saved)| slot.set(saved.get()));
    thread.values.iter().zip(&saved.values).for_each(|(slot, saved)| slot.set(saved.get()));
}

fn first_stub() -> usize {
    stubs as *const () as usize
}

fn stub_for(handler: usize) -> usize {
    if handler <= LAST_DISPOSITION || handler == libc::SIG_ERR {
        return handler;
    }
    let claim = |entry: &AtomicUsize| match entry.compare_exchange(0, handler, SeqCst, SeqCst) {
        Ok(_) => true,
        Err(other) => other == handler,
    };
    HANDLERS.iter().position(claim).map_or(handler, |index| first_stub() + index * STUB_SIZE)
}

fn handler_behind(installed: usize) -> usize {
    let index = installed.wrapping_sub(first_stub()) / STUB_SIZE;
    HANDLERS.get(index).map_or(installed, |handler| handler.load(Relaxed))
}

unsafe extern "C" {
    #[link_name = "__sysv_signal"]
    fn sysv_signal(signal: i32, handler: usize) -> usize;
}

interceptors! { real;
    fn signal(number: i32, handler: usize) -> usize {
        handler_behind(libc::signal(number, stub_for(handler)))
    }
    /// What `signal` stands for in strict ISO C.
    fn __sysv_signal(number: i32, handler: usize) -> usize {
        handler_behind(sysv_signal(number, stub_for(handler)))
    }
    fn sigaction(number: i32, new: Pointer, old: Pointer) -> i32 {
        // The handler is the first field, and the program may have left others uninitialised.
        let mut action: MaybeUninit<libc::sigaction>;
        let mut wanted = core::ptr::null();
        if !new.is_null() {
            action = new.get();
            *action.as_mut_ptr().cast::<usize>() = stub_for(new.get());
            wanted = action.as_ptr();
        }
        let result = libc::sigaction(number, wanted, old.raw());
        if result == 0 && !old.is_null() {
            old.write(size_of::<libc::sigaction>());
            *old.raw::<usize>() = handler_behind(*old.raw::<usize>());
        }
        result
    }
}
