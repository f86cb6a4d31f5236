//! Safe code with threads, locks and channels.

include!("../../support/cases.rs");

use std::collections::VecDeque;
use std::sync::mpsc::{RecvTimeoutError, channel, sync_channel};
use std::sync::{Arc, Barrier, Condvar, LazyLock, Mutex, OnceLock, RwLock};
use std::thread;
use std::time::Duration;

fn pipeline_of_channels() {
    let (to_parser, lines) = channel::<String>();
    let (to_adder, numbers) = sync_channel(2);
    let (to_main, result) = sync_channel(0);
    for start in 0..3 {
        let to_parser = to_parser.clone();
        thread::spawn(move || (start..300).step_by(3).try_for_each(|n| to_parser.send(n.to_string())));
    }
    assert_eq!(result.recv_timeout(Duration::from_millis(1)), Err(RecvTimeoutError::Timeout));
    drop(to_parser);
    thread::spawn(move || {
        lines.iter().for_each(|line| to_adder.send(Box::new(line.parse::<u32>().unwrap())).unwrap())
    });
    let adder = thread::spawn(move || to_main.send(numbers.iter().map(|n| *n).sum::<u32>()));
    assert_eq!(result.recv(), Ok(44850));
    adder.join().unwrap().unwrap();
}

fn pool_of_workers() {
    type Job = Box<dyn FnOnce() -> usize + Send>;
    let queue = Arc::new((Mutex::new(VecDeque::<Option<Job>>::new()), Condvar::new()));
    let spawn = |index| {
        let queue = queue.clone();
        let next = move || {
            let jobs = queue.1.wait_while(queue.0.lock().unwrap(), |jobs| jobs.is_empty());
            jobs.unwrap().pop_front().unwrap()
        };
        let builder = thread::Builder::new().name(format!("worker {index}")).stack_size(256 << 10);
        builder.spawn(|| std::iter::from_fn(next).map(|job| job()).sum::<usize>()).unwrap()
    };
    let workers: Vec<_> = (0..4).map(spawn).collect();
    let jobs = (0..100).map(|size| Some(Box::new(move || vec![0u8; size].len()) as Job));
    for job in jobs.chain((0..4).map(|_| None)) {
        queue.0.lock().unwrap().push_back(job);
        queue.1.notify_one();
    }
    assert_eq!(workers.into_iter().map(|worker| worker.join().unwrap()).sum::<usize>(), 4950);
}

fn scoped_merge_sort() {
    fn sort(items: &mut [u32]) {
        if items.len() > 100 {
            let (left, right) = items.split_at_mut(items.len() / 2);
            thread::scope(|scope| {
                scope.spawn(|| sort(left));
                sort(right);
            });
        }
        items.sort();
    }
    let mut items: Vec<u32> = (0..1000).map(|index| index * 7 % 1000).collect();
    sort(&mut items);
    assert!(items.into_iter().eq(0..1000));
}

fn racing_initialisers() {
    static NAMES: LazyLock<RwLock<Vec<String>>> = LazyLock::new(RwLock::default);
    let (first, start) = (OnceLock::new(), Barrier::new(6));
    thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                start.wait();
                let name = first.get_or_init(|| format!("{:?}", thread::current().id()));
                NAMES.write().unwrap().push(name.clone());
                assert!(NAMES.read().unwrap().iter().all(|other| other == name));
            });
        }
    });
    assert_eq!(NAMES.read().unwrap().len(), 6);
}

fn exit_with_threads_running() {
    let (sender, receiver) = sync_channel(1);
    for _ in 0..3 {
        let sender = sender.clone();
        thread::spawn(move || loop {
            let _ = sender.try_send(vec![1u8; 10]);
        });
    }
    assert_eq!(receiver.iter().take(5).flatten().count(), 50);
}

cases![
    pipeline_of_channels,
    pool_of_workers,
    scoped_merge_sort,
    racing_initialisers,
    exit_with_threads_running,
];
