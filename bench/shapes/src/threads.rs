//! Threads that have nothing in common, and threads that share an allocation.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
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

/// As under rayon's `join`, two threads pass the same references down deep calls, among many of their own.
pub fn dividing(n: usize) -> u64 {
    #[inline(never)]
    fn divide(weights: &[u64; 4], bounds: [&usize; 2], depth: &mut u64) -> u64 {
        let (start, end) = (*bounds[0], *bounds[1]);
        if end - start <= 1 {
            return black_box(weights)[start % 4] + *depth;
        }
        let middle = start.midpoint(end);
        let half = |start, end| relay(&mut [0; 3], &|| divide(weights, [start, end], &mut 1));
        half(&start, &middle) + half(&middle, &end)
    }
    #[inline(never)]
    fn relay(stages: &mut [u8], work: &dyn Fn() -> u64) -> u64 {
        black_box(stages).split_first_mut().map_or_else(work, |(_, rest)| relay(rest, work))
    }
    let weights = black_box([1, 2, 3, 4]);
    in_threads(2, || divide(&weights, [&0, &n], &mut 0))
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

#[derive(Clone)]
struct Particle {
    position: u64,
    speed: u64,
}

const PASSES: usize = 4;

/// As in a parallel iterator, two threads pass each element of one slice into a call.
pub fn shared_slice(n: usize) -> u64 {
    #[inline(never)]
    fn next_position(particle: &Particle) -> u64 {
        particle.position + particle.speed
    }
    let particles = vec![Particle { position: 1, speed: 2 }; n];
    let work = |half: &[Particle]| half.iter().map(|it| next_position(black_box(it))).sum();
    (0..PASSES).map(|_| thread_for_each(particles.chunks(n.div_ceil(2)), work)).sum()
}

/// The same with mutable references, into disjoint chunks of one slice.
pub fn mutable_chunks(n: usize) -> u64 {
    #[inline(never)]
    fn advance(particle: &mut Particle) -> u64 {
        particle.position += particle.speed;
        particle.position
    }
    let mut particles = vec![Particle { position: 1, speed: 2 }; n];
    let work = |half: &mut [Particle]| half.iter_mut().map(|it| advance(black_box(it))).sum();
    (0..PASSES).map(|_| thread_for_each(particles.chunks_mut(n.div_ceil(2)), work)).sum()
}

/// One thread computes without making references, while another makes `n` thousand boxes.
pub fn busy(n: usize) -> u64 {
    static STOP: AtomicBool = AtomicBool::new(false);
    let worker = thread::spawn(|| {
        let mut power = 1u64;
        while !STOP.load(Relaxed) {
            power = power.wrapping_mul(3);
        }
        power
    });
    let mut sum = 0;
    for round in 0..n {
        let boxes: Vec<Box<u32>> = black_box((0..1000).map(Box::new).collect());
        sum += u64::from(*boxes[round % 1000]);
    }
    STOP.store(true, Relaxed);
    // Its result depends on timing, so it is no part of the checksum.
    black_box(worker.join().unwrap());
    sum
}

fn thread_for_each<T: Send>(parts: impl Iterator<Item = T>, work: impl Fn(T) -> u64 + Sync) -> u64 {
    thread::scope(|scope| {
        let threads: Vec<_> = parts.map(|part| scope.spawn(|| work(part))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

fn in_threads(count: usize, work: impl Fn() -> u64 + Sync) -> u64 {
    thread_for_each(0..count, |_| work())
}
