//! The core's common operations, with no program around them: `cargo bench -p bsan-bench`.

use std::hint::black_box;

use bsan_abi::{Provenance, RetagInfo};
use bsan_core::testing::{Cells, Harness};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};

bsan_core::stand_in_for_wrapper!();

const SHARED: u64 = RetagInfo::FREEZE;
const MUTABLE: u64 = RetagInfo::MUTABLE | RetagInfo::FREEZE;
const WORD: usize = 8;
/// Turns between collections, about as in a checked program.
const NURSERY: usize = 1024;

fn reborrow(harness: &mut Harness, parent: Provenance, words: usize, flags: u64) -> Provenance {
    harness.retag(parent, 0..words * WORD, flags, Cells::ALL).unwrap()
}

fn word(index: usize) -> std::ops::Range<usize> {
    index * WORD..(index + 1) * WORD
}

/// Times a whole allocation's life, at two sizes. Equal throughputs mean that the cost is flat.
fn at_two_sizes(criterion: &mut Criterion, name: &str, life: impl Fn(&mut Harness, usize)) {
    let mut group = criterion.benchmark_group(name);
    for words in [1_000, 100_000] {
        group.throughput(Throughput::Elements(words as u64)).sample_size(20);
        group.bench_function(BenchmarkId::from_parameter(words), |bencher| {
            bencher.iter(|| life(&mut Harness::new(words * WORD), black_box(words)));
        });
    }
}

/// The collector's share is part of the cost.
fn collect_if_due(harness: &mut Harness, turn: usize, live: &[Provenance]) {
    if turn % NURSERY == NURSERY - 1 {
        harness.collect(live, false);
    }
}

fn calls(criterion: &mut Criterion) {
    for (name, flags) in [("shared argument", SHARED), ("mutable argument", MUTABLE)] {
        at_two_sizes(criterion, name, |harness, words| {
            for turn in 0..words {
                let bytes = 0..words * WORD;
                let call = harness.begin_call(harness.root(), bytes, flags, Cells::ALL).unwrap();
                let argument = call.argument;
                harness.read(argument, word(turn)).unwrap();
                if flags == MUTABLE {
                    harness.write(argument, word(turn)).unwrap();
                }
                harness.end_call(call);
                collect_if_due(harness, turn, &[]);
            }
        });
    }
}

fn writes(criterion: &mut Criterion) {
    for (name, stride) in [("writes in order", 1), ("strided writes", 7)] {
        at_two_sizes(criterion, name, |harness, words| {
            let slice = reborrow(harness, harness.root(), words, MUTABLE);
            for index in (0..stride).flat_map(|first| (first..words).step_by(stride)) {
                harness.write(slice, word(index)).unwrap();
            }
        });
    }
    at_two_sizes(criterion, "alternating writes", |harness, words| {
        let both = [(); 2].map(|()| reborrow(harness, harness.root(), 0, MUTABLE));
        for index in 0..words {
            harness.write(both[index % 2], word(index)).unwrap();
        }
    });
}

fn references(criterion: &mut Criterion) {
    at_two_sizes(criterion, "a reference to each element", |harness, words| {
        let slice = reborrow(harness, harness.root(), words, MUTABLE);
        for turn in 0..words {
            let element = harness.retag(slice, word(turn), MUTABLE, Cells::ALL).unwrap();
            harness.write(element, word(turn)).unwrap();
            collect_if_due(harness, turn, &[slice]);
        }
    });
    at_two_sizes(criterion, "a cursor reborrowed from itself", |harness, words| {
        let mut cursor = harness.root();
        for turn in 0..words {
            cursor = harness.retag(cursor, turn * WORD..words * WORD, MUTABLE, Cells::ALL).unwrap();
            harness.write(cursor, word(turn)).unwrap();
            collect_if_due(harness, turn, &[cursor]);
        }
    });
    at_two_sizes(criterion, "wildcard writes", |harness, words| {
        let slice = reborrow(harness, harness.root(), words, MUTABLE);
        harness.expose(slice);
        for index in 0..words {
            harness.write(Provenance::WILDCARD, word(index)).unwrap();
        }
    });
}

criterion_group!(benches, calls, writes, references);
criterion_main!(benches);
