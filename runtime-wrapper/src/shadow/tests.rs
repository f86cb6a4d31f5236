//! Shadow memory against a model that tracks each byte.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use bsan_abi::memory::{ADDRESS_MASK, shadow_of};
use bsan_abi::{Provenance, Thread};
use proptest::prelude::*;

use super::*;

const SIZE: usize = 4 * PAGE;

/// Each test has nodes of its own, because the tests share one process.
fn word(node: u32) -> Provenance {
    Provenance(7 << 32 | u64::from((node + 16) * Provenance::STRIDE))
}

#[derive(Clone, Copy, Debug)]
enum Step {
    Store { at: usize, value: u8, node: u32 },
    Fill { at: usize, size: usize },
    Move { to: usize, from: usize, size: usize },
}

/// Offsets crowd around the page boundaries, so that steps meet there.
fn offset() -> impl Strategy<Value = usize> {
    let near = |reach: usize| {
        (0..4usize, 0..2 * reach)
            .prop_map(move |(page, distance)| (page * PAGE + distance).saturating_sub(reach))
    };
    (prop_oneof![3 => near(40), 1 => near(400)], any::<bool>())
        .prop_map(|(offset, aligned)| if aligned { offset / WORD * WORD } else { offset })
}

fn step() -> impl Strategy<Value = Step> {
    let size = || prop_oneof![0..40usize, (0..20usize).prop_map(|words| words * WORD), offset()];
    prop_oneof![
        4 => (offset(), 0..3u8, 0..8u32)
            .prop_map(|(at, value, node)| Step::Store { at, value, node }),
        1 => (offset(), size()).prop_map(|(at, size)| Step::Fill { at, size: size.min(SIZE - at) }),
        4 => (offset(), offset(), size()).prop_map(|(to, from, size)| {
            Step::Move { to, from, size: size.min(SIZE - to.max(from)) }
        }),
    ]
}

#[repr(align(4096))]
struct Memory([u8; SIZE]);

struct Model {
    /// For the first byte of each pointer, the only provenance that a load there may give.
    allowed: Vec<Provenance>,
    /// The pointers that must still have theirs.
    required: BTreeMap<usize, Provenance>,
}

impl Model {
    /// A pointer may be lost if it overlaps these bytes, or starts in a word that they touch.
    fn overwrite(&mut self, at: usize, size: usize) {
        self.allowed[at..at + size].fill(Provenance::UNKNOWN);
        let end = (at + size).next_multiple_of(WORD);
        self.required.retain(|&start, _| size == 0 || start + WORD <= at || start >= end);
    }
}

fn run(memory: &mut Memory, steps: &[Step], first_node: u32) {
    let bytes = &mut memory.0;
    let base = bytes.as_ptr() as usize;
    let is_on_stack = Thread::current().is_on_stack(base);
    clear(base, SIZE);
    let mut model = Model { allowed: vec![Provenance::UNKNOWN; SIZE], required: BTreeMap::new() };
    // Equal pointers of different provenance, where the steps crowd.
    let crowd = (PAGE - 48..PAGE + 48).chain(0..48).step_by(WORD);
    let crowd = crowd.map(|at| Step::Store { at, value: 0, node: (at / WORD % 8) as u32 });
    for step in crowd.chain(steps.iter().copied()) {
        (0..8).for_each(|node| header(word(first_node + node)).seen.store(0, Relaxed));
        let mut arrived = Vec::new();
        match step {
            Step::Store { at, value, node } => {
                // Few values, so that stale provenance would be believed. No byte repeats.
                let value: [u8; WORD] = std::array::from_fn(|index| 1 + value * 8 + index as u8);
                let provenance = word(first_node + node);
                bytes[at..at + WORD].copy_from_slice(&value);
                store(base + at, usize::from_ne_bytes(value), provenance);
                model.overwrite(at, WORD);
                model.allowed[at] = provenance;
                arrived.push((at, provenance));
            }
            // The bytes stay as they were, so only the shadow can tell.
            Step::Fill { at, size } => {
                clear(base + at, size);
                model.overwrite(at, size);
            }
            Step::Move { to, from, size } => {
                bytes.copy_within(from..from + size, to);
                // SAFETY: the destination lies in `memory`.
                unsafe { copy(bytes.as_ptr() as usize + to, base + from, size) };
                if to == from {
                    continue;
                }
                let inside = model.required.range(from..).filter(|p| p.0 + WORD <= from + size);
                arrived.extend(inside.map(|(start, &provenance)| (start - from + to, provenance)));
                let allowed = model.allowed[from..from + size].to_vec();
                model.overwrite(to, size);
                model.allowed[to..to + size].copy_from_slice(&allowed);
            }
        }
        for (at, provenance) in arrived {
            assert!(is_on_stack || header(provenance).seen.load(Relaxed) == 1, "{step:?}");
            model.required.insert(at, provenance);
        }
    }
    for (at, value) in bytes.array_windows().enumerate() {
        let loaded = load(base + at, usize::from_ne_bytes(*value));
        match model.required.get(&at) {
            Some(&required) => assert_eq!(loaded, required, "lost at {at}"),
            None => assert!([Provenance::UNKNOWN, model.allowed[at]].contains(&loaded), "at {at}"),
        }
        // Inline loads do not look at the card.
        assert!(cards::is_set(base + at) || slot(base + at).provenance() == Provenance::UNKNOWN);
    }
    clear(base, SIZE);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 500,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_heap_agrees_with_the_model(steps in prop::collection::vec(step(), 1..60)) {
        run(&mut Box::new(Memory([0; SIZE])), &steps, 0);
    }

    #[test]
    fn the_stack_agrees_with_the_model(steps in prop::collection::vec(step(), 1..60)) {
        crate::thread::__bsan_thread_begin();
        run(&mut Memory([0; SIZE]), &steps, 8);
    }
}

