//! What a compiler that is newer than any that was tried must get right. `setup/self_test.rs` runs
//! each case: a `faulty` one must be reported, and a `correct` one must not.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashMap};
use std::hint::black_box;
use std::rc::Rc;

#[repr(C)]
struct Mixed(u64, Cell<u64>);

#[inline(never)]
fn hold<T>(_held: T, meanwhile: impl FnOnce()) {
    meanwhile();
}

#[inline(never)]
fn write<T>(place: *const T, value: T) {
    // SAFETY: it is not, in the faulty cases.
    unsafe { black_box(place).cast_mut().write(value) };
}

fn main() {
    let mut mixed = Mixed(1, Cell::new(2));
    let raw = &raw mut mixed;
    // SAFETY: as above.
    let (whole, plain) = unsafe { (&*raw, &raw mut (*raw).0) };
    match &*std::env::args().nth(1).unwrap_or_default() {
        "faulty-shared" => write(black_box(&whole.0), 3),
        "faulty-beside-a-cell" => write(std::ptr::from_ref(black_box(whole)).cast::<u64>(), 3),
        "faulty-protector" => hold(&whole.0, || write(plain, 3)),
        "faulty-in-memory" => hold((&whole.0, 1u64, 2u64), || write(plain, 3)),
        "faulty-slice" => hold(std::slice::from_ref(&whole.0), || write(plain, 3)),
        "faulty-trait-object" => hold(&whole.0 as &dyn Send, || write(plain, 3)),
        "faulty-box" => {
            let mut owner = Box::new(1u64);
            let inside = &raw mut *owner;
            hold(owner, || write(inside, 3));
        }
        "faulty-freed" => {
            let mut list = vec![1u64];
            let first = list.as_mut_ptr();
            list.reserve(1000);
            write(first, 3);
        }
        "correct-cell" => hold(whole, || whole.1.set(3)),
        "correct-library" => {
            let shared = Rc::new(RefCell::new(BTreeMap::new()));
            let words: HashMap<_, _> =
                (0..100).map(|it| (it.to_string(), shared.clone())).collect();
            words.iter().for_each(|(word, map)| _ = map.borrow_mut().insert(word.clone(), 1));
            assert_eq!(shared.borrow().len(), 100);
        }
        "correct-threads" => {
            let (sender, receiver) = std::sync::mpsc::channel();
            let thread = std::thread::spawn(move || {
                sender.send(Box::new(1)).unwrap();
                std::panic::resume_unwind(Box::new(()))
            });
            assert!(receiver.recv().is_ok() && thread.join().is_err());
        }
        "correct-async" => {
            let task = std::pin::pin!(async {
                let mut total = 1;
                let inside = &mut total;
                let mut is_ready = false;
                let pause =
                    |_: &mut std::task::Context| match std::mem::replace(&mut is_ready, true) {
                        true => std::task::Poll::Ready(()),
                        false => std::task::Poll::Pending,
                    };
                std::future::poll_fn(pause).await;
                *inside += 1;
            });
            let (mut task, waker) = (task, std::task::Waker::noop());
            while task.as_mut().poll(&mut std::task::Context::from_waker(waker)).is_pending() {}
        }
        other => panic!("there is no case `{other}`"),
    }
}
