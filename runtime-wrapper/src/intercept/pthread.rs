//! The pointers that start and end a thread.
//!
//! `pthread_create` is interposed, so that threads of unchecked code begin here too. Meeting one
//! later could deadlock: its first call of `malloc` may come from inside `pthread_getattr_np`.

use core::ffi::c_void;
use core::mem::{offset_of, transmute};
use core::sync::atomic::AtomicUsize;

use bsan_abi::{Provenance, Thread};

use crate::atomic::{__bsan_atomic_lock, __bsan_atomic_unlock};
use crate::block::while_busy;
use crate::call::{call_out, interceptors};
use crate::heap::Scratch;
use crate::interpose::interposers;
use crate::pointer::Pointer;
use crate::system::libc_function;
use crate::{cancellation, shadow, stack_room, thread};

type Routine = unsafe extern "C" fn(usize) -> usize;
type Create = unsafe extern "C" fn(usize, usize, Routine, usize) -> i32;

/// The argument's provenance waits in the shadow of this record, where the collector sees it.
struct Start {
    routine: usize,
    argument: usize,
    home: Scratch,
}

unsafe extern "C" fn run(record: usize) -> usize {
    thread::__bsan_thread_begin();
    note_result(Pointer::NULL);
    // SAFETY: `pthread_create` gave this thread the record.
    let Start { routine, argument, home } = unsafe { (record as *const Start).read() };
    let provenance = shadow::load(record + offset_of!(Start, argument), argument);
    home.free();
    // SAFETY: this is the call that the program asked for.
    let call = || unsafe { transmute::<usize, Routine>(routine)(argument) };
    let (address, provenance) = call_out(routine, [provenance], call);
    note_result(Pointer { address, provenance });
    address
}

/// Runs `action` on the place in whose shadow a thread's result waits. Threads may share a place,
/// so the value kept there is mixed with the thread's identity.
fn with_result_place<T>(thread: usize, action: impl FnOnce(usize) -> T) -> T {
    static PLACES: [AtomicUsize; 1021] = [const { AtomicUsize::new(0) }; _];
    let place = PLACES[thread % PLACES.len()].as_ptr() as usize;
    let token = __bsan_atomic_lock(place);
    let result = action(place);
    __bsan_atomic_unlock(token);
    result
}

fn note_result(result: Pointer) {
    // SAFETY: it has no requirements.
    let thread = unsafe { libc::pthread_self() } as usize;
    with_result_place(thread, |place| {
        shadow::store(place, result.address ^ thread, result.provenance);
    });
}

fn result_of(thread: usize, address: usize) -> Provenance {
    with_result_place(thread, |place| shadow::load(place, address ^ thread))
}

interposers! { call;
    fn pthread_create(id: Pointer, attributes: usize, routine: usize, argument: Pointer) -> i32 {
        id.write(size_of::<libc::pthread_t>());
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        let create = transmute::<usize, Create>(libc_function(c"pthread_create", &ORIGINAL));
        let Some(home) = Scratch::new(size_of::<Start>()) else { return libc::EAGAIN };
        let record = home.address;
        (record as *mut Start).write(Start { routine, argument: argument.address, home });
        shadow::store(record + offset_of!(Start, argument), argument.address, argument.provenance);
        let error = stack_room::with_enlarged(attributes as *const _, |attributes| {
            // No pointer to what libc allocates here reaches the program, so none should excuse a dangling one.
            while_busy(Thread::current(), || create(id.address, attributes as usize, run, record))
        });
        if error != 0 {
            (record as *const Start).read().home.free();
        }
        error
    }
}

interceptors! { real;
    fn pthread_exit(result: Pointer) -> () {
        note_result(result);
        real()
    }
    fn pthread_join(thread: usize, place: Pointer) -> i32 {
        let mut result = core::ptr::null_mut::<c_void>();
        let error = libc::pthread_join(thread as libc::pthread_t, &mut result);
        if error == 0 && !place.is_null() {
            let address = result as usize;
            place.store(Pointer { address, provenance: result_of(thread, address) });
        }
        error
    }
}

const PTHREAD_CANCEL_DEFERRED: i32 = 0;
const PTHREAD_CANCEL_ASYNCHRONOUS: i32 = 1;

interposers! { call;
    fn pthread_setcanceltype(kind: i32, previous: Pointer) -> i32 {
        static ORIGINAL: AtomicUsize = AtomicUsize::new(0);
        let original = libc_function(c"pthread_setcanceltype", &ORIGINAL);
        let original = transmute::<usize, unsafe extern "C" fn(i32, usize) -> i32>(original);
        if !previous.is_null() {
            previous.write(size_of::<i32>());
        }
        if kind == PTHREAD_CANCEL_ASYNCHRONOUS {
            cancellation::suspend_checks();
        }
        let error = original(kind, previous.address);
        if kind == PTHREAD_CANCEL_DEFERRED {
            cancellation::resume_checks();
        }
        error
    }
}
