//! Futures refer to their own state, and are polled through pinned references.

include!("../../support/cases.rs");

use std::cell::RefCell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

async fn pause() {
    let mut paused = false;
    poll_fn(|context| {
        context.waker().wake_by_ref();
        if std::mem::replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await
}

fn finish<F: Future>(future: F) -> F::Output {
    struct Unparker(Thread);
    impl Wake for Unparker {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}

fn step(future: Pin<&mut impl Future>) {
    assert!(future.poll(&mut Context::from_waker(Waker::noop())).is_pending());
}

fn borrows_across_awaits() {
    async fn fill(buffer: &mut [u8]) {
        for (byte, value) in buffer.iter_mut().zip(1..) {
            *byte = value;
            pause().await;
            *byte *= 2;
        }
    }
    let total = finish(async {
        let mut buffer = [0; 4];
        let (front, back) = buffer.split_at_mut(1);
        fill(back).await;
        fill(front).await;
        buffer
    });
    assert_eq!(total, [2, 2, 4, 6]);
}

fn boxed_tasks_take_turns() {
    let log = RefCell::new(String::new());
    let task = async |letter: char| {
        let mut own = String::new();
        let borrowed = &mut own;
        for _ in 0..2 {
            borrowed.push(letter);
            log.borrow_mut().push_str(borrowed);
            pause().await;
        }
    };
    let mut tasks: Vec<Pin<Box<dyn Future<Output = ()>>>> =
        vec![Box::pin(task('a')), Box::pin(task('b'))];
    let mut context = Context::from_waker(Waker::noop());
    while !tasks.is_empty() {
        tasks.retain_mut(|task| task.as_mut().poll(&mut context).is_pending());
    }
    assert_eq!(*log.borrow(), "abaabb");
}

fn recursion_moves_between_threads() {
    fn depth(left: u32, count: &mut u32) -> Pin<Box<dyn Future<Output = ()> + Send + '_>> {
        Box::pin(async move {
            pause().await;
            if left > 0 {
                depth(left - 1, count).await;
            }
            *count += 1;
        })
    }
    let mut count = 0;
    let mut future = depth(5, &mut count);
    step(Pin::new(&mut future));
    thread::scope(|scope| drop(scope.spawn(|| finish(future))));
    assert_eq!(count, 6);
}

fn cancelled_midway() {
    struct Increment<'a>(&'a mut u32);
    impl Drop for Increment<'_> {
        fn drop(&mut self) {
            *self.0 += 1;
        }
    }
    let mut dropped = 0;
    let mut future = Box::pin(async {
        let mut own = 0;
        let _guards = (Increment(&mut own), Increment(&mut dropped));
        pause().await;
    });
    step(future.as_mut());
    drop(future);
    assert_eq!(dropped, 1);
}

fn invalidated_while_suspended() {
    let raw = Box::into_raw(Box::new(1u32));
    let mut future = pin!(async move {
        let held = unsafe { &mut *raw };
        pause().await;
        *held = 3; //~ ERROR: invalidated
    });
    step(future.as_mut());
    unsafe { *raw = 2 };
    finish(future);
}

/// Passing the future on retags the reference that it holds into its old place.
fn moved_after_polling() {
    let mut future = Box::new(async {
        let mut state = 1u32;
        let held = &mut state;
        pause().await;
        *held = 2;
    });
    step(unsafe { Pin::new_unchecked(&mut *future) });
    let moved = (move || *future)();
    finish(moved); //~ ERROR: use after free
}

cases![
    borrows_across_awaits,
    boxed_tasks_take_turns,
    recursion_moves_between_threads,
    cancelled_midway,
    invalidated_while_suspended,
    moved_after_polling,
];