/// Addresses that the process does not use. Only their shadow is touched.
fn unused(number: usize) -> usize {
    (1 << 40) + (number << 32)
}

fn is_shadow_resident(address: usize) -> bool {
    let mut resident = 0;
    // SAFETY: the page is mapped, and one page needs one byte.
    let status =
        unsafe { libc::mincore((shadow_of(address) / PAGE * PAGE) as _, PAGE, &mut resident) };
    assert_eq!(status, 0);
    resident & 1 != 0
}

#[test]
fn plain_data_leaves_its_shadow_untouched() {
    let (from, to) = (unused(0), unused(0) + 64 * PAGE);
    for size in [8, 100, 3 * PAGE] {
        clear(from, size);
        // SAFETY: with no provenance to move, the destination is not read.
        unsafe { [0, 3].into_iter().for_each(|skew| copy(to + skew, from, size)) };
    }
    assert!(!is_shadow_resident(from) && !is_shadow_resident(to));
}

#[test]
fn a_big_clear_gives_memory_back_and_spares_its_neighbours() {
    let (start, size) = (unused(1) + 24, 64 << 20);
    let inside = [start, start + size / 2, start + size - WORD];
    let outside = [start - WORD, start + size];
    inside.iter().chain(&outside).for_each(|&at| store(at, 1, word(20)));
    // The first few pages are only erased.
    (1..10).for_each(|page| store(start + page * PAGE, 1, word(20)));
    clear(start, size);
    assert!(!is_shadow_resident(inside[1]) && !cards::is_set(inside[1]));
    assert_eq!(inside.map(|at| slot(at).provenance()), [Provenance::UNKNOWN; 3]);
    assert_eq!(outside.map(|at| load(at, 1)), [word(20); 2]);
}

#[test]
fn a_store_is_found_after_its_pages_have_been_found_empty() {
    let (start, size) = (unused(9), 16 << 20);
    for turn in 0..6 {
        let at = start + size / 2 + turn / 3 * PAGE;
        store(at, 1, word(21));
        clear(start, size);
        assert_eq!(slot(at).provenance(), Provenance::UNKNOWN);
        clear(start, size);
    }
}

#[test]
fn a_range_may_cross_the_end_of_the_mask() {
    let edge = 3 * (ADDRESS_MASK + 1);
    for reach in [2 * PAGE, 8 << 20] {
        let places = [edge - WORD, edge];
        places.iter().for_each(|&at| store(at, 1, word(21)));
        clear(edge - reach, 2 * reach);
        assert_eq!(places.map(|at| slot(at).provenance()), [Provenance::UNKNOWN; 2]);
    }
}

#[test]
fn marking_finds_live_words_outside_stacks() {
    crate::thread::__bsan_thread_begin();
    let local = 0usize;
    let [live, dead, cleared, on_stack] = [30, 31, 32, 33].map(word);
    let places = [unused(2), unused(3) + 8, unused(4), &raw const local as usize];
    for (at, provenance) in places.into_iter().zip([live, dead, cleared, on_stack]) {
        store(at, 1, provenance);
        header(provenance).key.store(provenance.0, Relaxed);
        header(provenance).seen.store(0, Relaxed);
    }
    header(dead).key.store(dead.0 + (1 << 32), Relaxed);
    clear(unused(4), PAGE);
    assert!(__bsan_mark_shadow() >= 2 * PAGE / WORD);
    let seen = [live, dead, cleared, on_stack].map(|word| header(word).seen.load(Relaxed));
    assert_eq!(seen, [1, 0, 0, 0]);
}

#[test]
fn a_stack_is_cleared_below_a_landing_and_when_its_thread_ends() {
    let stack = unused(5)..unused(5) + (1 << 20);
    let live = stack.end - 1000;
    begin_stack(stack.clone());
    let places = [stack.start, live - 5 * PAGE, live - WORD, live];
    places.iter().for_each(|&at| store(at, 1, word(40)));
    clear_dead_stack(stack.start..live);
    assert_eq!(places.map(|at| load(at, 1) == word(40)), [false, false, false, true]);
    assert!(cards::is_set(stack.start));
    end_stack(stack);
    assert!(!cards::is_set(live) && slot(live).provenance() == Provenance::UNKNOWN);
}
