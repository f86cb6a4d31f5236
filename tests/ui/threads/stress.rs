//! Eight threads share, send, retag and free pointers while the collector runs constantly.
//@ env: BSAN_OPTIONS=collect_interval=1
//@ repeat
//@ unblessed

include!("../../support/cases.rs");

use std::sync::atomic::{AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;
use std::time::SystemTime;

const THREADS: usize = 8;
const ROUNDS: usize = 40;

type Parcel = Box<[u64; 4]>;

#[derive(Default)]
struct Shared {
    table: Vec<u64>,
    log: Mutex<Vec<Arc<String>>>,
    latest: RwLock<Arc<String>>,
    mailbox: AtomicPtr<[u64; 4]>,
    delivered: AtomicU64,
}

#[inline(never)]
fn stamp(words: &mut [u64], table: &[u64]) {
    if let Some((first, rest)) = words.split_first_mut() {
        *first += table[rest.len()];
        stamp(rest, table);
    }
}

impl Shared {
    /// Leaves a parcel in the mailbox, and frees the one that some other thread left.
    fn exchange(&self, parcel: *mut [u64; 4]) {
        let found = self.mailbox.swap(parcel, SeqCst);
        if !found.is_null() {
            self.delivered.fetch_add(unsafe { Box::from_raw(found) }.iter().sum(), SeqCst);
        }
    }

    fn publish(&self, round: usize) {
        let note = Arc::new(round.to_string());
        let previous = Arc::clone(&self.latest.read().unwrap());
        *self.latest.write().unwrap() = note;
        let mut log = self.log.lock().unwrap();
        log.push(previous);
        if log.len() > 5 {
            assert!(log.remove(0).len() < 4);
        }
    }
}

/// In round `faulty`, the worker keeps a reference that it then invalidates.
fn work(shared: &Shared, own: &mut [u64], ring: (Sender<Parcel>, Receiver<Parcel>), faulty: usize) {
    let mut kept = Vec::new();
    for round in 0..ROUNDS {
        let mut parcel = Box::new([0; 4]);
        stamp(&mut *parcel, &shared.table);
        ring.0.send(parcel).unwrap();
        let mut parcel = ring.1.recv().unwrap();
        stamp(&mut *parcel, &shared.table);
        shared.exchange(Box::into_raw(parcel));
        shared.publish(round);
        stamp(own, &shared.table);

        let owner = Box::into_raw(Box::new(round));
        kept.push((owner, unsafe { &mut *owner } as *mut usize));
        if round == faulty {
            unsafe { *owner = round };
        }
    }
    for (round, (owner, borrowed)) in kept.into_iter().enumerate() {
        let found = unsafe { *borrowed }; //~[planted_violation] ERROR: invalidated
        assert_eq!(found, round);
        drop(unsafe { Box::from_raw(owner) });
    }
}

fn run(faulty_thread: usize, faulty_round: usize) {
    let shared = Shared { table: vec![1, 2, 3, 4], ..Shared::default() };
    let mut totals = vec![0; 2 * THREADS];
    let (mut senders, receivers): (Vec<_>, Vec<_>) = (0..THREADS).map(|_| channel()).unzip();
    senders.rotate_left(1);
    thread::scope(|scope| {
        let rings = senders.into_iter().zip(receivers);
        for (index, (own, ring)) in totals.chunks_mut(2).zip(rings).enumerate() {
            let faulty = if index == faulty_thread { faulty_round } else { ROUNDS };
            let shared = &shared;
            scope.spawn(move || work(shared, own, ring, faulty));
        }
    });
    shared.exchange(std::ptr::null_mut());
    assert_eq!(shared.delivered.into_inner(), (20 * THREADS * ROUNDS) as u64);
    assert_eq!(totals, [2 * ROUNDS as u64, ROUNDS as u64].repeat(THREADS));
}

fn no_violation() {
    run(THREADS, ROUNDS);
}

/// The thread and the round differ from run to run.
fn planted_violation() {
    let seed = SystemTime::UNIX_EPOCH.elapsed().unwrap().subsec_micros() as usize;
    run(seed % THREADS, seed / THREADS % ROUNDS);
}

cases![no_violation, planted_violation];
