// What the cells of the table use.

use std::alloc::{Layout, alloc, dealloc};
use std::cell::Cell;
use std::convert::Infallible;
use std::hint::black_box;
use std::intrinsics::mir::*;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::{panic, ptr, thread};

type P = *mut u32;
const WORD: Layout = Layout::new::<u32>();
const TWO_WORDS: Layout = Layout::new::<[u32; 2]>();

/// How often the step has been taken.
static mut STEPS: u64 = 0;

unsafe extern "C" {
    fn malloc(size: usize) -> P;
    fn free(block: P);
    fn call_back(function: unsafe extern "C" fn(P, P), p: P, q: P);
    fn take_one(p: P);
    /// Its definition has one more parameter.
    fn take_two(p: P);
    fn as_letter(number: u32) -> char;
}

unsafe fn block() -> P {
    let block = alloc(TWO_WORDS).cast::<[u32; 2]>();
    *block = [1, 2];
    block.cast()
}

unsafe fn release(block: P) {
    dealloc(block.cast(), TWO_WORDS)
}

#[repr(C)]
struct Mixed(u32, Cell<u32>);

struct Large([u32; 8]);

/// Defines `call`, which gives a function a moved argument and a pointer to it. Only MIR can.
macro_rules! moving_caller {
    ($function:ident) => {
        #[custom_mir(dialect = "runtime", phase = "optimized")]
        unsafe fn call() {
            mir! {
                {
                    let unit = ();
                    let large = const { Large([0; 8]) };
                    let whole = &raw mut large;
                    let first = whole as P;
                    Call(unit = $function(Move(large), first), ReturnTo(done), UnwindContinue())
                }
                done = { Return() }
            }
        }
    };
}
use moving_caller;

#[inline(never)]
fn thread_local_of_ended_thread() -> P {
    thread_local!(static LOCAL: Cell<u32> = const { Cell::new(0) });
    thread::spawn(|| Sent(LOCAL.with(Cell::as_ptr))).join().unwrap().0
}

trait Step {
    unsafe fn take(&self) {}
}

impl Step for () {}

#[inline(never)]
unsafe fn catching(function: unsafe fn(P, P), p: P, q: P) {
    assert!(panic::catch_unwind(|| function(p, q)).is_err());
}

#[inline(never)]
fn unwind() -> ! {
    panic::resume_unwind(Box::new(()))
}

struct Sent(P);

unsafe impl Send for Sent {}

#[inline(never)]
unsafe fn in_thread(function: unsafe fn(P, P), p: P, q: P) {
    let sent = (Sent(p), Sent(q));
    let work = move || {
        let (p, q) = { sent };
        function(p.0, q.0)
    };
    thread::spawn(work).join().unwrap();
}

/// Is pending once.
struct Pause(bool);

impl Future for Pause {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, _: &mut Context) -> Poll<()> {
        if std::mem::replace(&mut self.0, true) { Poll::Ready(()) } else { Poll::Pending }
    }
}

#[inline(never)]
fn block_on(mut future: Pin<&mut dyn Future<Output = ()>>) {
    while future.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending() {}
}
