//@ env: BSAN_OPTIONS=detect_leaks=1
//@ unchecked: auxiliary/keeper.c

include!("../../support/cases.rs");

use std::cell::RefCell;
use std::hint::black_box;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};

unsafe extern "C" {
    fn hide(block: *mut Vec<u8>);
}

fn forgotten() {
    for _ in 0..3 {
        std::mem::forget(black_box(vec![0_u8; 10])); //~ ERROR: 3 heap blocks of 30 bytes in all
    }
}

struct Ring(RefCell<Option<Rc<Ring>>>);

fn cycle() {
    let ring = Rc::new(Ring(RefCell::new(None))); //~ ERROR: a heap block of 32 bytes is never freed
    *ring.0.borrow_mut() = Some(ring.clone());
}

fn on_a_thread_that_has_ended() {
    let leak = || _ = Box::leak(Box::new(5_u32)); //~ ERROR: a heap block of 4 bytes
    std::thread::spawn(leak).join().unwrap();
}

fn reached_from_statics() {
    static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());
    static INSIDE: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static OWN: std::cell::Cell<&'static str> = const { std::cell::Cell::new("") });
    NAMES.lock().unwrap().push("kept".into());
    INSIDE.store(vec![0_u8; 64].leak().as_ptr() as usize + 9, Relaxed);
    OWN.set(String::from("kept").leak());
    println!("the buffer of standard output is kept too");
}

fn given_to_unchecked_code() {
    unsafe { hide(Box::into_raw(Box::new(vec![1]))) };
}

fn held_by_a_running_thread() {
    let (sender, receiver) = mpsc::channel();
    let held = vec![7_u8; 100];
    std::thread::spawn(move || {
        sender.send(held.len()).unwrap();
        loop {
            std::thread::park();
            black_box(&held);
        }
    });
    assert_eq!(receiver.recv(), Ok(100));
}

fn made_and_freed_by_running_threads() {
    for _ in 0..2 {
        std::thread::spawn(|| {
            loop {
                observe(vec![Box::new(1); 9]);
            }
        });
    }
    std::thread::sleep(std::time::Duration::from_millis(20));
}

fn held_at_a_call_of_exit() {
    let held = vec![String::from("never dropped")];
    std::process::exit(held.len() as i32 - 1);
}

cases![
    forgotten,
    cycle,
    on_a_thread_that_has_ended,
    reached_from_statics,
    given_to_unchecked_code,
    held_by_a_running_thread,
    made_and_freed_by_running_threads,
    held_at_a_call_of_exit,
];
