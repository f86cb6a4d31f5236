//! Threads that have nothing in common, and threads that share an allocation.

use std::hint::black_box;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

/// Each thread does the same amount of work, on memory of its own: calls, writes and allocations.
pub fn independent<const THREADS: usize>(n: usize) -> u64 {
    #[inline(never)]
    fn record(totals: &mut [u64], sample: &u64) {
        totals[*sample as usize % totals.len()] += sample;
    }
    in_threads(THREADS, || {
        let mut totals = vec![0; 1024];
        for turn in 0..n as u64 {
            let sample = Box::new(turn * 31);
            record(black_box(&mut totals), black_box(&sample));
        }
        totals.iter().sum()
    })
}

/// Two threads pass references to one table into calls, so both protect it all the time.
pub fn sharing(n: usize) -> u64 {
    #[inline(never)]
    fn look_up(table: &[u64], key: usize) -> u64 {
        table[key % table.len()]
    }
    let table: Vec<u64> = (0..1024).collect();
    in_threads(2, || (0..n).map(|key| look_up(black_box(&table), key)).sum())
}

/// Two threads call a method of one object, which writes its atomic fields.
pub fn counting(n: usize) -> u64 {
    struct Histogram {
        width: usize,
        counts: [AtomicU64; 32],
    }
    impl Histogram {
        #[inline(never)]
        fn add(&self, sample: usize) {
            self.counts[sample / self.width % self.counts.len()].fetch_add(1, Relaxed);
        }
    }
    let histogram = Histogram { width: 3, counts: Default::default() };
    in_threads(2, || {
        (0..n).for_each(|sample| black_box(&histogram).add(sample));
        0
    });
    histogram.counts.iter().zip(1..).map(|(count, weight)| count.load(Relaxed) * weight).sum()
}

fn in_threads(count: usize, work: impl Fn() -> u64 + Sync) -> u64 {
    thread::scope(|scope| {
        let threads: Vec<_> = (0..count).map(|_| scope.spawn(&work)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}
